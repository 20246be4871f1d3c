"""The part of a document that keeps its prediction."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from hmilkit.batch.sizes import bounded_batches
from hmilkit.chunks.chunk import Chunk
from hmilkit.display import printable
from hmilkit.errors import HmilkitError
from hmilkit.explain.goal import GOALS
from hmilkit.explain.parts import Part, parts_of
from hmilkit.explain.pruning import prune
from hmilkit.inputs.coercions import to_text
from hmilkit.runtime.scorer import Scorer
from hmilkit.tree.documents import Document
from hmilkit.tree.paths import format_path

TOLERANCE = 0.1
_LEAVES_IN_A_BATCH = 30_000
_LONGEST_SHOWN = 70


class KeptValue(NamedTuple):
    """A leaf of the explanation."""

    path: str
    """Its place in the original document, such as `services[3].port`."""
    value: Document
    score: float
    """How much the probability, or the value, falls when the explanation loses this leaf."""


class Levels(NamedTuple):
    """One probability, or the predicted value, for three documents."""

    whole: float
    kept: float
    empty: float


@dataclass
class Explanation:
    """A small part of a document that gets the same prediction, about as confidently. It prints as text."""

    prediction: Any
    document: Document
    """The part, which the model takes like any other document."""
    paths: list[KeptValue]
    """Its leaves, the strongest first."""
    outputs: dict[str, Levels]
    """By predicted label, or for regression under "value"."""
    leaves: int
    """How many leaves of the whole document the model reads."""
    minimal: bool
    """No single leaf can go. If false, the search ran out of its budget, and leaves share a group's score."""

    def to_json(self) -> dict[str, Any]:
        """The fields, with objects for the tuples. Times and bytes in the document stay as they are."""
        outputs = {name: levels._asdict() for name, levels in self.outputs.items()}
        return vars(self) | {"paths": [kept._asdict() for kept in self.paths], "outputs": outputs}

    def __str__(self) -> str:
        lines = [
            f"{name}: {own.whole:.4g} for the whole, {own.kept:.4g} for this part, {own.empty:.4g} if empty"
            for name, own in self.outputs.items()
        ] or ["no label applies"]
        if self.paths:
            lines.append(f"{len(self.paths):,} of {self.leaves:,} leaves keep the prediction")
            lines[-1] += "" if self.minimal else "; fewer may do"
        else:
            lines.append("no leaf is needed: an empty document gets the same prediction")
        lines += [f"  {kept.score:>+9.3g}  {kept.path} = {_brief(kept.value)}" for kept in self.paths]
        return "\n".join(map(printable, lines))

    __repr__ = __str__


def explain(model: Scorer, document: Any, *, tolerance: float = TOLERANCE, **reading: Any) -> Explanation:
    """Explain one document, or a source that holds one.

    Args:
        model: A `Model` or a `Predictor`.
        document: A dict, raw bytes, a file, or any other source.
        tolerance: How far the part's output may be from the whole's, as a share of an empty document's gap.
        **reading: The options of `read`.
    """
    documents = list(islice(model.read(document, **reading), 2))
    if len(documents) != 1:
        raise HmilkitError(
            "explain takes one document: for several use explanations, and write a list as [document]"
            if documents
            else "there is no document to explain"
        )
    return explained(model, documents[0], tolerance)


def explanations(
    model: Scorer, source: Any, *, tolerance: float = TOLERANCE, **reading: Any
) -> Iterator[Explanation | None]:
    """`explain` for each document in turn. A skipped record gives None."""
    for chunk in model.read(source, **reading).chunks():
        documents, skipped = iter(chunk.documents), dict(chunk.errors)
        for position in range(len(chunk.documents) + len(skipped)):
            yield None if position in skipped else explained(model, next(documents), tolerance)


def explained(model: Scorer, document: Document, tolerance: float) -> Explanation:
    """The explanation of a document that has been read."""
    task = model.description.task
    if task.kind not in GOALS:
        raise HmilkitError("this model was exported without classes, so it has no prediction to explain")
    if not 0 <= tolerance < 1:
        raise HmilkitError(f"the tolerance must be at least 0 and below 1, not {tolerance}")
    batch = model.batcher([Chunk.of_records([document], None, True)])
    model.drift.add(1, batch.findings)
    whole, empty = model.run(batch)[0].astype(np.float64), _predict(model, [None])[0]
    goal = GOALS[task.kind](task, whole, empty, tolerance)
    (reshaped,) = model.batcher.reshaper.placed([document], lifts=False)
    part = parts_of(reshaped, model.batcher.layout)
    kept: Document = {} if isinstance(document, dict) else [] if isinstance(document, list) else None
    paths, outputs, minimal = [], empty, True
    if pruned := part and prune(part, goal, partial(_predict, model)):
        left, outputs, scores, minimal = pruned
        scored = zip(left.leaves(), scores.tolist(), strict=True)
        kept, paths = left.value, [KeptValue(format_path(leaf.path), leaf.value, own) for leaf, own in scored]
    names = [to_text(label) or "" for label in task.classes] or ["value"]
    levels = {
        names[at]: Levels(*(float(own[at]) for own in (whole, outputs, empty))) for at in goal.columns()
    }
    paths.sort(key=lambda each: -abs(each.score))
    return Explanation(task.decode(whole[None])[0], kept, paths, levels, part.size if part else 0, minimal)


def _predict(model: Scorer, parts: Iterable[Part | None]) -> np.ndarray:
    batches = (model.batcher([Chunk.of_records(documents, None, True)]) for documents in _packed(parts))
    return np.concatenate(
        [model.run(own) for batch in batches for own in bounded_batches(batch)], dtype=np.float64
    )


def _packed(parts: Iterable[Part | None]) -> Iterator[list[Document]]:
    documents, leaves = list[Document](), 0
    for part in parts:
        if leaves > _LEAVES_IN_A_BATCH:
            yield documents
            documents, leaves = [], 0
        documents.append(part.value if part else None)
        leaves += part.size if part else 0
    yield documents


def _brief(value: Document) -> str:
    text = json.dumps(value, ensure_ascii=False, default=lambda other: to_text(other) or str(other))
    return text if len(text) <= _LONGEST_SHOWN else f"{text[: _LONGEST_SHOWN - 1]}…"
