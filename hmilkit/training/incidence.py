"""Which documents hold which rows and features, as sparse matrices."""

import numpy as np
from scipy.sparse import csr_array, eye_array

from hmilkit.extraction.batch import Batch
from hmilkit.nn.prepared import Prepared


def documents_by_rows(batch: Batch) -> list[csr_array]:
    """For each level, `[documents in view, distinct rows]`, nonzero where the document has the row."""
    arrays = batch.whole
    everything = eye_array(len(arrays["level0.cells"]), dtype=bool, format="csr")
    matrices = [everything if batch.rows is None else everything[batch.rows]]
    for index, level in enumerate(batch.layout.levels[1:], 1):
        name = f"level{index}"
        bags = _pattern(arrays[f"{name}.items"], arrays[f"{name}.offsets"], len(arrays[f"{name}.cells"]))
        matrices.append(matrices[level.parent] @ bags)
    return matrices


def document_frequencies(batch: Batch, prepared: Prepared, features: int) -> np.ndarray:
    """In how many documents each sparse feature occurs."""
    by_level, by_row = documents_by_rows(batch), _pattern(prepared.ids, prepared.offsets, features)
    by_path: dict[object, csr_array] = {}  # the depths of a recursive shape have the same features
    for site, first in prepared.first_row.items():
        own = by_level[site.level] @ by_row[first : first + by_level[site.level].shape[1]]
        by_path[site.path] = by_path[site.path] + own if site.path in by_path else own
    return np.bincount(
        np.concatenate([[0], *(own.indices for own in by_path.values())])[1:], minlength=features
    )


def _pattern(indices: np.ndarray, offsets: np.ndarray, columns: int) -> csr_array:
    return csr_array((np.ones(len(indices), bool), indices, offsets), shape=(len(offsets) - 1, columns))
