"""What a trained model and an exported one have in common: from a source to predictions and scores."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import compress
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np

from hmilkit.batch.batch import Batch
from hmilkit.batch.drift import Drift, Findings
from hmilkit.batch.sizes import bounded_batches
from hmilkit.chunks.chunk import Chunk
from hmilkit.distributed.engine import OPTIONS as WORKER_OPTIONS
from hmilkit.distributed.engine import Engine
from hmilkit.errors import HmilkitError, LabelError
from hmilkit.extraction.batcher import Batcher
from hmilkit.extraction.expected import expected_by
from hmilkit.formats.contract import ReadOptions
from hmilkit.labels.metrics import Outcomes
from hmilkit.labels.selection import values_at
from hmilkit.labels.source import Label, Labelling, LabelSource
from hmilkit.labels.table import check_apart
from hmilkit.labels.task import RAW, REGRESSION, Task
from hmilkit.sources.reader import Documents, read_once

T = TypeVar("T")
Run = Callable[[Batch], np.ndarray]
Errors = list[tuple[int, str]]
_errors_of: Callable[[Chunk], Errors] = attrgetter("errors")
"""All that most callers need back of a chunk."""


@dataclass
class Description:
    """What a model file says about its task, its labels and how its documents were read."""

    task: Task
    labelling: Labelling
    reading: ReadOptions

    def to_json(self) -> dict[str, Any]:
        """The description as JSON values."""
        return {
            "task": self.task.to_json(),
            "labelling": asdict(self.labelling),
            "reading": self.reading.to_json(),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Description":
        """The description that `to_json` wrote."""
        return cls(
            Task(**stored["task"]), Labelling(**stored["labelling"]), ReadOptions.from_json(stored["reading"])
        )


class Scorer(ABC):
    """Each method takes any source, and the options of `read`, which default to those used in training.

    `jobs`, `engine` and `address` spread the work over cores or a Ray cluster.
    With `on_error="skip"`, a bad record keeps its place: its prediction is None and its row of numbers NaN.
    """

    def __init__(self, batcher: Batcher, description: Description) -> None:
        self.batcher = batcher
        reading = replace(description.reading, expected=expected_by(batcher.layout))
        self.description = replace(description, reading=reading)
        self.drift = Drift()
        """Counts, by path, what the model could not use."""

    @property
    def task(self) -> str:
        """One of "classification", "multilabel" and "regression", or "raw" for a user's own module."""
        return self.description.task.kind

    @property
    def classes(self) -> list[Any]:
        """The labels, in the order of the columns of `predict_proba`."""
        return self.description.task.classes

    @abstractmethod
    def run(self, batch: Batch) -> np.ndarray:
        """The probabilities or values for a batch, a row for each document."""

    def read(self, source: Any, **reading: Any) -> Documents:
        """A source, for one pass, with the reading options that the model remembers."""
        return read_once(source, remembered=self.description.reading, **reading)

    def stream(
        self, source: Any, run: Run | None = None, **reading: Any
    ) -> Iterator[tuple[Chunk, np.ndarray]]:
        """Each chunk of records, with the outputs for its good ones. Memory does not grow with the source."""
        return self.scored(source, run or self.run, _itself, reading)

    def scored(
        self, source: Any, run: Run, pick: Callable[[Chunk], T], options: dict[str, Any]
    ) -> Iterator[tuple[T, np.ndarray]]:
        """For each chunk, what `pick` takes from it and what `run` makes of it. Both run in the workers."""
        engine = Engine.take(options)
        work = partial(_score, self.batcher, run, pick)
        for picked, outputs, findings in engine.map_chunks(work, self.read(source, **options)):
            self.drift.add(len(outputs), findings)
            yield picked, outputs

    def predict(self, source: Any, **reading: Any) -> list[Any]:
        """A label, a list of labels or a number for each document, in order."""
        predictions: list[Any] = []
        for errors, outputs in self.scored(source, self.run, _errors_of, reading):
            own = self.description.task.decode(outputs)
            for position, _ in errors:
                own.insert(position, None)
            predictions += own
        return predictions

    def predict_proba(self, source: Any, **reading: Any) -> np.ndarray:
        """`[documents, classes]` probabilities."""
        if self.task == REGRESSION:
            raise HmilkitError("a regression model has no probabilities: use predict")
        return self._collect(self.run, source, reading)

    def evaluate(self, source: Any, **options: Any) -> dict[str, Any]:
        """The task's metrics on the documents that have a label.

        Labels are found as in training, unless `target`, `labels` or `on` says otherwise.
        """
        return self.outcomes(source, **options).metrics()

    def outcomes(
        self,
        source: Any,
        *,
        target: str | None = None,
        labels: Any = None,
        on: str | None = None,
        **reading: Any,
    ) -> Outcomes:
        """The labels and outputs that `evaluate` scores."""
        if self.task == RAW:
            raise HmilkitError(
                "this model was exported without classes, so there is nothing to score against"
            )
        labelling = self.description.labelling
        if labels is None and target is not None:
            labelling = replace(labelling, target=target, on=None)
        elif labels is not None:
            column = target or (labelling.target if labelling.on else None)
            labelling = replace(labelling, target=column, on=on or labelling.on)
            labelling = labelling if on else labelling.for_labels(labels)
        label_source = LabelSource(labelling, labels)
        path = labelling.on or (labelling.target if labels is None else None)
        truth: list[Label] = []
        outputs = []
        total = 0
        workers = {name: reading.pop(name) for name in WORKER_OPTIONS if name in reading}
        documents = self.read(source, **reading).with_fields(labelling.on or labelling.target)
        check_apart(labels, documents)
        for chunk, own in self.stream(documents, **workers):
            own_labels = label_source.take(self._respelled(chunk, path))
            scored = list(map(self.description.task.is_label, own_labels))
            outputs.append(own[np.array(scored, bool)])
            truth += compress(own_labels, scored)
            total += len(own_labels)
        label_source.finish()
        if self.task == REGRESSION:
            truth = list(map(self.description.task.number, truth))
        if not total:
            raise LabelError("there are no documents to evaluate")
        if not truth:
            where = f" at '{labelling.target}'" if labels is None else ""
            raise LabelError(f"none of the {total:,} documents has a label{where}")
        return Outcomes(self.description.task, truth, np.concatenate(outputs), total - len(truth))

    def _respelled(self, chunk: Chunk, path: str | None) -> Chunk:
        """The chunk with the model's spelling of keys in the documents that have nothing at `path`."""
        if path is None or None not in (found := values_at(chunk, path)):
            return chunk
        documents = [
            self.batcher.reshaper.placed([document])[0] if value is None else document
            for document, value in zip(chunk.documents, found, strict=True)
        ]
        return Chunk.of_records(documents, chunk.files, True)

    def _collect(self, run: Run, source: Any, reading: dict[str, Any]) -> np.ndarray:
        parts = [_with_gaps(own, errors) for errors, own in self.scored(source, run, _errors_of, reading)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts or [run(self.batcher(()))])


def _score(batcher: Batcher, run: Run, pick: Callable[[Chunk], T], chunk: Chunk) -> tuple[T, Any, Findings]:
    batch = batcher((chunk,))
    parts = list(map(run, bounded_batches(batch)))
    return pick(chunk), parts[0] if len(parts) == 1 else np.concatenate(parts), batch.findings


def _itself(chunk: Chunk) -> Chunk:
    return chunk


def _with_gaps(outputs: np.ndarray, errors: Errors) -> np.ndarray:
    """`outputs` with a row of NaN in the place of each skipped record."""
    if not errors:
        return outputs
    return np.insert(outputs, [position - at for at, (position, _) in enumerate(errors)], np.nan, axis=0)
