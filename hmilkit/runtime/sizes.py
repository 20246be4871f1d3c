"""How much memory documents cost a network, so that no batch costs too much."""

from collections.abc import Iterable, Iterator

import numpy as np

from hmilkit.extraction.batch import Batch
from hmilkit.tree.columns import offsets_of

ROW = 128
"""A document or bag item costs about as much as this many bytes of text."""
MOST = 65_536 * ROW
_REPEATS_PER_ROW = 8
"""In a prediction, an item that equals another costs little more than its index."""


def document_sizes(batch: Batch) -> np.ndarray:
    """For each document of the whole batch: its bytes of text, and `ROW` for itself and each bag item."""
    arrays, layout = batch.whole, batch.layout
    text: dict[int, np.ndarray] = {}
    for name, offsets in arrays.items():
        if name.startswith("group") and name.endswith(".offsets"):
            group = int(name.partition(".")[0].removeprefix("group"))
            text[group] = text.get(group, 0) + np.diff(offsets, prepend=0)
    sizes: dict[int, np.ndarray] = {}
    for index, level in reversed(list(enumerate(layout.levels))):
        cells = arrays[f"level{index}.cells"]
        own = sizes[index] = np.full(len(cells), ROW)
        for group in text.keys() & set(level.groups):
            own += text[group][cells[:, np.equal(level.groups, group)]].sum(1)
        for child in layout.child_levels[index]:
            running = offsets_of(sizes.pop(child)[arrays[f"level{child}.items"]])
            own += np.diff(running[arrays[f"level{child}.offsets"]])
    return sizes[0]


def bounded(parts: Iterable[np.ndarray], sizes: np.ndarray) -> Iterator[np.ndarray]:
    """The parts, halved until each is within `MOST` or is one document."""
    for rows in parts:
        if len(rows) > 1 and sizes[rows].sum() > MOST:
            yield from bounded(np.array_split(rows, 2), sizes)
        else:
            yield rows


def bounded_batches(batch: Batch) -> Iterable[Batch]:
    """A whole batch as it is, or in parts if it is too large."""
    if len(batch) < 2:
        return (batch,)
    rows = sum(len(array) for name, array in batch.whole.items() if name.endswith(".cells"))
    rows += (
        sum(len(array) for name, array in batch.whole.items() if name.endswith(".items")) // _REPEATS_PER_ROW
    )
    if rows * ROW + sum(len(array) for array in batch.whole.values() if array.itemsize == 1) <= MOST:
        return (batch,)
    parts = bounded([np.arange(len(batch))], document_sizes(batch))
    return (Batch(batch.layout, batch[rows].arrays) for rows in parts)
