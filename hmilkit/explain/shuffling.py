"""How much a model's predictions on a data set depend on each path."""

from collections.abc import Iterable
from dataclasses import dataclass
from operator import ne
from random import Random
from typing import Any, NamedTuple

import numpy as np

from hmilkit.batch.batch import Batch
from hmilkit.batch.layout import Node
from hmilkit.batch.sizes import bounded_batches
from hmilkit.chunks.chunk import Chunk
from hmilkit.display import printable
from hmilkit.errors import HmilkitError
from hmilkit.explain.edits import shuffled
from hmilkit.labels.task import CLASSIFICATION
from hmilkit.runtime.scorer import Scorer
from hmilkit.tree.documents import Document

SAMPLE = 256
_NEGLIGIBLE = 0.02
"""The paths below one that has less than this share of the greatest importance are not measured."""
_BAR = 20


class PathImportance(NamedTuple):
    """What happens when the content at a path is shuffled between documents, or between items."""

    path: str
    importance: float
    """The mean probability that moves between classes, summed change over labels, or change in the value."""
    changed: float | None
    """The share of documents whose class or labels change."""


@dataclass
class Importance:
    """Paths by importance, the greatest first. It prints as a table."""

    documents: int
    """How many were sampled."""
    paths: list[PathImportance]

    def to_json(self) -> dict[str, Any]:
        """The fields as JSON values."""
        return {"documents": self.documents, "paths": [each._asdict() for each in self.paths]}

    def __str__(self) -> str:
        greatest = max((each.importance for each in self.paths), default=0)
        shown = [each for each in self.paths if each.importance > _NEGLIGIBLE * greatest]
        lines = [f"{'importance':>10}  {'':{_BAR}}  changed  path"]
        for path, own, changed in shown:
            bar, share = "#" * round(_BAR * own / greatest), "" if changed is None else f"{changed:.1%}"
            lines.append(f"{own:>10.3g}  {bar:{_BAR}}  {share:>7}  {printable(path)}")
        return "\n".join([*lines, f"Measured on {self.documents:,} documents. Other paths hardly matter."])

    __repr__ = __str__


def importance(model: Scorer, source: Any, *, sample: int = SAMPLE, **reading: Any) -> Importance:
    """Shuffle each path in turn, in a seeded `sample` of the documents, and see the predictions move."""
    documents = _sampled(model.read(source, **reading), sample)
    if len(documents) < 2:
        raise HmilkitError("importance needs at least two documents, to exchange their values")
    task, batch = model.description.task, model.batcher([Chunk.of_records(documents, None, True)])
    model.drift.add(len(batch), batch.findings)
    outputs, rng, found = _run(model, batch), np.random.default_rng(0), []
    predictions = task.decode(outputs)

    def measure(node: Node) -> float:
        if (edited := shuffled(batch, node, rng)) is None:
            return 0
        own = _run(model, edited)
        moved = float(np.abs(own - outputs).sum(1).mean()) / (2 if task.kind == CLASSIFICATION else 1)
        changed = sum(map(ne, task.decode(own), predictions)) / len(own) if task.classes else None
        found.append(PathImportance(node.name, moved, changed))
        return moved

    root = batch.layout.nodes[0]
    nodes, greatest = _below(root) if root.fields else [root], 0.0
    while nodes:
        measured = {node: measure(node) for node in nodes}
        greatest = max(greatest, *measured.values())
        nodes = [child for node in nodes if measured[node] > _NEGLIGIBLE * greatest for child in _below(node)]
    return Importance(len(documents), sorted(found, key=lambda each: -each.importance))


def _run(model: Scorer, batch: Batch) -> np.ndarray:
    return np.concatenate([model.run(each) for each in bounded_batches(batch)])


def _below(node: Node) -> list[Node]:
    """A list's items are not measured apart from the list."""
    return (
        _below(node.items) if node.items else [*node.fields.values(), *filter(None, (node.keys, node.values))]
    )


def _sampled(documents: Iterable[Document], size: int) -> list[Document]:
    kept: list[Document] = []
    rng = Random(0)
    for seen, document in enumerate(documents):
        if seen < size:
            kept.append(document)
        elif (place := rng.randrange(seen + 1)) < size:
            kept[place] = document
    return kept
