"""The segment ops as graphs in ONNX text syntax. Nothing in them races or depends on the thread count.

Bags are padded to one length, gathered as a *tile* `[bags, length, d]` and reduced. A bag is padded
with its own last item, which cannot change its maximum, has weight 0 in its sum, and keeps a NaN or an
infinity away from other bags (its own sum may be NaN where torch's is infinite).

A small batch is one tile, in few nodes. A large one is sorted by length, so that little is padding,
and cut into *groups* of bags; a group is read one *window* of items, and so one tile, at a time.
The outermost bags of a lone document need no tiles at all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

TILE_FLOATS = 2**19
"""The size of a tile: large enough to hide the cost of its nodes, small enough to stay in cache."""

MOST_GROUPS = 256
"""Groups grow with the batch to keep near this number, since collecting them takes quadratic time."""

LONE_ITEMS = 1024
"""The most items that are added up one by one; longer float32 sums drift."""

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
    finite: bool = False
    """Whether the operands are known to be finite, so that padding with weight 0 adds nothing."""


@dataclass
class Pooling:
    """Reductions over the same bags."""

    operands: list[str] = field(default_factory=list)
    reductions: list[Reduction] = field(default_factory=list)
    steps: list[tuple[str, str | None, bool]] = field(default_factory=list)
    """From items to rows of `x`: an op, its operand, and whether that has an entry for each bag."""

    @property
    def tile_rows(self) -> int:
        """How many items fill a tile."""
        return TILE_FLOATS // max(sum({each.x: each.width for each in self.reductions}.values()), 32) + 1


def lone_bags(poolings: Sequence[Pooling]) -> str:
    """An If that computes poolings of one small bag each, and leaves other cases to an empty else branch.

    Its inputs are `offsets`, and for pooling `p` the `items{p}` and each operand with `p{p}` before its name.
    """
    inputs, counts, lines, results = ["offsets"], ["total = Size(offsets)"], [], list[str]()
    tile_rows = min(LONE_ITEMS, *(each.tile_rows for each in poolings))
    for p, each in enumerate(poolings):
        inputs += [f"items{p}", *(f"p{p}{name}" for name in each.operands)]
        counts += [f"count{p} = Size(items{p})", f"load{p} = Add(count{p}, load{p - 1 if p else ''})"]
        for x in dict.fromkeys(reduction.x for reduction in each.reductions):
            lines.append(f"p{p}{x}_rows = Gather(p{p}{x}, items{p})")
        for reduction in each.reductions:
            result, rows = f"lone{len(results)}", f"p{p}{reduction.x}_rows"
            results.append(f"float[?, {reduction.width}] {result}")
            if reduction.weights:
                lines.append(f"{result}_weights = Unsqueeze(p{p}{reduction.weights}, at_1)")
                lines.append(f"{result}_rows = Mul({rows}, {result}_weights)")
                rows = f"{result}_rows"
            if reduction.kind == "sum":
                lines.append(f"{result} = ReduceSum({rows}, at_0)")
                continue
            lines.append(f"{result}_top = ReduceMax({rows}, at_0)")
            lines.append(f"{result}_filled = Cast <to = 9> (count{p})")
            lines.append(f"{result} = Where({result}_filled, {result}_top, nothing)")
    counts.insert(1, "load = Mul(total, tile_rows)")  # two offsets and less than a tile of items: under three
    pooled, newline = ", ".join(f"pooled{i}" for i in range(len(results))), "\n"
    return f"""lone_bags ({", ".join(inputs)}) => ({pooled}) <
        float nothing = {{0}}, int64[1] at_0 = {{0}}, int64[1] at_1 = {{1}},
        int64 tile_rows = {{{tile_rows}}}, int64 limit = {{{3 * tile_rows}}}, int64 two = {{2}}
    > {{
        {newline.join(counts)}
        small = Less(load{len(poolings) - 1}, limit)
        one_bag = Equal(total, two)
        lone = And(small, one_bag)
        {pooled} = If(lone) <
            then_branch = one_bag_each () => ({", ".join(results)}) {{ {newline.join(lines)} }},
            else_branch = any_bags () => () {{}}
        >
    }}"""


def pooling(plan: Pooling) -> str:
    """A graph from `items`, `offsets` and the operands to one `[bags, width]` result per reduction."""
    reductions = plan.reductions
    results = _commas("pooled{i}", reductions)
    return f"""pooling (items, offsets, {", ".join(plan.operands)}) => ({results}) <
        int64 zero = {{0}}, int64 one = {{1}}, float nothing = {{0}}, bool started = {{1}},
        int64[1] at_0 = {{0}}, int64[1] at_1 = {{1}}, int64[1] at_last = {{-1}},
        int64[1] at_end = {{{2**63 - 1}}},
        int64 tile_rows = {{{plan.tile_rows}}}, int64 most_groups = {{{MOST_GROUPS}}},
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
        {results} = If(fits) <then_branch = {_one_tile(plan)}, else_branch = {_many_tiles(plan)}>
    }}"""


def _one_tile(plan: Pooling) -> str:
    reductions = plan.reductions
    nodes = f"steps = Range(zero, longest, one)\n{_tile(plan, 'starts', 'lasts', large=False)}"
    if all(reduction.finite and reduction.kind == "sum" for reduction in reductions):
        return f"one_tile () => ({_commas('float[?, {width}] part{i}', reductions)}) {{ {nodes} }}"
    return f"""one_tile () => ({_commas("float[?, {width}] small{i}", reductions)}) {{
        {nodes}
        filled = Cast <to = 9> (lengths)
        {_lines("small{i} = Where(filled, part{i}, nothing)", reductions)}
    }}"""


def _many_tiles(plan: Pooling) -> str:
    """Stack a row of zeros and the results of the filled bags, longest first; then undo the sort."""
    reductions = plan.reductions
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
            body = {_group(plan)}
        >
        height = Add(filled_bags, one)
        ranks = Range(one, height, one)
        places = ScatterElements(signs, order, ranks)
        {_lines("stacked{i} = ConcatFromSequence <axis = 0> (groups{i})", reductions)}
        {_lines("large{i} = Gather(stacked{i}, places)", reductions)}
    }}"""


def _group(plan: Pooling) -> str:
    """Take as many of the next bags as pad to `group_rows`, and at least one."""
    reductions = plan.reductions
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
        ) <body = {_window(plan)}>
        {_lines("after{i} = SequenceInsert(before{i}, total{i})", reductions)}
    }}"""


def _window(plan: Pooling) -> str:
    reductions = plan.reductions
    return f"""window (int64 pass, bool passing, int64 left, {_commas("float[?, ?] so_far{i}", reductions)})
    => (bool unfinished, int64 right, {_commas("float[?, ?] merged{i}", reductions)}) {{
        reach = Add(left, window)
        right = Min(reach, length)
        unfinished = Less(right, length)
        steps = Range(left, right, one)
        {_tile(plan, "group_starts", "group_lasts", large=True)}
        {_lines("merged{i} = {merge}(so_far{i}, part{i})", reductions)}
    }}"""


def _tile(plan: Pooling, starts: str, lasts: str, large: bool) -> str:
    """Nodes that reduce the items number `steps` of each bag to `part0`, `part1` and so on."""
    reductions = plan.reductions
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
    rows = "items_tile"
    for i, step in enumerate(plan.steps):
        lines.append(_step(f"rows{i}", rows, *step, large))
        rows = f"rows{i}"
    lines += [f"{x}_tile = Gather({x}, {rows})" for x in dict.fromkeys(r.x for r in reductions)]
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


def _step(result: str, tile: str, op: str, operand: str | None, by_bag: bool, large: bool) -> str:
    if op == "Cast":
        return f"{result} = Cast <to = 7> ({tile})"
    if op == "Gather" and large:
        return f"""{result}_ids = Reshape({tile}, at_last)
            {result}_flat = GatherElements({operand}, {result}_ids)
            {result} = Reshape({result}_flat, tile_shape)"""
    if op == "Gather":
        return f"{result} = Gather({operand}, {tile})"
    if not by_bag:
        return f"{result} = {op}({tile}, {operand})"
    chosen = f"{result}_own = Gather({operand}, members)" if large else ""
    return f"""{chosen}
        {result}_column = Unsqueeze({f"{result}_own" if large else operand}, at_1)
        {result} = {op}({tile}, {result}_column)"""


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
