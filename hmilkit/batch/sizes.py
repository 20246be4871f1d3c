"""How much memory documents cost a model, and so when a batch is too large. The unit is a byte of text."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from hmilkit.batch.layout import Layout
from hmilkit.batch.parts import Group, Level, Text

if TYPE_CHECKING:
    from hmilkit.batch.batch import Batch

ROW = 128
CELL = 16
"""Also the cost of an item that equals another, and so needs no row of its own."""
MOST = 65_536 * ROW


def row_sizes(
    layout: Layout, levels: Sequence[Level], groups: Sequence[Group], row: int = ROW, cell: int = CELL
) -> list[np.ndarray]:
    """For each level, the size of each row without its bags. A number of a vector counts as a byte."""
    sizes = [np.full(len(level.cells), row + cell * (1 + level.cells.shape[1])) for level in levels]
    for group, uses in zip(groups, layout.uses, strict=True):
        for source in group.inputs:
            for level, columns in uses:
                if isinstance(source, Text):
                    sizes[level] += np.diff(source.offsets, prepend=0)[levels[level].cells[:, columns]].sum(1)
                elif source.ndim == 2:
                    sizes[level] += source.shape[1] * len(columns)
    return sizes


def document_sizes(layout: Layout, levels: Sequence[Level], groups: Sequence[Group]) -> np.ndarray:
    """The size of each document with all its items."""
    sizes = row_sizes(layout, levels, groups)
    for index in range(len(levels) - 1, 0, -1):
        sizes[layout.levels[index].parent] += levels[index].bag_sums(sizes[index])
    return sizes[0]


def is_too_large(batch: "Batch") -> bool:
    """Whether a whole batch, counting once what it stores once, is more than one run should get."""
    size = 0
    for cells, _, items in batch.levels:
        size += ROW * len(cells) + CELL * (cells.size + (0 if items is None else len(items)))
    for group in batch.groups:
        for source in group.inputs:
            size += source.bytes.size if isinstance(source, Text) else source.size
    return size > MOST


def bounded(parts: Iterable[np.ndarray], sizes: np.ndarray) -> Iterator[np.ndarray]:
    """The parts, halved until each is within `MOST` or is one document."""
    for rows in parts:
        if len(rows) > 1 and sizes[rows].sum() > MOST:
            yield from bounded(np.array_split(rows, 2), sizes)
        else:
            yield rows


def bounded_batches(batch: "Batch") -> Iterable["Batch"]:
    """A whole batch as it is, or in parts if it is too large."""
    if len(batch) < 2 or not is_too_large(batch):
        return (batch,)
    return map(batch.take, bounded([np.arange(len(batch))], batch.sizes()))
