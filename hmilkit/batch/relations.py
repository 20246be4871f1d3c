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
    for slot, relation in layout.relations:
        numbers = related(relation, layout, levels, groups)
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


def related(
    relation: Relation, layout: Layout, levels: Sequence[Level], groups: Sequence[Group]
) -> np.ndarray:
    """A number, or NaN, for each row of the relation's own level."""
    kind, own, other = relation
    if kind == EQUALS:
        return _equal(own, other, layout, levels, groups)
    times = _times(own, layout, levels, groups)
    if kind == SINCE:
        return times - _times(other, layout, levels, groups)[_owners(own.level, other.level, layout, levels)]
    parent = layout.levels[own.level].parent
    bags = _owners(own.level, parent, layout, levels)
    latest = np.full(len(levels[parent].cells), np.nan)
    np.fmax.at(latest, bags, times)
    return latest[bags] - times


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


def _equal(
    own: Place, other: Place, layout: Layout, levels: Sequence[Level], groups: Sequence[Group]
) -> np.ndarray:
    """1 where the other place has the same text, within the smallest part of the document that holds both."""
    common = max(set(ancestors(own.level, layout)) & set(ancestors(other.level, layout)))
    keys, filled = [], []
    for level, column in (own, other):
        cells = levels[level].cells[:, column]
        hashes = np.append(np.uint64(0), text_hashes(*groups[layout.levels[level].groups[column]].inputs[0]))
        keys.append(mixed(hashes)[cells] + _owners(level, common, layout, levels).view(np.uint64))
        filled.append(cells > 0)
    return np.where(filled[0], np.isin(keys[0], keys[1][filled[1]]), np.nan)


def _times(place: Place, layout: Layout, levels: Sequence[Level], groups: Sequence[Group]) -> np.ndarray:
    values = groups[layout.levels[place.level].groups[place.column]].inputs[0]
    return np.append(np.nan, values)[levels[place.level].cells[:, place.column]]


def _owners(level: int, ancestor: int, layout: Layout, levels: Sequence[Level]) -> np.ndarray:
    """For each row of a level, the row of the `ancestor` level that holds it."""
    rows = np.arange(len(levels[level].cells))
    while level != ancestor:
        _, offsets, items = levels[level]
        parents = np.empty(len(items), np.int64)
        parents[items] = np.arange(len(offsets) - 1).repeat(offsets[1:] - offsets[:-1])
        rows = parents[rows]
        level = layout.levels[level].parent
    return rows
