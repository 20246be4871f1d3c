"""The examples of a data set: in memory as one window, or on disk as many.

Examples on disk are dealt into windows once. Each takes a short stretch from every part of the source, so it
is a fair sample even of files that are sorted by label.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from math import ceil
from pathlib import Path

import numpy as np

from hmilkit.batch.layout import Layout
from hmilkit.dataset.examples import Examples
from hmilkit.dataset.storage import Storage
from hmilkit.errors import HmilkitError

_STRETCHES = 128
_STRETCHES_PER_CLASS = 4
_FEWEST_IN_STRETCH = 4

_Stretch = tuple[Path, int, int]
"""A file of examples, and the index and number of its equal parts."""


class Windows:
    """A sequence of examples. `sample` is the first, and stays in memory. `files` gives their checksums."""

    def __init__(self, sample: Examples, files: dict[Path, int] | None = None) -> None:
        self.sample = sample
        self.files = files or {}
        self._paths = list(self.files)

    @classmethod
    def in_files(cls, layout: Layout, files: dict[Path, int]) -> "Windows":
        """The windows that have been written."""
        return cls(_load(layout, next(iter(files))), files)

    def __len__(self) -> int:
        return len(self.files) or 1

    def __getitem__(self, index: int) -> Examples:
        """What is computed from a window on disk is freed with it."""
        return self.sample if len(self) == 1 else _load(self.sample.batch.layout, self._paths[index])

    def __iter__(self) -> Iterator[Examples]:
        return map(self.__getitem__, range(len(self)))

    def checksums(self) -> list[int]:
        """Those of all windows."""
        return list(self.files.values()) or [self.sample.checksum()]


def stored(chunks: Iterable[Examples], layout: Layout, classes: int, storage: Storage) -> Windows:
    """The windows of all `chunks`, which go to disk once they pass the storage's memory."""
    held: list[Examples] = []
    files: list[Path] = []
    documents, footprints = [], []
    total = 0
    for chunk in chunks:
        held.append(chunk)
        documents.append(len(chunk))
        footprints.append(chunk.footprint())
        total += footprints[-1]
        while total > storage.memory and held:
            files.append(held.pop(0).write(storage.new_file())[0])
    if held:
        return Windows(Examples.concat(held))
    count = min(ceil(total / storage.window_bytes), sum(documents))
    wanted = count * max(_STRETCHES, _STRETCHES_PER_CLASS * classes)
    parts = np.ceil(
        np.minimum(wanted * np.array(footprints) / total, np.array(documents) / _FEWEST_IN_STRETCH)
    )
    plans = ((storage.new_file(), own) for own in _dealt(files, parts.astype(np.int64), count))
    windows = dict(storage.engine.map(partial(_write, layout), plans))
    for file in files:
        file.unlink()
    return Windows.in_files(layout, windows)


def _dealt(files: list[Path], parts: np.ndarray, count: int) -> Iterator[list[_Stretch]]:
    """For each of `count` windows, one of every `count` consecutive stretches."""
    ends = parts.cumsum()
    rounds = np.arange(ceil(ends[-1] / count) * count).reshape(-1, count)
    for dealt in np.random.default_rng(0).permuted(rounds, axis=1).T:
        numbers = dealt[dealt < ends[-1]]
        owners = ends.searchsorted(numbers, "right")
        if len(numbers):
            yield [
                (files[at], ends[at] - 1 - number, parts[at])
                for number, at in zip(numbers, owners, strict=True)
            ]


def _write(layout: Layout, plan: tuple[Path, list[_Stretch]]) -> tuple[Path, int]:
    file, stretches = plan
    taken = []
    for source, index, parts in stretches:
        chunk = _load(layout, source)
        taken.append(chunk.take(np.arange(len(chunk) * index // parts, len(chunk) * (index + 1) // parts)))
    return Examples.concat(taken).write(file)


def _load(layout: Layout, file: Path) -> Examples:
    if not file.exists():
        raise HmilkitError(f"cannot find {file}: on a cluster, give --cache a folder that every node mounts")
    return Examples.load(layout, file.read_bytes())
