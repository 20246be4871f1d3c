"""Documents that are in memory together, with what training needs for each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

import numpy as np

from hmilkit.batch.batch import Batch
from hmilkit.batch.layout import Layout
from hmilkit.batch.sizes import bounded, row_sizes

_BESIDE = ("targets", "weights", "keys", "fingerprints")
_TEXT_BYTES = 24
"""The most memory that a byte of text takes with its features, also while they are computed."""
_ROW_UNITS = 1
_CELL_UNITS = 4
_ITEM_BYTES = 24


@dataclass
class Examples:
    """A batch, and a row of each array for each of its documents."""

    batch: Batch
    targets: np.ndarray
    weights: np.ndarray
    keys: np.ndarray
    """Each document's key for the validation split."""
    fingerprints: np.ndarray

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: np.ndarray) -> "Examples":
        """A view."""
        return Examples(
            self.batch[rows], self.targets[rows], self.weights[rows], self.keys[rows], self.fingerprints[rows]
        )

    def take(self, rows: np.ndarray) -> "Examples":
        """A copy that does not keep the rest in memory."""
        return Examples(self.batch.take(rows), *(getattr(self, name)[rows] for name in _BESIDE))

    @staticmethod
    def concat(parts: Sequence["Examples"]) -> "Examples":
        """The documents of several."""
        beside = (np.concatenate([getattr(part, name) for part in parts]) for name in _BESIDE)
        return Examples(Batch.concat([part.batch for part in parts]), *beside)

    def batches(self, rows: np.ndarray, count: int) -> list[np.ndarray]:
        """`rows` in `count` parts, or more where a part would be too large."""
        return (
            list(bounded(np.array_split(rows, min(count, len(rows))), self.batch.sizes()))
            if len(rows)
            else []
        )

    def footprint(self) -> int:
        """About how many bytes a whole batch takes in training, with its features."""
        batch = self.batch
        rows = row_sizes(batch.layout, batch.levels, batch.groups, _ROW_UNITS, _CELL_UNITS)
        items = sum(len(level.items) for level in batch.levels[1:])
        return (
            _TEXT_BYTES * sum(int(own.sum()) for own in rows) + _ITEM_BYTES * items + 2 * self.targets.nbytes
        )

    def save(self) -> bytes:
        """What `load` reads."""
        return self.batch.save(**{name: getattr(self, name) for name in _BESIDE})

    @classmethod
    def load(cls, layout: Layout, content: bytes) -> "Examples":
        """The examples that `save` stored."""
        batch, arrays = Batch.load(layout, content)
        return cls(batch, *(arrays[name] for name in _BESIDE))

    def write(self, file: Path) -> tuple[Path, int]:
        """Save to a file. Returns it and the checksum."""
        file.write_bytes(content := self.save())
        return file, crc32(content)

    def checksum(self) -> int:
        """Tells other documents, labels or weights apart."""
        return crc32(self.save())


def fair_sample(parts: Iterable[Examples], most_bytes: float, most_documents: float) -> Examples:
    """All the documents of `parts`, or as many as fit, each with the same chance."""
    rng = np.random.default_rng(0)
    chance = 1.0
    kept: list[Examples] = []
    size = 0
    for part in parts:
        kept.append(part.take(np.flatnonzero(rng.random(len(part)) < chance)))
        size += kept[-1].footprint()
        while (count := sum(map(len, kept))) > 1 and (size > most_bytes or count > most_documents):
            chance *= 0.7
            kept = [Examples.concat(kept).take(np.sort(rng.permutation(count)[: max(1, int(0.7 * count))]))]
            size = kept[0].footprint()
    return Examples.concat(kept)
