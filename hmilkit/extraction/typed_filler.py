"""Fills a batch from typed rows, a node at a time."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate, chain, count
from operator import iadd, or_
from typing import Any

import numpy as np

from hmilkit.extraction.constants import mark_of
from hmilkit.extraction.drift import MISSING, UNSEEN, WRONG, Findings
from hmilkit.extraction.layout import Layout, Node, Slot
from hmilkit.extraction.value_tables import Arrays, ValueTables
from hmilkit.tree.documents import TEXT_KEY

_FEW = 48
"""Up to this many values, finding the equal ones costs more than it saves."""


class UnexpectedError(Exception):
    """The documents, or the layout, are not ones that this fast way handles."""


@dataclass
class Shape:
    """The types that a node accepts."""

    singles: list[Any]
    """Those that are not lists."""
    sequence: Any = None
    hashable: bool = True
    record: Any = None
    getters: Sequence[tuple[Node, Callable[[Any], Any]]] = ()

    @property
    def union(self) -> Any:
        """All of them, and None."""
        return reduce(or_, [*self.singles, *filter(None, [self.sequence])], type(None))


class TypedFiller:
    """Walks the layout with a list of values for each node, one for each row of its level."""

    def __init__(self, layout: Layout, shapes: Mapping[Node, Shape]) -> None:
        self.layout = layout
        self.shapes = shapes
        self.tables = ValueTables(layout)
        self.arrays: Arrays = {}
        self.findings: Findings = []
        self._repeats: dict[int, np.ndarray] = {}

    def fill_level(self, level: int, tops: list[tuple[Node, list[Any]]], distinct: bool = False) -> None:
        """Fill a level from the values of its top nodes. With `distinct`, no two are equal."""
        columns: list[Any] = [None] * len(self.layout.levels[level].groups)
        for node, values in tops:
            self._fill(node, values, columns, distinct)
        shape = len(columns), len(values)
        if len(values) <= _FEW:
            cells = np.fromiter(chain.from_iterable(columns), np.int64, shape[0] * shape[1])
        else:
            cells = np.array(columns, np.int64)
        self.arrays[f"level{level}.cells"] = cells.reshape(shape).T

    def _fill(self, node: Node, values: list[Any], columns: list[Any], distinct: bool = False) -> None:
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
            elif node.constant:
                self._watch(node, values)
            return
        record = shape.record
        if has_scalars := node.slots or node.constant:
            scalars = [None if type(value) is record else value for value in values]
            if node.slots:
                self._fill_slots(node, node.slots, scalars, columns, False)
            else:
                self._watch(node, scalars)
        if has_scalars or not all(values):
            empty = record()
            values = [value if type(value) is record else empty for value in values]
        if node.keys and node.values:
            self._fill_map(node.keys, node.values, values)
        for child, getter in shape.getters:
            self._fill(child, list(map(getter, values)), columns)

    def _watch(self, node: Node, values: list[Any]) -> None:
        others = {value for value in set(values) if value is not None and mark_of(value) != node.constant}
        if others:
            self._count(UNSEEN, node, np.array([value in others for value in values]))

    def _fill_bag(self, item: Node, lists: list[Any]) -> None:
        if set(map(type, lists)) != {tuple}:
            lists = [each if type(each) is tuple else () if each is None else (each,) for each in lists]
        rows: list[Any] = reduce(iadd, lists, [])
        shared = len(rows) > _FEW // 2 and self.shapes[item].hashable
        if shared:
            number: defaultdict[Any, int] = defaultdict(count().__next__)
            items = np.fromiter(map(number.__getitem__, rows), np.int64, len(rows))
            rows = list(number)
        self._add_bags(item.level, lists, items if shared else np.arange(len(rows)))
        self.fill_level(item.level, [(item, rows)], distinct=shared)

    def _fill_map(self, keys: Node, values: Node, maps: list[dict[str, Any]]) -> None:
        entries = [[pair for pair in each.items() if pair[1] is not None and pair[1] != ()] for each in maps]
        rows: list[tuple[str, Any]] = reduce(iadd, entries, [])
        names = [key for key, _ in rows]
        if TEXT_KEY in names:
            raise UnexpectedError
        self._add_bags(keys.level, entries, np.arange(len(rows)))
        self.fill_level(keys.level, [(keys, names), (values, [value for _, value in rows])])

    def _add_bags(self, level: int, bags: list[Any], items: np.ndarray) -> None:
        ends = accumulate(map(len, bags), initial=0)
        self.arrays[f"level{level}.offsets"] = np.fromiter(ends, np.int64, len(bags) + 1)
        self.arrays[f"level{level}.items"] = items

    def _fill_slots(
        self, node: Node, slots: list[Slot], values: list[Any], columns: list[Any], distinct: bool
    ) -> None:
        """`codes` says which of `present` each row has, from 1. It is None where each has its own."""
        codes = None
        present = values
        if not (distinct or len(values) <= _FEW) or None in values:
            number: defaultdict[Any, int] = defaultdict(count(1).__next__, {None: 0})
            codes = np.fromiter(map(number.__getitem__, values), np.int64, len(values))
            present = list(number)[1:]
            if not codes.all():
                self._count(MISSING, node, codes == 0)
        wrong: list[int] = []
        unseen: list[int] = []
        for slot in slots:
            cells, unknown = self.tables.add(slot.encoding, present)
            unseen += unknown
            if type(cells) is not range:
                wrong += [at for at, cell in enumerate(cells) if not cell]
            columns[slot.column] = cells if codes is None and len(values) <= _FEW else _spread(cells, codes)
        if wrong or unseen:
            for kind, positions in ((WRONG, wrong), (UNSEEN, unseen)):
                self._count_values(kind, node, positions, len(present), codes)

    def _count_values(
        self, kind: str, node: Node, positions: list[int], size: int, codes: np.ndarray | None
    ) -> None:
        if positions and codes is None and not node.level:
            self.findings.append((kind, node.name, len(set(positions))))
        elif positions:
            hits = np.zeros(size + 1, bool)
            hits[1:][positions] = True
            self._count(kind, node, hits[1:] if codes is None else hits[codes])

    def _count(self, kind: str, node: Node, hits: np.ndarray) -> None:
        total = self._repeats_of(node.level) @ hits if node.level else np.count_nonzero(hits)
        self.findings.append((kind, node.name, int(total)))

    def _repeats_of(self, level: int) -> np.ndarray:
        """How often each distinct row of a level occurs in the documents."""
        if level not in self._repeats:
            parent = self.layout.levels[level].parent
            offsets = self.arrays[f"level{level}.offsets"]
            weights = self._repeats_of(parent).repeat(offsets[1:] - offsets[:-1]) if parent else None
            self._repeats[level] = np.bincount(self.arrays[f"level{level}.items"], weights)
        return self._repeats[level]


def _spread(cells: Sequence[int], codes: np.ndarray | None) -> np.ndarray:
    """The cell of each row."""
    if isinstance(cells, range):
        by_code = np.arange(cells.start - 1, cells.stop)
        by_code[0] = 0
    else:
        by_code = np.array([0, *cells])
    return by_code[1:] if codes is None else by_code[codes]
