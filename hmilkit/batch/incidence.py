"""Which documents hold which rows, as sparse matrices."""

import numpy as np
from scipy.sparse import csr_array, eye_array

from hmilkit.batch.batch import Batch


def documents_by_rows(batch: Batch) -> list[csr_array]:
    """For each level of a whole batch, `[documents, distinct rows]`: how often the document has the row."""
    matrices = [eye_array(len(batch), format="csr")]
    for level, shape in zip(batch.levels[1:], batch.layout.levels[1:], strict=True):
        size = len(level.offsets) - 1, len(level.cells)
        bags = csr_array((np.ones(len(level.items)), level.items, level.offsets), shape=size)
        matrices.append(matrices[shape.parent] @ bags)
    return matrices


def one_hot(codes: np.ndarray) -> csr_array:
    """A row for each code, with 1 in that column."""
    return csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))
