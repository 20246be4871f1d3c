"""Hands the training loop its documents, a window at a time.

Documents on disk are dealt into windows once. Each window takes a short stretch from every part of the
source, so it is a fair sample even of files that are sorted by label.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from math import ceil
from pathlib import Path

import numpy as np

from hmilkit.errors import HmilkitError
from hmilkit.extraction.layout import Layout
from hmilkit.training.corpus import Corpus
from hmilkit.training.packing import RecordWriter, mapped
from hmilkit.training.shards import StoredShard
from hmilkit.training.split_keys import FINGERPRINT, SplitKeys
from hmilkit.training.splitting import FEWEST_DOCUMENTS, MOST_VALIDATED, Split, held_out
from hmilkit.training.targets import Targets
from hmilkit.training.window import Window
from hmilkit.training.workspace import Workspace

_STRETCHES = 128
_STRETCHES_PER_CLASS = 4
_FEWEST_IN_STRETCH = 4


@dataclass
class WindowMaker:
    """Turns a corpus into windows."""

    layout: Layout
    targets: Targets
    split: Split
    split_keys: SplitKeys | None = None

    def sample(self, corpus: Corpus, window_bytes: float) -> Window:
        """All documents if they are in memory, and otherwise one window's worth."""
        if corpus.held:
            return Window.of(corpus.held, self.layout, self.targets, self.split, self.split_keys)
        assert corpus.file
        return self._window(corpus.file, self._deal(corpus, window_bytes)[0])

    def write_all(
        self, corpus: Corpus, workspace: Workspace, report: Callable[[float], None]
    ) -> dict[Path, int]:
        """Extract every window into a file. Returns the checksum of each."""
        assert corpus.file
        plans = [(workspace.new_file(), own) for own in self._deal(corpus, workspace.window_bytes)]
        checksums: dict[Path, int] = {}
        for file, checksum in workspace.engine.map(partial(self._write, corpus.file), plans):
            checksums[file] = checksum
            report(len(checksums) / len(plans))
        return checksums

    def _deal(self, corpus: Corpus, window_bytes: float) -> list[np.ndarray]:
        """For each window, its stretches as rows of shard, part and number of parts."""
        documents, sizes = np.array(corpus.documents), np.array(corpus.sizes)
        windows = min(ceil(sizes.sum() / window_bytes), documents.sum())
        wanted = windows * max(_STRETCHES, _STRETCHES_PER_CLASS * len(self.targets.task.classes))
        parts = np.minimum(np.ceil(wanted * sizes / sizes.sum()), np.ceil(documents / _FEWEST_IN_STRETCH))
        parts = parts.astype(np.int32)
        shards = np.arange(len(parts), dtype=np.int32).repeat(parts)
        within = np.concatenate([np.arange(own, dtype=np.int32) for own in parts])
        stretches = np.stack([shards, within, parts[shards]], 1)
        rounds = np.arange(ceil(len(shards) / windows) * windows).reshape(-1, windows)
        dealt = (own[own < len(shards)] for own in np.random.default_rng(0).permuted(rounds, axis=1).T)
        return [stretches[own] for own in dealt if len(own)]

    def _window(self, file: Path, stretches: np.ndarray) -> Window:
        records = mapped(_reachable(file))
        shards = [StoredShard(records.get_batch(shard)).part(*part) for shard, *part in stretches.tolist()]
        return Window.of(shards, self.layout, self.targets, self.split, self.split_keys)

    def _write(self, shards: Path, plan: tuple[Path, np.ndarray]) -> tuple[Path, int]:
        window = self._window(shards, plan[1])
        with RecordWriter(lambda: plan[0]) as writer:
            writer.write(window.record())
        return plan[0], window.checksum()


class Feed:
    """The training documents: `sample` alone, or the windows in `files`, which have these checksums."""

    def __init__(
        self, sample: Window, documents: int, keys: np.ndarray, distinct: int, files: dict[Path, int]
    ) -> None:
        self.sample = sample
        """A fair sample of the documents, which stays in memory. Defaults rest on it."""
        self.documents = documents
        self.keys = keys
        """The split keys of all documents, or of a larger sample."""
        self.is_varied = distinct >= FEWEST_DOCUMENTS
        self.recurs = distinct < max(FEWEST_DOCUMENTS, len(keys) / 10)
        """Whether the same few documents come again and again, as they will in service."""
        self._files, self._checksums = list(files), list(files.values())

    @classmethod
    def of(
        cls,
        corpus: Corpus,
        origins: np.ndarray,
        maker: WindowMaker,
        workspace: Workspace,
        report: Callable[[float], None],
    ) -> "Feed":
        """The feed for a corpus, given its sampled origins."""
        files = {} if corpus.held else maker.write_all(corpus, workspace, report)
        sample = Window.load(next(iter(files)), maker.layout) if files else maker.sample(corpus, 0)
        assert maker.split_keys
        keys = maker.split.seeded(maker.split_keys.keys(origins))
        return cls(sample, corpus.tally.documents, keys, len(np.unique(origins[:, FINGERPRINT])), files)

    def __len__(self) -> int:
        return len(self._files) or 1

    def __getitem__(self, index: int) -> Window:
        if not self._files:
            return self.sample
        return Window.load(_reachable(self._files[index]), self.sample.batch.layout)

    def __iter__(self) -> Iterator[Window]:
        return map(self.__getitem__, range(len(self)))

    @property
    def fits_in_memory(self) -> bool:
        """Whether `sample` is the only window."""
        return not self._files

    @cached_property
    def checksums(self) -> list[int]:
        """Those of all windows."""
        return self._checksums or [self.sample.checksum()]

    def with_held_out(self, bounds: np.ndarray) -> Window:
        """A window with the documents that some member holds out, or as many as fit in memory."""
        if self.fits_in_memory:
            return self.sample
        room, taken = min(2 * MOST_VALIDATED, 2 * len(self.sample)), list[Window]()
        for index, window in enumerate(self):
            rows = np.flatnonzero(held_out(window.keys, bounds).any(1))
            rows = np.random.default_rng(index).permutation(rows)[: ceil(room / (len(self) - index))]
            if len(rows) or not taken:
                taken.append(window[rows].detached())
                room -= len(rows)
        return Window.join(taken)


def _reachable(file: Path) -> Path:
    if not file.exists():
        raise HmilkitError(f"cannot find {file}: on a cluster, give --cache a folder that every node mounts")
    return file
