"""Fills a batch from typed rows, a node at a time."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate, chain, count
from operator import iadd, or_
from typing import Any

import numpy as np

from hmilkit.batch.drift import MISSING, NEW, UNSEEN, WRONG, Findings
from hmilkit.batch.layout import Layout, Node, Slot
from hmilkit.batch.parts import Level
from hmilkit.extraction.constants import mark_of
from hmilkit.extraction.value_tables import ValueTables, unknown_among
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
    record: Any = None
    getters: Sequence[tuple[Node, Callable[[Any], Any]]] = ()
    new_keys: Sequence[tuple[str, Callable[[Any], Any]]] = ()
    """The paths of keys that the layout does not know, which are only counted."""
    split: Callable[[list[Any]], tuple[list[Any], list[Any]]] | None = None
    """For a map that also has fields: from the objects to records of those, and maps of the other keys."""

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
        self.levels = [Level(None)] * len(layout.levels)
        self.findings: Findings = []

    def fill_level(self, level: int, tops: list[tuple[Node, list[Any]]], bags: Sequence[Any] = ()) -> None:
        """Fill a level from the values of its top nodes, which are the items of `bags`."""
        unset = [0] * len(tops[0][1]) if self.layout.relations else None
        columns: list[Any] = [unset] * len(self.layout.levels[level].groups)
        for node, values in tops:
            self._fill(node, values, columns)
        shape = len(columns), len(values)
        if len(values) <= _FEW:
            cells = np.fromiter(chain.from_iterable(columns), np.int64, shape[0] * shape[1])
        else:
            cells = np.array(columns, np.int64)
        offsets = np.fromiter(accumulate(map(len, bags), initial=0), np.int64, len(bags) + 1)
        cells = cells.reshape(shape).T
        self.levels[level] = Level(cells, offsets, np.arange(len(values))) if level else Level(cells)

    def _fill(self, node: Node, values: list[Any], columns: list[Any]) -> None:
        if node.items:
            self._fill_bag(node.items, values)
            return
        if node.vectors:
            self._fill_slots(node, node.vectors, [value or None for value in values], columns)
            return
        shape = self.shapes.get(node)
        if shape is None or shape.record is None:
            if node.slots:
                self._fill_slots(node, node.slots, values, columns)
            elif node.constant:
                self._watch(node, values)
            return
        record = shape.record
        if has_scalars := node.slots or node.constant:
            scalars = [None if type(value) is record else value for value in values]
            if node.slots:
                self._fill_slots(node, node.slots, scalars, columns)
            else:
                self._watch(node, scalars)
        if has_scalars or not all(values):
            empty = record()
            values = [value if type(value) is record else empty for value in values]
        if node.keys and node.values:
            values, maps = shape.split(values) if shape.split else (values, values)
            self._fill_map(node.keys, node.values, maps)
        for child, getter in shape.getters:
            self._fill(child, list(map(getter, values)), columns)
        for path, getter in shape.new_keys:
            self._count(NEW, path, sum(value not in (None, [], ()) for value in map(getter, values)))

    def _watch(self, node: Node, values: list[Any]) -> None:
        others = {value for value in set(values) if value is not None and mark_of(value) != node.constant}
        if others:
            self._count(UNSEEN, node.name, sum(value in others for value in values))

    def _fill_bag(self, item: Node, lists: list[Any]) -> None:
        if set(map(type, lists)) != {tuple}:
            lists = [each if type(each) is tuple else () if each is None else (each,) for each in lists]
        self.fill_level(item.level, [(item, reduce(iadd, lists, []))], lists)

    def _fill_map(self, keys: Node, values: Node, maps: list[dict[str, Any]]) -> None:
        entries = [[pair for pair in each.items() if pair[1] is not None and pair[1] != ()] for each in maps]
        rows: list[tuple[str, Any]] = reduce(iadd, entries, [])
        names = [key for key, _ in rows]
        if TEXT_KEY in names:
            raise UnexpectedError
        self.fill_level(keys.level, [(keys, names), (values, [value for _, value in rows])], entries)

    def _fill_slots(self, node: Node, slots: list[Slot], values: list[Any], columns: list[Any]) -> None:
        """`codes` says which of `present` each row has, from 1. It is None where each has its own."""
        codes = None
        present = values
        if len(values) > _FEW or None in values:
            number: defaultdict[Any, int] = defaultdict(count(1).__next__, {None: 0})
            codes = np.fromiter(map(number.__getitem__, values), np.int64, len(values))
            present = list(number)[1:]
            self._count(MISSING, node.name, len(codes) - np.count_nonzero(codes))
        wrong: list[int] = []
        unseen: list[int] = []
        for slot in slots:
            cells, unknown = self.tables.add(slot.encoding, present)
            unseen += unknown
            if type(cells) is not range:
                wrong += [at for at, cell in enumerate(cells) if not cell]
            columns[slot.column] = cells if codes is None else _spread(cells, codes)
        if wrong:
            wrong = unknown_among(wrong, present, slots)
        for kind, positions in ((WRONG, wrong), (UNSEEN, unseen)):
            if positions:
                distinct = list(set(positions))
                total = len(distinct) if codes is None else np.bincount(codes)[1:][distinct].sum()
                self._count(kind, node.name, total)

    def _count(self, kind: str, path: str, total: Any) -> None:
        if total:
            self.findings.append((kind, path, int(total)))


def _spread(cells: Sequence[int], codes: np.ndarray) -> np.ndarray:
    """The cell of each row."""
    if isinstance(cells, range):
        by_code = np.arange(cells.start - 1, cells.stop)
        by_code[0] = 0
    else:
        by_code = np.array([0, *cells])
    return by_code[codes]
