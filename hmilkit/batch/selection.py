"""Follows some documents down through the levels of a batch."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from hmilkit.batch.layout import Layout
from hmilkit.batch.parts import Group, Level
from hmilkit.tree.columns import take_runs

Thinning = Callable[[int, np.ndarray], np.ndarray | None]
"""Gets a level and the offsets of its bags, and gives the positions of the items to keep, or None for all."""


class Selected(NamedTuple):
    """The distinct `rows` that the documents reach in a level, and the bags, whose `items` number those."""

    rows: np.ndarray
    offsets: np.ndarray
    items: np.ndarray
    full_offsets: np.ndarray
    """The offsets before thinning."""


def select(
    layout: Layout, levels: Sequence[Level], documents: np.ndarray, thin: Thinning | None = None
) -> dict[int, Selected]:
    """What the documents hold, by level. Levels in which they have no item are left out."""
    one_bag = np.array([0, len(documents)])
    selected = {0: Selected(documents, one_bag, documents, one_bag)}
    reached = [0]
    for parent in reached:
        for index in layout.child_levels[parent]:
            full_offsets, positions = take_runs(levels[index].offsets, selected[parent].rows)
            if not len(positions):
                continue
            offsets = full_offsets
            if thin and (kept := thin(index, offsets)) is not None:
                offsets = kept.searchsorted(offsets)
                positions = positions[kept]
            rows, items = distinct(levels[index].items[positions], len(levels[index].cells))
            selected[index] = Selected(rows, offsets, items, full_offsets)
            reached.append(index)
    return selected


def take_values(
    layout: Layout, groups: Sequence[Group], cells: dict[int, np.ndarray], wanted: Iterable[int]
) -> dict[int, Group]:
    """The `wanted` groups with only the values that `cells` use. The cells are changed to point into them."""
    taken = {}
    for group in wanted:
        uses = [(cells[level], columns) for level, columns in layout.uses[group] if level in cells]
        used = np.concatenate([*(own[:, columns].ravel() for own, columns in uses), [0]])
        values, places = distinct(used, len(groups[group].members) + 1)
        places += 1
        places %= len(values)  # the 0 of a missing value came last, and stays 0
        for own, columns in uses:
            count = len(own) * len(columns)
            own[:, columns] = places[:count].reshape(len(own), len(columns))
            places = places[count:]
        taken[group] = groups[group].take(values[:-1] - 1)
    return taken


def distinct(numbers: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Like `np.unique` with its inverse, but with no sort: in the order of each number's last occurrence."""
    places = np.empty(limit, np.int64)
    order = np.arange(len(numbers))
    places[numbers] = order
    found = numbers[places[numbers] == order]
    places[found] = order[: len(found)]
    return found, places[numbers]
