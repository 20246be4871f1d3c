"""The one pass over a source. It finds the schema and the labels, without which no batch can be filled."""

import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

import numpy as np

from hmilkit.chunks.chunk import Chunk
from hmilkit.dataset.split_keys import FINGERPRINT, ROW, VALUE, SplitKeys, split_values
from hmilkit.dataset.storage import Storage
from hmilkit.dataset.supervision import Supervision
from hmilkit.display import printable
from hmilkit.distributed.engine import HERE
from hmilkit.errors import HmilkitError, LabelError, ReadError
from hmilkit.inputs.coercions import to_number
from hmilkit.labels.amounts import may_be_number
from hmilkit.labels.detection import LabelTally
from hmilkit.labels.selection import values_at
from hmilkit.labels.source import HOW_TO_WRITE_ROWS, Alongside, Label, LabelSource, count_of
from hmilkit.labels.task import REGRESSION
from hmilkit.progress import Report
from hmilkit.schema.infer import column_of, counted_column, schema_of
from hmilkit.schema.omissions import Omissions
from hmilkit.schema.schema import Schema
from hmilkit.schema.wishes import Wishes
from hmilkit.sources.reader import Documents
from hmilkit.tree.columns import Column
from hmilkit.tree.paths import FILE, FOLDER, Path, format_path, no_match

_MOST_SAMPLED = 250_000


class LabelledChunk(NamedTuple):
    """The documents of one chunk that have a label."""

    records: bytes | list[Column]
    """JSON Lines, or else columns: the root last, so that pickle takes any depth."""
    labels: list[Label]
    weights: np.ndarray
    origins: np.ndarray


class FirstPass:
    """Reads a source. Its labelled chunks wait in memory, or in a file with no name, for `chunks`.

    Attributes:
        labels: Those of all labelled documents, or of a fair sample.
        origins: The same documents' origins, from which `split_keys` makes their keys.
    """

    def __init__(
        self,
        documents: Documents,
        supervision: Supervision,
        drop: Sequence[str],
        wishes: Wishes,
        storage: Storage,
        report: Report,
        one_will_do: bool,
    ) -> None:
        self.schema = Schema()
        self.tally = LabelTally()
        self.split_keys = SplitKeys(by_time=bool(supervision.time))
        self.labels: list[Label] = []
        self.origins = np.zeros((0, 3))
        self._chance = 1.0
        self._rng = np.random.default_rng(0)
        self._waiting = storage.spool()
        self._starts: list[int] = []
        self._mismatch = ""
        reader = _Reader(supervision, drop, wishes)
        seen = _Seen()
        # Only a process that sees every file can tell that a key fits two.
        stays_here = supervision.has_sequence or supervision.labelling.on == FILE
        for own in (HERE if stays_here else storage.engine).map_chunks(reader, documents):
            seen = _Seen(seen.documents + own.documents, seen.found + own.found, seen.paths or own.paths)
            self._mismatch = self._mismatch or own.mismatch
            if own.labelled:
                self._add(own.labelled, own.schema)
                report(0, f"{self.tally.documents:,} documents")
        reader.finish()
        if seen.documents == 1 and not one_will_do:
            raise LabelError(f"there is only one document in {documents.describe()}. {HOW_TO_WRITE_ROWS}")
        self._check(seen, documents.describe(), supervision)
        unlabelled = seen.documents - self.tally.documents
        self.note = (
            f"{unlabelled:,} of {seen.documents:,} documents have no label and are left out"
            if unlabelled
            else ""
        )

    def chunks(self, most: int | None = None) -> Iterator[LabelledChunk]:
        """Each in turn, or the `most` that are asked for, evenly spaced."""
        count = min(most or len(self._starts), len(self._starts))
        for at in np.linspace(0, len(self._starts) - 1, count).round().astype(int):
            self._waiting.seek(self._starts[at])
            yield pickle.load(self._waiting)

    def close(self) -> None:
        """Free the chunks."""
        self._waiting.close()

    def _add(self, chunk: LabelledChunk, schema: Schema) -> None:
        self.schema.absorb(schema)
        self.tally.add(chunk.labels)
        self.split_keys.add(chunk.labels, chunk.origins)
        self._starts.append(self._waiting.tell())
        pickle.dump(chunk, self._waiting, pickle.HIGHEST_PROTOCOL)
        sampled = self._rng.random(len(chunk.labels)) < self._chance
        self.labels += compress(chunk.labels, sampled)
        self.origins = np.concatenate([self.origins, chunk.origins[sampled]])
        if len(self.labels) > _MOST_SAMPLED:
            self._chance /= 2
            kept = self._rng.random(len(self.labels)) < 0.5
            self.labels = list(compress(self.labels, kept))
            self.origins = self.origins[kept]

    def _check(self, seen: "_Seen", source: str, supervision: Supervision) -> None:
        if not seen.documents:
            raise ReadError(f"there are no documents in {source}")
        on = supervision.labelling.on
        path = on or supervision.labelling.target
        if not seen.found and path and path not in (*map(format_path, seen.paths), FILE, FOLDER):
            raise no_match(path, seen.paths, "the join key" if on else "the target")
        if not self.tally.documents or not seen.found:
            joined = (
                f": no value at '{on}' is a key of the table{self._mismatch}" if on and not seen.found else ""
            )
            raise LabelError(f"no document in {source} has a usable label{joined}")


@dataclass
class _Seen:
    """What one chunk holds."""

    documents: int = 0
    found: int = 0
    """How many have a label of their own, or a marker."""
    paths: list[Path] = field(default_factory=list)
    """What the documents hold, if the labels were not found in them."""
    mismatch: str = ""
    labelled: LabelledChunk | None = None
    schema: Schema = field(default_factory=Schema)


class _Reader:
    """The work on a chunk that any process can do."""

    def __init__(self, supervision: Supervision, drop: Sequence[str], wishes: Wishes) -> None:
        self._wishes = wishes
        self._omissions = Omissions.of(drop, supervision.hidden.values())
        self._labels = LabelSource(supervision.labelling, supervision.labels)
        weights = supervision.sample_weight
        self._weights = weights if isinstance(weights, str | None) else Alongside(weights, "weights")
        self._time = supervision.time
        self._split_path = supervision.group or supervision.time
        self._numbers_only = supervision.task == REGRESSION
        self._has_listed_paths = False

    def __call__(self, chunk: Chunk) -> _Seen:
        found_before = self._labels.found
        labels = self._labels.take(chunk)
        weights = _weights(chunk, self._weights)
        seen = _Seen(len(labels), self._labels.found - found_before)
        if labels and not self._labels.found and not self._has_listed_paths:
            self._has_listed_paths = True
            seen.paths = list(schema_of(counted_column(chunk, column_of(chunk), Omissions())).nodes)
            seen.mismatch = self._labels.mismatch(chunk)
        usable = [label is not None and (not self._numbers_only or may_be_number(label)) for label in labels]
        if not any(usable):
            return seen
        if not all(usable):
            chunk = _filtered(chunk, usable)
            labels = list(compress(labels, usable))
            weights = weights[np.array(usable)]
        plain = column_of(chunk)
        counted = counted_column(chunk, plain, self._omissions)
        column, seen.schema.omissions = self._omissions.applied(counted)
        origins = np.full((len(labels), 3), np.nan)
        origins[:, FINGERPRINT] = seen.schema.add(column, self._wishes)
        origins[:, ROW] = self._labels.rows_of(chunk)
        if self._split_path:
            origins[:, VALUE] = split_values(values_at(chunk, self._split_path), self._time)
        kept = column if counted is plain else plain
        records = chunk.lines if chunk.lines and not chunk.errors else kept.walk()[::-1]
        seen.labelled = LabelledChunk(records, labels, weights, origins)
        return seen

    def finish(self) -> None:
        self._labels.finish()
        if isinstance(self._weights, Alongside):
            self._weights.finish()


def _weights(chunk: Chunk, source: str | Alongside | None) -> np.ndarray:
    if source is None:
        return np.ones(count_of(chunk), np.float32)
    given = values_at(chunk, source) if isinstance(source, str) else source.take(chunk)
    weights = np.array(list(map(to_number, given)), np.float32)
    if len(bad := np.flatnonzero(~((weights >= 0) & np.isfinite(weights)))):
        where = f" at '{source}'" if isinstance(source, str) else ""
        message = f"each document needs a weight of 0 or more{where}, not {given[bad[0]]!r}"
        raise HmilkitError(printable(message)[:200])
    return weights


def _filtered(chunk: Chunk, keep: Sequence[bool]) -> Chunk:
    if chunk.table is not None:
        return Chunk.of_table(chunk.table.take(np.flatnonzero(keep)), chunk.file)
    return Chunk.of_records(list(compress(chunk.documents, keep)), list(compress(chunk.files, keep)), True)
