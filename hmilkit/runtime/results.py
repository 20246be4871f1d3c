"""Predictions with what goes beside them in an output: kept values and errors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hmilkit.chunks.chunk import Chunk
from hmilkit.errors import HmilkitError, ReadError
from hmilkit.labels.selection import kept_at
from hmilkit.runtime.scorer import Errors, Run, Scorer
from hmilkit.schema.infer import column_of, schema_of
from hmilkit.sources.reader import Documents
from hmilkit.tree.documents import Document
from hmilkit.tree.paths import FILE, FOLDER, Path, format_path, no_match

RESERVED = ("prediction", "probabilities", "error")


@dataclass
class Results:
    """The results for one chunk of records."""

    outputs: np.ndarray
    """A row for each good record."""
    kept: dict[str, list[Document]]
    """For each kept path, a value for each good record."""
    errors: Errors
    """Each skipped record's position among all of the chunk's, and its message."""


def results_of(
    scorer: Scorer, documents: Documents, keep: Sequence[str], run: Run | None = None, **engine: Any
) -> Iterator[Results]:
    """Streams results. At the end, raises if there was no record, or if a kept path matched nothing.

    `run` replaces the scorer's own, and `engine` holds `jobs`, `engine` and `address`.
    """
    if taken := set(keep) & set(RESERVED):
        raise HmilkitError(f"the output has its own '{min(taken)}': keep it as $.{min(taken)}")
    unmatched = set(keep) - {FILE, FOLDER}
    paths: list[Path] = []
    records = 0
    for (kept, errors, own_paths), outputs in scorer.scored(
        documents, run or scorer.run, _Kept(keep), engine
    ):
        unmatched = {path for path in unmatched if kept[path].count(None) == len(outputs)}
        paths = paths or own_paths
        records += len(outputs) + len(errors)
        yield Results(outputs, kept, errors)
    if not records:
        raise ReadError(f"there are no documents in {documents.describe()}")
    if unknown := unmatched - {
        *map(format_path, paths),
        *(node.name for node in scorer.batcher.layout.nodes),
    }:
        raise no_match(min(unknown), paths, "the kept path")


@dataclass
class _Kept:
    """Takes a chunk's kept values and errors, and once, if a kept path found nothing, the paths it has."""

    keep: Sequence[str]
    looked: bool = False

    def __call__(self, chunk: Chunk) -> tuple[dict[str, list[Document]], Errors, list[Path]]:
        kept = {path: kept_at(chunk, path) for path in self.keep}
        paths = []
        if not self.looked and any(0 < len(own) == own.count(None) for own in kept.values()):
            self.looked = True
            paths = list(schema_of(column_of(chunk)).nodes)
        return kept, chunk.errors, paths
