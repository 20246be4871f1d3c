"""A batch with everything at one path taken out, or shuffled."""

from collections.abc import Iterator

import numpy as np

from hmilkit.extraction.batch import Batch
from hmilkit.extraction.layout import Node
from hmilkit.tree.columns import take_runs


def without(batch: Batch, node: Node) -> Batch:
    """The batch in which the path is missing."""
    arrays, (columns, bags) = dict(batch.arrays), _held(node)
    cells = arrays[f"level{node.level}.cells"] = arrays[f"level{node.level}.cells"].copy()
    cells[:, columns] = 0
    for bag in bags:
        arrays[f"{bag}.offsets"] = np.zeros_like(arrays[f"{bag}.offsets"])
        arrays[f"{bag}.items"] = arrays[f"{bag}.items"][:0]
    return Batch(batch.layout, arrays)


def shuffled(batch: Batch, node: Node, rng: np.random.Generator) -> Batch | None:
    """The batch in which each document, or item, has another's content at the path. None if all lack it."""
    arrays, (columns, bags) = dict(batch.arrays), _held(node)
    cells = arrays[f"level{node.level}.cells"] = arrays[f"level{node.level}.cells"].copy()
    if not cells[:, columns].any() and not any(len(arrays[f"{bag}.items"]) for bag in bags):
        return None
    ring, donors = rng.permutation(len(cells)), np.empty(len(cells), np.int64)
    donors[ring] = np.roll(ring, 1)
    cells[:, columns] = cells[:, columns][donors]
    for bag in bags:
        arrays[f"{bag}.offsets"], positions = take_runs(arrays[f"{bag}.offsets"], donors)
        arrays[f"{bag}.items"] = arrays[f"{bag}.items"][positions]
    return Batch(batch.layout, arrays)


def _held(node: Node) -> tuple[list[int], list[str]]:
    """The columns that a path has in its own level, and the names of its bags."""
    nodes = list(_through_objects(node))
    bags = [f"level{item.level}" for each in nodes if (item := each.items or each.values)]
    return [slot.column for each in nodes for slot in each.all_slots], bags


def _through_objects(node: Node) -> Iterator[Node]:
    yield node
    for child in node.fields.values():
        yield from _through_objects(child)
