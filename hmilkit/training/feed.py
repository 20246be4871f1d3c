"""Hands the training loop its documents, a window at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from hmilkit.extraction.batch import Batch
from hmilkit.extraction.from_columns import from_columns
from hmilkit.leaves.extractor import Extractor
from hmilkit.training.corpus import Shard
from hmilkit.training.targets import Targets


@dataclass
class Window:
    """Documents that are in memory together, ready for the network."""

    batch: Batch
    targets: np.ndarray
    weights: np.ndarray
    keys: np.ndarray
    """Each document's key for the validation split."""

    @classmethod
    def of(cls, shards: Sequence[Shard], extractor: Extractor, targets: Targets) -> "Window":
        """The documents of `shards`."""
        batch = from_columns(extractor.layout, [shard.column for shard in shards])
        labels = list(chain.from_iterable(shard.labels for shard in shards))
        encoded = targets.encode(labels, np.concatenate([shard.weights for shard in shards]))
        return cls(batch[:], *encoded, np.concatenate([shard.keys for shard in shards]))

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: np.ndarray) -> "Window":
        return Window(self.batch[rows], self.targets[rows], self.weights[rows], self.keys[rows])


class Feed:
    """The training documents."""

    def __init__(self, shards: Sequence[Shard], extractor: Extractor, targets: Targets) -> None:
        self.sample = Window.of(shards, extractor, targets)
        """A fair sample of the documents, which stays in memory. Defaults and validation rest on it."""
        self.documents = len(self.sample)

    @property
    def fits_in_memory(self) -> bool:
        """Whether `sample` holds every document."""
        return len(self.sample) == self.documents

    def windows(self, rng: np.random.Generator) -> Iterator[Window]:
        """One epoch."""
        yield self.sample
