"""The one pass over a source, which makes a corpus."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np

from hmilkit.chunks.chunk import Chunk
from hmilkit.display import printable
from hmilkit.distributed.engine import HERE, Engine
from hmilkit.errors import HmilkitError, LabelError, ReadError
from hmilkit.inputs.coercions import to_number
from hmilkit.labels.amounts import may_be_number
from hmilkit.labels.selection import values_at
from hmilkit.labels.source import HOW_TO_WRITE_ROWS, Alongside, Label, Labelling, LabelSource, count_of
from hmilkit.labels.table import is_label_table
from hmilkit.schema.infer import column_of, schema_of
from hmilkit.schema.omissions import Omissions
from hmilkit.schema.schema import Schema
from hmilkit.sources.reader import Documents
from hmilkit.training.corpus import Corpus
from hmilkit.training.packing import RecordWriter
from hmilkit.training.shards import Shard
from hmilkit.training.split_keys import FINGERPRINT, ROW, VALUE, split_values
from hmilkit.tree.columns import Column
from hmilkit.tree.paths import FILE, Path, format_path, no_match


@dataclass(frozen=True)
class Recipe:
    """Everything beside the source that decides what a corpus holds."""

    labelling: Labelling
    labels: Any = None
    sample_weight: str | Iterable[float] | None = None
    group: str | None = None
    time: str | None = None
    numbers_only: bool = False
    """A label that is not a number counts as none."""
    drop: tuple[str, ...] = ()

    @property
    def hidden(self) -> dict[str, str]:
        """The paths that are no features, by their role."""
        on = self.labelling.on
        roles = {"the join key": on} if on else {"the target": self.labelling.target}
        paths = roles | {"the group": self.group, "the weight": self.sample_weight}
        return {role: path for role, path in paths.items() if isinstance(path, str)}

    @property
    def labels_by_position(self) -> bool:
        """Whether `labels` is a sequence, and not a table to join."""
        return self.labels is not None and not is_label_table(self.labels, self.labelling.on)

    @property
    def has_sequence(self) -> bool:
        """Whether labels or weights are matched to the documents by position."""
        return self.labels_by_position or not isinstance(self.sample_weight, str | None)


def gather(
    documents: Documents,
    recipe: Recipe,
    engine: Engine,
    memory: float,
    writer: RecordWriter,
    report: Callable[[int], None],
) -> Corpus:
    """Read a source once. When the shards pass `memory` bytes, they all go to `writer`."""
    corpus = Corpus()
    reader = _Reader(recipe)
    found, total, paths = 0, 0, list[Path]()
    for part in (HERE if recipe.has_sequence else engine).map_chunks(reader, documents):
        found, paths = found + part.found, paths or part.paths
        corpus.unlabelled += part.unlabelled
        if not part.labels:
            continue
        shard = Shard(part.columns[-1], part.labels, part.weights, part.origins)
        corpus.add(shard, part.schema)
        total += corpus.sizes[-1]
        while total > memory and corpus.held:
            writer.write(corpus.held.pop(0).record())
        report(corpus.tally.documents)
    reader.finish()
    _check_found(corpus, documents, recipe.labelling, found, paths)
    corpus.file, corpus.reading = writer.path, replace(documents.options, on_error="fail")
    return corpus


@dataclass
class _Part:
    """What one chunk gives."""

    labels: list[Label]
    weights: np.ndarray
    origins: np.ndarray
    found: int
    unlabelled: int
    paths: list[Path] = field(default_factory=list)
    """What the documents hold, if the labels were not found in them."""
    columns: list[Column] = field(default_factory=list)
    """Children first, so that pickle takes any depth."""
    schema: Schema = field(default_factory=Schema)


class _Reader:
    """The work on a chunk that any process can do."""

    def __init__(self, recipe: Recipe) -> None:
        self.omissions = Omissions.of(recipe.drop, recipe.hidden.values())
        self.labels, weights = LabelSource(recipe.labelling, recipe.labels), recipe.sample_weight
        self.weights = weights if isinstance(weights, str | None) else Alongside(weights, "weights")
        self.key_path, self.numbers_only, self.looked = (
            recipe.group or recipe.time,
            recipe.numbers_only,
            False,
        )

        self.time = recipe.time

    def __call__(self, chunk: Chunk) -> _Part:
        before = self.labels.found
        labels, weights = self.labels.take(chunk), _weights(chunk, self.weights)
        if self.numbers_only:
            labels = [label if may_be_number(label) else None for label in labels]
        keys = values_at(chunk, self.key_path) if self.key_path else None
        origins = np.full((len(labels), 3), np.nan)
        origins[:, ROW] = self.labels.rows_of(chunk)
        labelled = [label is not None for label in labels]
        part = _Part(labels, weights, origins, self.labels.found - before, labelled.count(False))
        if labels and not self.labels.found and not self.looked:
            self.looked, part.paths = True, list(schema_of(column_of(chunk)).nodes)
        if part.unlabelled:
            chunk, part.weights = _filtered(chunk, labelled), weights[np.array(labelled)]
            part.labels = list(compress(labels, labelled))
            part.origins = origins[np.array(labelled)]
        if keys:
            part.origins[:, VALUE] = split_values(list(compress(keys, labelled)), self.time)
        if part.labels:
            column, part.schema.omissions = self.omissions.applied(column_of(chunk))
            part.columns = column.walk()[::-1]
            part.origins[:, FINGERPRINT] = part.schema.add(column)
        return part

    def finish(self) -> None:
        self.labels.finish()
        if isinstance(self.weights, Alongside):
            self.weights.finish()


def _weights(chunk: Chunk, source: str | Alongside | None) -> np.ndarray:
    if source is None:
        return np.ones(count_of(chunk), np.float32)
    given = values_at(chunk, source) if isinstance(source, str) else source.take(chunk)
    weights = np.array(list(map(to_number, given)), np.float32)
    if len(bad := np.flatnonzero(~((weights >= 0) & np.isfinite(weights)))):
        where = f" at '{source}'" if isinstance(source, str) else ""
        raise HmilkitError(
            printable(f"each document needs a weight of 0 or more{where}, not {given[bad[0]]!r}")[:200]
        )
    return weights


def _filtered(chunk: Chunk, keep: Sequence[bool]) -> Chunk:
    if chunk.table is not None:
        return Chunk.of_table(chunk.table.take(np.flatnonzero(keep)), chunk.file)
    return Chunk.of_records(list(compress(chunk.documents, keep)), list(compress(chunk.files, keep)), True)


def _check_found(
    corpus: Corpus, documents: Documents, labelling: Labelling, found: int, paths: list[Path]
) -> None:
    if not corpus.sizes and not corpus.unlabelled:
        raise ReadError(f"there are no documents in {documents.describe()}")
    if corpus.tally.documents + corpus.unlabelled == 1:
        raise LabelError(f"there is only one document in {documents.describe()}. {HOW_TO_WRITE_ROWS}")
    path = labelling.on or labelling.target
    if not found and path and path not in (*map(format_path, paths), FILE):
        raise no_match(path, paths, "the join key" if labelling.on else "the target")
    if not corpus.sizes or not found:
        joined = f": no value at '{labelling.on}' is a key of the table" if labelling.on and not found else ""
        raise LabelError(f"no document in {documents.describe()} has a usable label{joined}")
