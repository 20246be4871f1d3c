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


class SharedFeatures:
    """Finds the sparse features that two documents have. Copies are one document, unless they are counted."""

    def __init__(self, features: int, count_copies: bool) -> None:
        self._count_copies = count_copies
        self._documents = 0
        self._least = np.full(features, np.inf)
        self._greatest = np.full(features, -np.inf)

    @property
    def mask(self) -> np.ndarray:
        """Whether each feature is shared."""
        return self._least < self._greatest

    def add(self, batch: Batch, fingerprints: np.ndarray, prepared: Prepared) -> None:
        """Look at more documents."""
        identities = (
            self._documents + np.arange(len(batch), dtype=float) if self._count_copies else fingerprints
        )
        self._documents += len(batch)
        by_level = documents_by_rows(batch)
        by_row = _pattern(prepared.ids, prepared.offsets, len(self._least))
        for site, first in prepared.first_row.items():
            has = by_level[site.level] @ by_row[first : first + by_level[site.level].shape[1]]
            owners = identities.repeat(np.diff(has.indptr))
            np.minimum.at(self._least, has.indices, owners)
            np.maximum.at(self._greatest, has.indices, owners)


def _pattern(indices: np.ndarray, offsets: np.ndarray, columns: int) -> csr_array:
    return csr_array((np.ones(len(indices), bool), indices, offsets), shape=(len(offsets) - 1, columns))
