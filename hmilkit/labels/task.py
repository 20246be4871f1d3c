"""What a model predicts, and how labels and outputs map to each other."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from hmilkit.inputs.coercions import parse_number, to_number, to_text
from hmilkit.labels.source import Label

CLASSIFICATION, MULTILABEL, REGRESSION = TASKS = ("classification", "multilabel", "regression")
RAW = "raw"
"""The outputs of a user's own module, as they are."""


@dataclass
class Task:
    """The kind of task, its classes in order, and the probability from which one of several applies."""

    kind: str
    classes: list[Any] = field(default_factory=list)
    threshold: float = 0.5
    spread: float = 0.0
    """For regression, the interquartile range of the training labels."""

    @property
    def output_name(self) -> str:
        """The name of an exported model's first output."""
        return {REGRESSION: "values", RAW: "output"}.get(self.kind, "probabilities")

    def decode(self, outputs: np.ndarray) -> list[Any]:
        """A prediction for each row of a model's outputs."""
        if self.kind == CLASSIFICATION:
            return list(map(self.classes.__getitem__, outputs.argmax(1).tolist()))
        if self.kind == MULTILABEL:
            return [list(compress(self.classes, row)) for row in (outputs >= self.threshold).tolist()]
        return (outputs[:, 0] if self.kind == REGRESSION else outputs).tolist()

    def encode(self, labels: Sequence[Label]) -> np.ndarray:
        """Class numbers (-1 for another class), a 0/1 matrix, or numbers (NaN where there is none)."""
        if self.kind == REGRESSION:
            return np.array(list(map(to_number, labels)), np.float64)
        if self.kind == CLASSIFICATION:
            return np.fromiter(map(self.class_number, labels), np.int64, len(labels))
        matrix = np.zeros((len(labels), len(self.classes) + 1), bool)
        for row, label in zip(matrix, labels, strict=True):
            row[list(map(self.class_number, label if type(label) is tuple else (label,)))] = True
        return matrix[:, :-1]

    def class_number(self, label: Label) -> int:
        """A label's position in `classes`, or -1. "7" is the class 7, and 7 the class "7"."""
        text = to_text(label[0] if type(label) is tuple and len(label) == 1 else label) or ""
        if text not in self._numbers and (number := parse_number(text)) is not None:
            text = to_text(number) or ""
        return self._numbers.get(
            text, self._numbers.get(text.lower(), -1) if text in ("True", "False") else -1
        )

    @cached_property
    def _numbers(self) -> dict[str | None, int]:
        return {to_text(label): number for number, label in enumerate(self.classes)}

    def to_json(self) -> dict[str, Any]:
        """The task as JSON values; `Task(**stored)` reads them."""
        return asdict(self)
