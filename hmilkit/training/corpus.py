"""All labelled documents of a source: in memory while they are few, and then in a mapped file."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np

from hmilkit.formats.contract import ReadOptions
from hmilkit.labels.detection import LabelTally
from hmilkit.labels.source import Label
from hmilkit.schema.schema import Schema
from hmilkit.training.packing import mapped
from hmilkit.training.shards import Shard, StoredShard
from hmilkit.training.split_keys import SplitKeys

_SAMPLED = 250_000
log = logging.getLogger("hmilkit")


@dataclass
class Corpus:
    """The shards are in `held`, or else in `file`."""

    held: list[Shard] = field(default_factory=list)
    file: Path | None = None
    documents: list[int] = field(default_factory=list)
    """How many each shard has."""
    sizes: list[int] = field(default_factory=list)
    """The bytes that each shard takes in memory."""
    schema: Schema = field(default_factory=Schema)
    tally: LabelTally = field(default_factory=LabelTally)
    unlabelled: int = 0
    reading: ReadOptions = field(default_factory=ReadOptions)

    def add(self, shard: Shard, schema: Schema) -> None:
        """Hold and count one more shard."""
        self.held.append(shard)
        self.documents.append(len(shard.labels))
        self.sizes.append(shard.nbytes())
        self.schema.absorb(schema)
        self.tally.add(shard.labels)

    def stored(self) -> Iterator[StoredShard]:
        """The shards in `file`."""
        assert self.file
        return map(StoredShard, map(mapped(self.file).get_batch, range(len(self.sizes))))

    def sample(self) -> tuple[list[Label], np.ndarray]:
        """The labels and split keys of all documents in memory, or of a fair sample of those on disk."""
        if self.held:
            labels = list(chain.from_iterable(shard.labels for shard in self.held))
            return labels, np.concatenate([shard.keys for shard in self.held])
        rng, labels, keys = np.random.default_rng(0), [], []
        for shard in self.stored():
            rows = np.flatnonzero(rng.random(len(shard.keys)) < _SAMPLED / self.tally.documents)
            labels += shard.labels(rows)
            keys.append(shard.keys[rows])
        return labels, np.concatenate(keys)

    def split_keys(self, by_time: bool) -> SplitKeys:
        """Has taken note of every document."""
        split_keys = SplitKeys(by_time)
        for shard in self.held or (each.part() for each in self.stored()):
            split_keys.add(shard.labels, shard.keys)
        return split_keys

    def note_unlabelled(self) -> None:
        """Say how many documents were left out, if any were."""
        if self.unlabelled:
            total = f"{self.unlabelled + self.tally.documents:,}"
            log.warning("%s of %s documents have no label and are left out", f"{self.unlabelled:,}", total)
