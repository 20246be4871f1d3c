"""Numbers that come from two places in a document: the time between them, or whether their values are equal.

They are worked out while every item still has a row of its own, since equal items may differ in them.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from hmilkit.batch.layout import Layout, Place, Relation, Slot
from hmilkit.batch.parts import Group, Level
from hmilkit.tree.hashing import mixed, text_hashes

SINCE, BEFORE_LATEST, EQUALS = "since", "before_latest", "equals"


def with_relations(layout: Layout, levels: Sequence[Level], groups: list[Group]) -> list[Group]:
    """The groups with the relations' values, to which the cells are made to point."""
    if not layout.relations:
        return groups
    by_group: defaultdict[int, list[tuple[Slot, np.ndarray]]] = defaultdict(list)
    related = Relator(layout, levels, groups)
    for slot, relation in layout.relations:
        numbers = related(relation)
        known = np.flatnonzero(numbers == numbers)
        earlier = by_group[slot.encoding.group]
        start = 1 + sum(len(own) for _, own in earlier)
        levels[relation.own.level].cells[known, slot.column] = np.arange(start, start + len(known))
        earlier.append((slot, numbers[known]))
    groups = list(groups)
    for index, parts in by_group.items():
        members = np.repeat([slot.encoding.member for slot, _ in parts], [len(own) for _, own in parts])
        groups[index] = Group(members, [np.concatenate([own for _, own in parts])])
    return groups


class Relator:
    """Works out relations for levels in which every item has a row."""

    def __init__(self, layout: Layout, levels: Sequence[Level], groups: Sequence[Group]) -> None:
        self._layout = layout
        self._levels = levels
        self._groups = groups
        self._hashes: dict[int, np.ndarray] = {}

    def __call__(self, relation: Relation) -> np.ndarray:
        """A number, or NaN, for each row of the relation's own level."""
        kind, own, other = relation
        if kind == EQUALS:
            return self._equal(own, other)
        times = self._times(own)
        if kind == SINCE:
            return times - self._times(other)[self._owners(own.level, other.level)]
        parent = self._layout.levels[own.level].parent
        bags = self._owners(own.level, parent)
        latest = np.full(len(self._levels[parent].cells), np.nan)
        np.fmax.at(latest, bags, times)
        return latest[bags] - times

    def _equal(self, own: Place, other: Place) -> np.ndarray:
        """1 where the other place has the same text, within the smallest part that holds both."""
        common = max(set(ancestors(own.level, self._layout)) & set(ancestors(other.level, self._layout)))
        own_keys, other_keys = (
            self._text_hashes(place) + self._owners(place.level, common).view(np.uint64)
            for place in (own, other)
        )
        return np.where(self._cells(own), np.isin(own_keys, other_keys[self._cells(other) > 0]), np.nan)

    def _text_hashes(self, place: Place) -> np.ndarray:
        group = self._group(place)
        if group not in self._hashes:
            self._hashes[group] = mixed(np.append(np.uint64(0), text_hashes(*self._groups[group].inputs[0])))
        return self._hashes[group][self._cells(place)]

    def _times(self, place: Place) -> np.ndarray:
        return np.append(np.nan, self._groups[self._group(place)].inputs[0])[self._cells(place)]

    def _group(self, place: Place) -> int:
        return self._layout.levels[place.level].groups[place.column]

    def _cells(self, place: Place) -> np.ndarray:
        return self._levels[place.level].cells[:, place.column]

    def _owners(self, level: int, ancestor: int) -> np.ndarray:
        """For each row of a level, the row of the `ancestor` level that holds it."""
        rows = np.arange(len(self._levels[level].cells))
        while level != ancestor:
            _, offsets, items = self._levels[level]
            parents = np.empty(len(items), np.int64)
            parents[items] = np.arange(len(offsets) - 1).repeat(offsets[1:] - offsets[:-1])
            rows = parents[rows]
            level = self._layout.levels[level].parent
        return rows


def ancestors(level: int, layout: Layout) -> list[int]:
    """The level, and each above it up to the documents."""
    found = [level]
    while found[-1]:
        found.append(layout.levels[found[-1]].parent)
    return found


def unshared(layout: Layout, levels: Sequence[Level]) -> list[Level]:
    """The levels with a row for every item."""
    own = [levels[0]]
    rows = [np.arange(len(levels[0].cells))]
    for level, shape in zip(levels[1:], layout.levels[1:], strict=True):
        bags = level.for_parents(rows[shape.parent])
        rows.append(bags.items)
        own.append(Level(level.cells[bags.items], bags.offsets, np.arange(len(bags.items))))
    return own
