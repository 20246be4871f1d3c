"""Documents that are in memory together, ready for the network."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from zlib import crc32

import numpy as np
import pyarrow as pa

from hmilkit.extraction.batch import Batch
from hmilkit.extraction.from_columns import from_columns
from hmilkit.extraction.layout import Layout
from hmilkit.runtime.sizes import bounded, document_sizes
from hmilkit.training.packing import Packed, Packer, mapped
from hmilkit.training.shards import Shard
from hmilkit.training.split_keys import FINGERPRINT, SplitKeys
from hmilkit.training.splitting import Split
from hmilkit.training.targets import Targets

_BESIDE = ("targets", "weights", "keys", "fingerprints")


@dataclass
class Window:
    """A batch, with what training needs for each of its documents."""

    batch: Batch
    targets: np.ndarray
    weights: np.ndarray
    keys: np.ndarray
    """Each document's key for the validation split."""
    fingerprints: np.ndarray

    @classmethod
    def of(
        cls,
        shards: Sequence[Shard],
        layout: Layout,
        targets: Targets,
        split: Split,
        split_keys: SplitKeys | None,
    ) -> "Window":
        """The documents of `shards`."""
        batch = from_columns(layout, [shard.column for shard in shards])
        labels = list(chain.from_iterable(shard.labels for shard in shards))
        encoded = targets.encode(labels, np.concatenate([shard.weights for shard in shards]))
        origins = np.concatenate([shard.keys for shard in shards])
        keys = split.seeded(split_keys.keys(origins)) if split_keys else np.zeros(len(origins))
        return cls(batch[:], *encoded, keys, origins[:, FINGERPRINT].copy())

    @classmethod
    def join(cls, windows: Sequence["Window"]) -> "Window":
        """The documents of several windows."""
        beside = (np.concatenate([getattr(window, name) for window in windows]) for name in _BESIDE)
        return cls(Batch.concat([window.batch for window in windows])[:], *beside)

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: np.ndarray) -> "Window":
        return Window(self.batch[rows], *(getattr(self, name)[rows] for name in _BESIDE))

    def detached(self) -> "Window":
        """A copy that does not keep the rest of the batch in memory."""
        return replace(self, batch=Batch(self.batch.layout, self.batch.arrays))

    def bounded(self, parts: Iterable[np.ndarray]) -> list[np.ndarray]:
        """Sets of rows, with those that are too large for one batch split."""
        return list(bounded(parts, self._sizes))

    def checksum(self) -> int:
        """Tells windows with other documents, labels or weights apart."""
        checksum = 0
        for array in self._arrays().values():
            checksum = crc32(array.ravel().data, checksum)
        return checksum

    def record(self) -> pa.RecordBatch:
        """A window that views its whole batch, as `load` reads it."""
        packer, header = Packer(), {}
        for name, array in self._arrays().items():
            narrow = array.dtype == np.int64 and array.min(initial=0) >= 0
            header[name] = packer.put_integers(array) if narrow else packer.put(array), array.dtype.name
        return packer.record(header)

    @classmethod
    def load(cls, file: Path, layout: Layout) -> "Window":
        """The window in a file."""
        packed = Packed(mapped(file).get_batch(0))
        arrays = {name: packed.numpy(place).astype(kind) for name, (place, kind) in packed.header.items()}
        beside = [arrays.pop(name) for name in _BESIDE]
        return cls(Batch(layout, arrays)[:], *beside)

    def _arrays(self) -> dict[str, np.ndarray]:
        return dict(sorted(self.batch.whole.items())) | {name: getattr(self, name) for name in _BESIDE}

    @cached_property
    def _sizes(self) -> np.ndarray:
        sizes = document_sizes(self.batch)
        return sizes if self.batch.rows is None else sizes[self.batch.rows]
