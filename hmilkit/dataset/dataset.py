"""All that learners know of the training data."""

from dataclasses import dataclass

import numpy as np

from hmilkit.dataset.targets import Targets
from hmilkit.dataset.windows import Windows
from hmilkit.formats.contract import ReadOptions
from hmilkit.leaves.extractor import Extractor

FEWEST_DOCUMENTS = 40
"""With fewer that differ, nothing is held out."""


@dataclass(frozen=True)
class Dataset:
    """The labelled documents of a source, as windows of examples."""

    extractor: Extractor
    targets: Targets
    windows: Windows
    documents: int
    keys: np.ndarray
    """The split keys of all documents, or of a large sample."""
    distinct: int
    """How many of those documents differ."""
    group: str | None
    time: str | None
    """The path that the keys come from, if any."""
    reading: ReadOptions
    notes: list[str]
    """What was left out while reading."""

    @property
    def recurs(self) -> bool:
        """Whether the same few documents come again and again, as they then will in service."""
        return self.distinct < max(FEWEST_DOCUMENTS, len(self.keys) / 10)
