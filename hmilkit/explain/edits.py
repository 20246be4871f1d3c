"""A batch with everything at one path taken out, or shuffled."""

from collections.abc import Iterator

import numpy as np

from hmilkit.batch.batch import Batch
from hmilkit.batch.layout import Node
from hmilkit.batch.parts import Level


def without(batch: Batch, node: Node) -> Batch:
    """The whole batch in which the path is missing."""
    levels, columns, bags = _editable(batch, node)
    levels[node.level].cells[:, columns] = 0
    for bag in bags:
        levels[bag] = Level(levels[bag].cells, np.zeros_like(levels[bag].offsets), levels[bag].items[:0])
    return Batch(batch.layout, levels, batch.groups)


def shuffled(batch: Batch, node: Node, rng: np.random.Generator) -> Batch | None:
    """The batch in which each document, or item, has another's content at the path. None if all lack it."""
    levels, columns, bags = _editable(batch, node)
    cells = levels[node.level].cells
    if not cells[:, columns].any() and not any(len(levels[bag].items) for bag in bags):
        return None
    ring = rng.permutation(len(cells))
    donors = np.empty(len(cells), np.int64)
    donors[ring] = np.roll(ring, 1)
    cells[:, columns] = cells[:, columns][donors]
    for bag in bags:
        levels[bag] = levels[bag].for_parents(donors)
    return Batch(batch.layout, levels, batch.groups)


def _editable(batch: Batch, node: Node) -> tuple[list[Level], list[int], list[int]]:
    """The levels, with a copy of the path's cells; its columns there; and the levels of its bags."""
    levels = list(batch.levels)
    levels[node.level] = levels[node.level]._replace(cells=levels[node.level].cells.copy())
    nodes = list(_through_objects(node))
    bags = [item.level for each in nodes if (item := each.items or each.values)]
    return levels, [slot.column for each in nodes for slot in each.all_slots], bags


def _through_objects(node: Node) -> Iterator[Node]:
    yield node
    for child in node.fields.values():
        yield from _through_objects(child)
