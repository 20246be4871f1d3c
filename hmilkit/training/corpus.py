"""The one pass over a source: labelled documents as columns, with their schema."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np

from hmilkit.display import printable
from hmilkit.errors import HmilkitError, LabelError, ReadError
from hmilkit.formats.chunk import Chunk
from hmilkit.formats.reader import Documents
from hmilkit.inputs.coercions import to_number
from hmilkit.labels.detection import LabelTally
from hmilkit.labels.selection import values_at
from hmilkit.labels.source import Alongside, Label, LabelSource, count_of
from hmilkit.schema.infer import column_of
from hmilkit.schema.schema import Schema
from hmilkit.training.splitting import Splitter
from hmilkit.tree.columns import Column
from hmilkit.tree.paths import no_match

log = logging.getLogger("hmilkit")


@dataclass
class Shard:
    """A run of labelled documents."""

    column: Column
    labels: list[Label]
    weights: np.ndarray
    keys: np.ndarray
    """Each document's key for the validation split."""


@dataclass
class Corpus:
    """All labelled documents of a source."""

    shards: list[Shard] = field(default_factory=list)
    schema: Schema = field(default_factory=Schema)
    tally: LabelTally = field(default_factory=LabelTally)
    unlabelled: int = 0


def gather(
    documents: Documents,
    labels: LabelSource,
    splitter: Splitter,
    sample_weight: str | Iterable[float] | None = None,
    numbers_only: bool = False,
) -> Corpus:
    """Read a source once. With `numbers_only`, a label that is not a number counts as none."""
    corpus, first = Corpus(), None
    weights = sample_weight if isinstance(sample_weight, str | None) else Alongside(sample_weight, "weights")
    for chunk in documents.chunks():
        own_labels, own_weights = labels.take(chunk), _weights(chunk, weights)
        first = first or (chunk if own_labels else None)
        if numbers_only:
            own_labels = [label if type(label) is tuple else to_number(label) for label in own_labels]
        keys, labelled = splitter.raw_keys(chunk), [label is not None for label in own_labels]
        if not all(labelled):
            corpus.unlabelled += labelled.count(False)
            chunk, own_weights = _filtered(chunk, labelled), own_weights[np.array(labelled)]
            own_labels, keys = list(compress(own_labels, labelled)), keys and list(compress(keys, labelled))
        if own_labels:
            shard = Shard(column_of(chunk), own_labels, own_weights, splitter.keys(own_labels, keys))
            corpus.schema.add(shard.column)
            corpus.tally.add(own_labels)
            corpus.shards.append(shard)
    labels.finish()
    if isinstance(weights, Alongside):
        weights.finish()
    _check_found(corpus, documents, labels, first)
    return corpus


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


def _check_found(corpus: Corpus, documents: Documents, labels: LabelSource, first: Any) -> None:
    if first is None:
        raise ReadError(f"there are no documents in {documents.describe()}")
    labelling = labels.labelling
    if not labels.found and (path := labelling.on or labelling.target):
        schema = Schema()
        schema.add(column_of(first))
        if path not in (*schema.paths, "$file"):
            raise no_match(path, list(schema.nodes), "the join key" if labelling.on else "the target")
    if not corpus.shards or not labels.found:
        joined = (
            f": no value at '{labelling.on}' is a key of the table"
            if labelling.on and not labels.found
            else ""
        )
        raise LabelError(f"no document in {documents.describe()} has a usable label{joined}")
    if corpus.unlabelled:
        log.warning(
            "%s of %s documents have no label and are left out",
            f"{corpus.unlabelled:,}",
            f"{corpus.unlabelled + corpus.tally.documents:,}",
        )
