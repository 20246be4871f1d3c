"""The segment ops in ONNX text syntax, as functions to inline. No two writes meet, so nothing races.

Bags are padded to one length, gathered as a *tile* `[bags, length, d]` and reduced. A bag is padded
with its own last item, which cannot change its maximum, has weight 0 in its sum, and keeps a NaN or an
infinity away from other bags. A small batch is one tile. A large one is sorted by length, so that
little is padding, and is cut into tiles of bounded size.
"""

from collections.abc import Sequence
from dataclasses import dataclass

TILE_FLOATS = 2**17
"""The size of a tile: large enough to hide the cost of its nodes, small enough to stay in cache."""

GROUPS = 256
"""About how many groups the bags are cut into at most. Collecting them is quadratic in this number."""

OWNERS = """(offsets, like) => (owners) {
    zero = Constant <value = int64[1] {0}> ()
    one = Constant <value = int64[1] {1}> ()
    axis = Constant <value = int64 {0}> ()
    count = Shape <end = 1> (like)
    size = Add(count, one)
    blank = ConstantOfShape <value = int64[1] {0}> (size)
    bounds = Shape(offsets)
    ones = ConstantOfShape <value = int64[1] {1}> (bounds)
    opened_here = ScatterElements <reduction = "add"> (blank, offsets, ones)
    opened = CumSum(opened_here, axis)
    opened_by_item = Slice(opened, zero, count)
    owners = Sub(opened_by_item, one)
}"""


@dataclass(frozen=True)
class Reduction:
    """One result of `pooling`. `x` and `weights` name its inputs; `width` is the columns of `x`."""

    kind: str
    x: str
    width: int
    weights: str | None = None


def pooling(operands: Sequence[str], reductions: Sequence[Reduction]) -> str:
    """A function from `items`, `offsets` and `operands` to one `[bags, width]` result per reduction."""
    width = sum({reduction.x: reduction.width for reduction in reductions}.values())
    tile_rows = min(max(TILE_FLOATS // max(width, 1), 256), 8192)
    return f"""(items, offsets, {", ".join(operands)}) => ({_each("pooled{i}", reductions, ", ")}) {{
        zero = Constant <value = int64 {{0}}> ()
        one = Constant <value = int64 {{1}}> ()
        tile_rows = Constant <value = int64 {{{tile_rows}}}> ()
        at_0 = Constant <value = int64[1] {{0}}> ()
        at_1 = Constant <value = int64[1] {{1}}> ()
        at_last = Constant <value = int64[1] {{-1}}> ()
        at_end = Constant <value = int64[1] {{{2**63 - 1}}}> ()
        nothing = Constant <value = float {{0}}> ()

        bounds = Unsqueeze(offsets, at_1)
        starts = Slice(bounds, at_0, at_last)
        ends = Slice(bounds, at_1, at_end)
        lengths = Sub(ends, starts)
        longest = ReduceMax <keepdims = 0> (lengths)
        bags = Size(lengths)
        padded = Mul(bags, longest)
        fits = Less(padded, tile_rows)
        {_each("pooled{i}", reductions, ", ")} = If(fits) <
            then_branch = {_one_tile(reductions)},
            else_branch = {_many_tiles(reductions)}
        >
    }}"""


def _one_tile(reductions: Sequence[Reduction]) -> str:
    return f"""one_tile () => ({_each("float[?, {width}] small{i}", reductions, ", ")}) {{
        lasts = Sub(ends, one)
        steps = Range(zero, longest, one)
        {_tile(reductions, "starts", "lasts")}
        filled = Cast <to = 9> (lengths)
        {_each("small{i} = Where(filled, part{i}, nothing)", reductions)}
    }}"""


def _many_tiles(reductions: Sequence[Reduction]) -> str:
    """Reduce the filled bags by groups, longest first. Empty bags sort last and get a row of zeros."""
    return f"""many_tiles () => ({_each("float[?, {width}] large{i}", reductions, ", ")}) {{
        most_groups = Constant <value = int64 {{{GROUPS}}}> ()
        count = Size(items)
        share = Div(count, most_groups)
        group_rows = Max(share, tile_rows)
        bags_1d = Unsqueeze(bags, at_0)
        flat_lengths = Squeeze(lengths, at_1)
        sorted_lengths, order = TopK(flat_lengths, bags_1d)
        signs = Sign(flat_lengths)
        filled_bags = ReduceSum <keepdims = 0> (signs)
        started = Constant <value = bool {{1}}> ()
        no_groups = SequenceEmpty <dtype = 1> ()
        done, {_each("groups{i}", reductions, ", ")} = Loop("", started, zero, {
        _each("no_groups", reductions, ", ")
    }) <
            body = {_group(reductions)}
        >
        ranks = Range(zero, bags, one)
        rank_by_bag = ScatterElements(ranks, order, ranks)
        places = Min(rank_by_bag, filled_bags)
        {
        _each(
            '''
        size{i} = Constant <value = int64[2] {{1, {width}}}> ()
        zeros{i} = ConstantOfShape(size{i})
        closed{i} = SequenceInsert(groups{i}, zeros{i})
        sorted{i} = ConcatFromSequence <axis = 0> (closed{i})
        large{i} = Gather(sorted{i}, places)''',
            reductions,
        )
    }
    }}"""


def _group(reductions: Sequence[Reduction]) -> str:
    """Take as many of the next bags as pad to `group_rows`, and reduce them a window at a time."""
    return f"""group (
        int64 turn, bool running, int64 first, {_each("seq(float[?, ?]) before{i}", reductions, ", ")}
    ) => (bool more, int64 next, {_each("seq(float[?, ?]) after{i}", reductions, ", ")}) {{
        length = Gather(sorted_lengths, first)
        spare = Div(group_rows, length)
        taken = Max(spare, one)
        wanted = Add(first, taken)
        next = Min(wanted, filled_bags)
        more = Less(next, filled_bags)
        member_ranks = Range(first, next, one)
        members = Gather(order, member_ranks)
        group_starts = Gather(starts, members)
        group_ends = Gather(ends, members)
        group_lasts = Sub(group_ends, one)
        narrow = Div(tile_rows, taken)
        window = Add(narrow, one)
        {_each("start{i} = Constant <value = float[1, 1] {{{neutral}}}> ()", reductions)}
        reached, {_each("total{i}", reductions, ", ")} = Loop("", running, zero, {_each("start{i}", reductions, ", ")}) <
            body = {_window(reductions)}
        >
        {_each("after{i} = SequenceInsert(before{i}, total{i})", reductions)}
    }}"""


def _window(reductions: Sequence[Reduction]) -> str:
    return f"""window (
        int64 pass, bool passing, int64 left, {_each("float[?, ?] so_far{i}", reductions, ", ")}
    ) => (bool unfinished, int64 right, {_each("float[?, ?] merged{i}", reductions, ", ")}) {{
        reach = Add(left, window)
        right = Min(reach, length)
        unfinished = Less(right, length)
        steps = Range(left, right, one)
        {_tile(reductions, "group_starts", "group_lasts")}
        {_each("merged{i} = {merge}(so_far{i}, part{i})", reductions)}
    }}"""


def _tile(reductions: Sequence[Reduction], starts: str, lasts: str) -> str:
    """Nodes that reduce the items `steps` of each bag, from `starts` to `lasts`, to `part0`, `part1`..."""
    lines = [
        f"unclipped = Add({starts}, steps)",
        f"positions = Min(unclipped, {lasts})",
        "ids = Gather(items, positions)",
        "is_item = Equal(unclipped, positions)",
        "mask = Cast <to = 1> (is_item)",
    ]
    lines += [f"{x}_tile = Gather({x}, ids)" for x in dict.fromkeys(reduction.x for reduction in reductions)]
    for i, reduction in enumerate(reductions):
        if reduction.kind == "max":
            lines.append(f"part{i} = ReduceMax <keepdims = 0> ({reduction.x}_tile, at_1)")
            continue
        factors = "mask"
        if reduction.weights:
            factors = f"factors{i}"
            lines.append(f"weights{i} = Gather({reduction.weights}, positions)")
            lines.append(f"{factors} = Mul(weights{i}, mask)")
        lines.append(f"row{i} = Unsqueeze({factors}, at_1)")
        lines.append(f"product{i} = MatMul(row{i}, {reduction.x}_tile)")
        lines.append(f"part{i} = Squeeze(product{i}, at_1)")
    return "\n".join(lines)


def _each(template: str, reductions: Sequence[Reduction], separator: str = "\n") -> str:
    """The template once per reduction, with its number `i`, `width`, `merge` op and `neutral` value."""
    merging = {"sum": {"merge": "Add", "neutral": "0"}, "max": {"merge": "Max", "neutral": "-inf"}}
    return separator.join(
        template.format(i=i, width=reduction.width, **merging[reduction.kind])
        for i, reduction in enumerate(reductions)
    )
