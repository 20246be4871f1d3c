"""Predictions with what goes beside them in an output: kept values and errors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hmilkit.errors import HmilkitError, ReadError
from hmilkit.formats.chunk import Chunk
from hmilkit.formats.reader import Documents
from hmilkit.labels.selection import values_at
from hmilkit.runtime.scorer import Scorer
from hmilkit.schema.infer import column_of
from hmilkit.schema.schema import Schema
from hmilkit.tree.documents import Document
from hmilkit.tree.paths import FILE, no_match

RESERVED = ("prediction", "probabilities", "error")


@dataclass
class Results:
    """The results for one chunk of records."""

    outputs: np.ndarray
    """A row for each good record."""
    kept: dict[str, list[Document]]
    """For each kept path, a value for each good record."""
    errors: list[tuple[int, str]]
    """Each skipped record's position among all of the chunk's, and its message."""

    @classmethod
    def of(cls, chunk: Chunk, outputs: np.ndarray, keep: Sequence[str]) -> "Results":
        """The results for a chunk that has been scored."""
        return cls(outputs, {path: values_at(chunk, path) for path in keep}, chunk.errors)


def results_of(scorer: Scorer, documents: Documents, keep: Sequence[str]) -> Iterator[Results]:
    """Streams results. At the end, raises if there was no record, or if a kept path matched nothing."""
    if taken := set(keep) & set(RESERVED):
        raise HmilkitError(f"the output has its own '{min(taken)}': keep it as $.{min(taken)}")
    unmatched, first, records = set(keep) - {FILE}, None, 0
    for chunk, outputs in scorer.stream(documents):
        results = Results.of(chunk, outputs, keep)
        unmatched = {path for path in unmatched if results.kept[path].count(None) == len(outputs)}
        first, records = first or chunk, records + len(outputs) + len(results.errors)
        yield results
    if first is None or not records:
        raise ReadError(f"there are no documents in {documents.describe()}")
    if unmatched:
        schema = Schema()
        schema.add(column_of(first))
        known = {*schema.paths, *(node.name for node in scorer.batcher.layout.nodes)}
        if unknown := unmatched - known:
            raise no_match(min(unknown), list(schema.nodes), "the kept path")
