"""Finds the sparse features that several documents have.

The others get no row in the lookup table, which shrinks it and keeps one document's words out of the model.
"""

import numpy as np

from hmilkit.batch.batch import Batch
from hmilkit.dataset.dataset import Dataset
from hmilkit.nn.encoder import Encoder


def shared_features(dataset: Dataset, encoder: Encoder) -> np.ndarray:
    """A mask of the encoder's features. Copies count as one document, unless the data set `recurs`."""
    least = np.full(encoder.features, np.inf)
    negated_greatest = least.copy()
    seen = 0
    for window in dataset.windows:
        identities = seen + np.arange(len(window), dtype=float) if dataset.recurs else window.fingerprints
        seen += len(window)
        for by_feature, by_document in ((least, identities), (negated_greatest, -identities)):
            by_row = _least_by_row(window.batch, by_document)
            for level, counts, ids in encoder.prepare(window.batch).sparse.by_level():
                np.minimum.at(by_feature, ids, by_row[level].repeat(counts))
    return least < -negated_greatest


def _least_by_row(batch: Batch, by_document: np.ndarray) -> list[np.ndarray]:
    """For each row of each level, the least number of a document that holds it."""
    by_row = [by_document]
    for level, shape in zip(batch.levels[1:], batch.layout.levels[1:], strict=True):
        by_row.append(np.full(len(level.cells), np.inf))
        np.minimum.at(by_row[-1], level.items, by_row[shape.parent].repeat(np.diff(level.offsets)))
    return by_row
