"""The fast way to fill a batch, for documents that have the expected keys and kinds.

msgspec parses or checks them against types made from the layout, and hashing those finds equal subtrees.
Anything else raises `UnexpectedError`, and is left to `from_columns`, which gives the same results.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate, count
from operator import attrgetter, iadd, or_
from typing import Any

import msgspec
import numpy as np

from hmilkit.extraction.batch import Batch
from hmilkit.extraction.drift import MISSING, UNSEEN, WRONG, Findings
from hmilkit.extraction.layout import Layout, Node, Slot
from hmilkit.extraction.value_tables import Arrays, ValueTables
from hmilkit.inputs.standard import CategoryInput
from hmilkit.tree.documents import TEXT_KEY, Document
from hmilkit.tree.paths import Path, advance

_DEEPEST = 100
"""msgspec compiles types by recursion."""


class UnexpectedError(Exception):
    """The documents, or the layout, are not ones that this fast way handles."""


@dataclass
class _Shape:
    """The types that a node accepts."""

    singles: list[Any]
    """Those that are not lists."""
    sequence: Any = None
    hashable: bool = True
    record: Any = None
    getters: Sequence[tuple[Node, Callable[[Any], Any]]] = ()

    @property
    def union(self) -> Any:
        return reduce(or_, [*self.singles, *filter(None, [self.sequence])], type(None))


class TypedReader:
    """Checks documents against one layout, and fills batches from them."""

    def __init__(self, layout: Layout) -> None:
        if max(len(node.path) for node in layout.nodes) > _DEEPEST:
            raise UnexpectedError
        self.layout = layout
        self.shapes: dict[Node, _Shape] = {}
        root = self._shape(layout.nodes[0], frozenset(layout.ignored)).union
        self._decoder = msgspec.json.Decoder(root)
        self._many = list[root]  # type: ignore[valid-type]

    def parse(self, lines: bytes) -> list[Any]:
        """Typed rows from JSON Lines."""
        try:
            return self._decoder.decode_lines(lines)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise UnexpectedError from error

    def check(self, documents: list[Document]) -> list[Any]:
        """Typed rows from plain documents."""
        try:
            return msgspec.convert(documents, self._many)
        except (msgspec.ValidationError, UnicodeError, OverflowError) as error:
            raise UnexpectedError from error

    def batch(self, rows: list[Any]) -> Batch:
        """The batch of typed rows."""
        filler = _Filler(self)
        try:
            filler.fill_level(0, len(rows), [(self.layout.nodes[0], rows)], distinct=False)
        except UnicodeError as error:
            raise UnexpectedError from error
        return Batch(self.layout, filler.arrays | filler.tables.arrays(), filler.findings)

    def _shape(self, node: Node, ignored: frozenset[Path]) -> _Shape:
        if node.position or (node.vectors and node.items) or (node.values and ignored):
            raise UnexpectedError
        shape = self.shapes[node] = _Shape(_scalar_types(node.slots))
        if node.is_blank:
            shape.singles = [int, float, str, bool]
        elif node.vectors:
            shape.sequence = tuple[float, ...]
        elif node.items:
            item = self._shape(node.items, ignored)
            shape.singles, shape.hashable = item.singles, item.hashable
            shape.sequence = tuple[item.union, ...]  # type: ignore[name-defined]
        elif node.values:
            shape.singles = [*shape.singles, dict[str, self._shape(node.values, ignored).union]]  # type: ignore[misc]
            shape.hashable, shape.record = False, dict
        elif node.fields or node.unused:
            children = [self._shape(child, advance(ignored, key)) for key, child in node.fields.items()]
            keys = [*node.fields, *node.unused]
            if not all(key.isprintable() and '"' not in key and "\\" not in key for key in keys):
                raise UnexpectedError  # msgspec matches keys as they are written
            names = {f"field{index}": key for index, key in enumerate(keys)}
            types = [child.union for child in children] + [Any] * len(node.unused)
            shape.record = msgspec.defstruct(
                "Record",
                [(name, own, None) for name, own in zip(names, types, strict=True)],
                rename=names,
                forbid_unknown_fields=True,
                frozen=True,
                gc=False,
            )
            shape.singles = [*shape.singles, shape.record]
            shape.hashable = not node.unused and all(child.hashable for child in children)
            shape.getters = list(zip(node.fields.values(), map(attrgetter, names), strict=False))
        return shape


def _scalar_types(slots: list[Slot]) -> list[Any]:
    """Booleans or numbers but never both, since True and 1 are one key of a dict."""
    first = slots[0].encoding.inputs[0] if slots else None
    if isinstance(first, CategoryInput) and first.vocabulary and set(first.vocabulary) <= {"true", "false"}:
        return [bool, str]
    return [int, float, str] if slots else []


class _Filler:
    """Walks the layout with a list of values for each node, one for each row of its level."""

    def __init__(self, reader: TypedReader) -> None:
        self.layout, self.shapes = reader.layout, reader.shapes
        self.tables = ValueTables(reader.layout)
        self.arrays: Arrays = {}
        self.findings: Findings = []
        self._repeats: dict[int, np.ndarray] = {}

    def fill_level(self, level: int, size: int, tops: list[tuple[Node, list[Any]]], distinct: bool) -> None:
        columns: list[Any] = [None] * len(self.layout.levels[level].groups)
        for node, values in tops:
            self._fill(node, values, columns, distinct)
        self.arrays[f"level{level}.cells"] = np.array(columns, np.int64).reshape(len(columns), size).T

    def _fill(self, node: Node, values: list[Any], columns: list[Any], distinct: bool) -> None:
        if node.items:
            self._fill_bag(node.items, values)
            return
        if node.vectors:
            self._fill_slots(node, node.vectors, [value or None for value in values], columns, False)
            return
        shape = self.shapes.get(node)
        if shape is None or shape.record is None:
            if node.slots:
                self._fill_slots(node, node.slots, values, columns, distinct)
            return
        record = shape.record
        if node.slots:
            scalars = [None if type(value) is record else value for value in values]
            self._fill_slots(node, node.slots, scalars, columns, False)
        if node.slots or not all(values):
            empty = record()
            values = [value if type(value) is record else empty for value in values]
        if node.keys and node.values:
            self._fill_map(node.keys, node.values, values)
        for child, getter in shape.getters:
            self._fill(child, list(map(getter, values)), columns, False)

    def _fill_bag(self, item: Node, lists: list[Any]) -> None:
        if set(map(type, lists)) != {tuple}:
            lists = [each if type(each) is tuple else () if each is None else (each,) for each in lists]
        rows: list[Any] = reduce(iadd, lists, [])
        hashable = self.shapes[item].hashable
        if hashable:
            number: defaultdict[Any, int] = defaultdict(count().__next__)
            items = np.fromiter(map(number.__getitem__, rows), np.int64, len(rows))
            rows = list(number)
        self._add_bags(item.level, lists, items if hashable else np.arange(len(rows)))
        self.fill_level(item.level, len(rows), [(item, rows)], distinct=hashable)

    def _fill_map(self, keys: Node, values: Node, maps: list[dict[str, Any]]) -> None:
        entries = [[pair for pair in each.items() if pair[1] is not None and pair[1] != ()] for each in maps]
        rows: list[tuple[str, Any]] = reduce(iadd, entries, [])
        names = [key for key, _ in rows]
        if TEXT_KEY in names:
            raise UnexpectedError
        self._add_bags(keys.level, entries, np.arange(len(rows)))
        self.fill_level(
            keys.level, len(rows), [(keys, names), (values, [v for _, v in rows])], distinct=False
        )

    def _add_bags(self, level: int, bags: list[Any], items: np.ndarray) -> None:
        ends = accumulate(map(len, bags), initial=0)
        self.arrays[f"level{level}.offsets"] = np.fromiter(ends, np.int64, len(bags) + 1)
        self.arrays[f"level{level}.items"] = items

    def _fill_slots(
        self, node: Node, slots: list[Slot], values: list[Any], columns: list[Any], distinct: bool
    ) -> None:
        as_they_are = (distinct or len(values) < 2) and None not in values
        cell_of: dict[Any, Any] = {} if as_they_are else dict.fromkeys(values)
        if None in cell_of:
            del cell_of[None]
            self._count(MISSING, node, values, {None})
        present = values if as_they_are else list(cell_of)
        wrong: list[Any] = []
        unseen: list[Any] = []
        for slot in slots:
            cells, unknown = self.tables.add(slot.encoding, present)
            if unknown:
                unseen += map(present.__getitem__, unknown)
            if type(cells) is not range:
                wrong += [value for value, cell in zip(present, cells, strict=True) if not cell]
            if not as_they_are:
                cell_of = dict(zip(present, cells, strict=True))
                cell_of[None] = 0
                cells = list(map(cell_of.__getitem__, values))
            columns[slot.column] = cells
        if wrong:
            self._count(WRONG, node, values, set(wrong))
        if unseen:
            self._count(UNSEEN, node, values, set(unseen))

    def _count(self, kind: str, node: Node, values: list[Any], wanted: set[Any]) -> None:
        hits = bytes(map(wanted.__contains__, values))
        total = self._repeats_of(node.level) @ np.frombuffer(hits, bool) if node.level else hits.count(1)
        self.findings.append((kind, node.name, int(total)))

    def _repeats_of(self, level: int) -> np.ndarray:
        """How often each distinct row of a level occurs in the documents."""
        if level not in self._repeats:
            parent, offsets = self.layout.levels[level].parent, self.arrays[f"level{level}.offsets"]
            weights = self._repeats_of(parent).repeat(offsets[1:] - offsets[:-1]) if parent else None
            self._repeats[level] = np.bincount(self.arrays[f"level{level}.items"], weights)
        return self._repeats[level]
