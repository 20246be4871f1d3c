"""The segment ops as graphs in ONNX text syntax. Nothing in them races or depends on the thread count.

Bags are padded to one length, gathered as a *tile* `[bags, length, d]` and reduced. A bag is padded
with its own last item, which cannot change its maximum, has weight 0 in its sum, and keeps a NaN or an
infinity away from other bags (its own sum may be NaN where torch's is infinite).

A small batch is one tile, in few nodes. A large one is sorted by length, so that little is padding,
and cut into *groups* of bags; a group is read one *window* of items, and so one tile, at a time.
"""

from collections.abc import Sequence
from dataclasses import dataclass

TILE_FLOATS = 2**19
"""The size of a tile: large enough to hide the cost of its nodes, small enough to stay in cache."""

MOST_GROUPS = 256
"""Groups grow with the batch to keep near this number, since collecting them takes quadratic time."""

_MERGING = {"sum": {"merge": "Add", "neutral": "0"}, "max": {"merge": "Max", "neutral": "-inf"}}

OWNERS = """owners (offsets, like) => (owners) <int64 zero = {0}, int64[1] at_0 = {0}, int64[1] at_1 = {1}> {
    count = Shape <end = 1> (like)
    size = Add(count, at_1)
    blank = ConstantOfShape <value = int64[1] {0}> (size)
    bounds = Shape(offsets)
    ones = ConstantOfShape <value = int64[1] {1}> (bounds)
    opened_here = ScatterElements <reduction = "add"> (blank, offsets, ones)
    opened = CumSum(opened_here, zero)
    opened_by_item = Slice(opened, at_0, count)
    owners = Sub(opened_by_item, at_1)
}"""
"""The bag of each item: one less than the number of bags that open at or before it."""


@dataclass(frozen=True)
class Reduction:
    """One "sum" or "max" of `pooling`. `x` and `weights` name operands, and `x` has `width` columns."""

    kind: str
    width: int
    x: str
    weights: str | None = None


def pooling(operands: Sequence[str], reductions: Sequence[Reduction]) -> str:
    """A graph from `items`, `offsets` and `operands` to one `[bags, width]` result per reduction."""
    width = sum({reduction.x: reduction.width for reduction in reductions}.values())
    results = _commas("pooled{i}", reductions)
    return f"""pooling (items, offsets, {", ".join(operands)}) => ({results}) <
        int64 zero = {{0}}, int64 one = {{1}}, float nothing = {{0}}, bool started = {{1}},
        int64[1] at_0 = {{0}}, int64[1] at_1 = {{1}}, int64[1] at_last = {{-1}},
        int64[1] at_end = {{{2**63 - 1}}},
        int64 tile_rows = {{{TILE_FLOATS // max(width, 32) + 1}}}, int64 most_groups = {{{MOST_GROUPS}}},
        {_commas("float[1, 1] neutral{i} = {{{neutral}}}", reductions)},
        {_commas("float[1, {width}] zeros{i} = {{{zeros}}}", reductions)}
    > {{
        bounds = Unsqueeze(offsets, at_1)
        starts = Slice(bounds, at_0, at_last)
        ends = Slice(bounds, at_1, at_end)
        lengths = Sub(ends, starts)
        lasts = Sub(ends, one)
        longest = ReduceMax <keepdims = 0> (lengths)
        bags = Size(lengths)
        padded = Mul(bags, longest)
        fits = Less(padded, tile_rows)
        {results} = If(fits) <then_branch = {_one_tile(reductions)}, else_branch = {_many_tiles(reductions)}>
    }}"""


def _one_tile(reductions: Sequence[Reduction]) -> str:
    return f"""one_tile () => ({_commas("float[?, {width}] small{i}", reductions)}) {{
        steps = Range(zero, longest, one)
        {_tile(reductions, "starts", "lasts", large=False)}
        filled = Cast <to = 9> (lengths)
        {_lines("small{i} = Where(filled, part{i}, nothing)", reductions)}
    }}"""


def _many_tiles(reductions: Sequence[Reduction]) -> str:
    """Stack a row of zeros and the results of the filled bags, longest first; then undo the sort."""
    return f"""many_tiles () => ({_commas("float[?, {width}] large{i}", reductions)}) {{
        count = Size(items)
        share = Div(count, most_groups)
        group_rows = Max(share, tile_rows)
        flat_lengths = Squeeze(lengths, at_1)
        signs = Sign(flat_lengths)
        filled_shape = ReduceSum(signs)
        filled_bags = Squeeze(filled_shape)
        sorted_lengths, order = TopK(flat_lengths, filled_shape)
        {_lines("head{i} = SequenceConstruct(zeros{i})", reductions)}
        done, {_commas("groups{i}", reductions)} = Loop("", started, zero, {_commas("head{i}", reductions)}) <
            body = {_group(reductions)}
        >
        height = Add(filled_bags, one)
        ranks = Range(one, height, one)
        places = ScatterElements(signs, order, ranks)
        {_lines("stacked{i} = ConcatFromSequence <axis = 0> (groups{i})", reductions)}
        {_lines("large{i} = Gather(stacked{i}, places)", reductions)}
    }}"""


def _group(reductions: Sequence[Reduction]) -> str:
    """Take as many of the next bags as pad to `group_rows`, and at least one."""
    return f"""group (
        int64 turn, bool running, int64 first, {_commas("seq(float[?, ?]) before{i}", reductions)}
    ) => (bool more, int64 next, {_commas("seq(float[?, ?]) after{i}", reductions)}) {{
        length = Gather(sorted_lengths, first)
        room = Div(group_rows, length)
        taken = Max(room, one)
        wanted = Add(first, taken)
        next = Min(wanted, filled_bags)
        more = Less(next, filled_bags)
        member_ranks = Range(first, next, one)
        members = Gather(order, member_ranks)
        group_starts = Gather(starts, members)
        group_lasts = Gather(lasts, members)
        narrow = Div(tile_rows, taken)
        window = Max(narrow, one)
        reached, {_commas("total{i}", reductions)} = Loop(
            "", running, zero, {_commas("neutral{i}", reductions)}
        ) <body = {_window(reductions)}>
        {_lines("after{i} = SequenceInsert(before{i}, total{i})", reductions)}
    }}"""


def _window(reductions: Sequence[Reduction]) -> str:
    return f"""window (int64 pass, bool passing, int64 left, {_commas("float[?, ?] so_far{i}", reductions)})
    => (bool unfinished, int64 right, {_commas("float[?, ?] merged{i}", reductions)}) {{
        reach = Add(left, window)
        right = Min(reach, length)
        unfinished = Less(right, length)
        steps = Range(left, right, one)
        {_tile(reductions, "group_starts", "group_lasts", large=True)}
        {_lines("merged{i} = {merge}(so_far{i}, part{i})", reductions)}
    }}"""


def _tile(reductions: Sequence[Reduction], starts: str, lasts: str, large: bool) -> str:
    """Nodes that reduce the items number `steps` of each bag to `part0`, `part1` and so on."""
    lines = [
        f"unclipped = Add({starts}, steps)",
        f"positions = Min(unclipped, {lasts})",
        "is_item = Equal(unclipped, positions)",
        "mask = Cast <to = 1> (is_item)",
    ]
    pick = "{0}_tile = Gather({0}, positions)"
    if large:  # GatherElements is five times faster on scalars, but needs more nodes around it.
        lines += ["tile_shape = Shape(positions)", "flat_positions = Reshape(positions, at_last)"]
        pick = "{0}_flat = GatherElements({0}, flat_positions)\n{0}_tile = Reshape({0}_flat, tile_shape)"
    lines += map(pick.format, dict.fromkeys(["items", *(r.weights for r in reductions if r.weights)]))
    lines += [f"{x}_tile = Gather({x}, items_tile)" for x in dict.fromkeys(r.x for r in reductions)]
    for i, reduction in enumerate(reductions):
        if reduction.kind == "max":
            lines.append(f"part{i} = ReduceMax <keepdims = 0> ({reduction.x}_tile, at_1)")
            continue
        factors = "mask"
        if reduction.weights:
            factors = f"factors{i}"
            lines.append(f"{factors} = Mul({reduction.weights}_tile, mask)")
        lines += [
            f"row{i} = Unsqueeze({factors}, at_1)",
            f"product{i} = MatMul(row{i}, {reduction.x}_tile)",
            f"part{i} = Squeeze(product{i}, at_1)",
        ]
    return "\n".join(lines)


def _lines(template: str, reductions: Sequence[Reduction], separator: str = "\n") -> str:
    """The template once per reduction, with its `i`, `width`, row of `zeros`, `merge` op and `neutral`."""
    return separator.join(
        template.format(
            i=i, width=reduction.width, zeros=",".join("0" * reduction.width), **_MERGING[reduction.kind]
        )
        for i, reduction in enumerate(reductions)
    )


def _commas(template: str, reductions: Sequence[Reduction]) -> str:
    return _lines(template, reductions, ", ")
