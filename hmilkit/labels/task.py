"""What a model predicts, and how labels and outputs map to each other."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from hmilkit.inputs.amounts import amount_of, is_currency
from hmilkit.inputs.coercions import looks_numeric, parse_number, to_number, to_text
from hmilkit.labels.source import Label
from hmilkit.labels.spellings import is_boolean, is_placeholder, loose_key, strict_key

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
    decimal_mark: str = "."
    unit: str = ""
    """How the training labels of a regression wrote their numbers."""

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
            return np.array(list(map(self.number, labels)), np.float64)
        if self.kind == CLASSIFICATION:
            return np.fromiter(map(self.class_number, labels), np.int64, len(labels))
        matrix = np.zeros((len(labels), len(self.classes) + 1), bool)
        for row, label in zip(matrix, labels, strict=True):
            row[list(map(self.class_number, label if type(label) is tuple else (label,)))] = True
        return matrix[:, :-1]

    def number(self, label: Label) -> float | None:
        """A label of a regression as a number, or None."""
        label = _single(label)
        if type(label) is not str:
            return to_number(label)
        if self.decimal_mark == "." and not self.unit and (plain := to_number(label)) is not None:
            return plain
        amount = amount_of(label)
        if amount is None:
            return to_number(label)
        money = is_currency(amount.unit) and not self.unit
        if amount.unit not in (self.unit, "") and not money:
            return None
        # A spelling that the training labels' mark cannot give has only one reading.
        return to_number(amount.under(self.decimal_mark))

    def class_number(self, label: Label) -> int:
        """A label's position in `classes`, or -1. "7" is the class 7, and "Tea " the class "tea"."""
        text = to_text(_single(label)) or ""
        exact, strict, loose = self._numbers
        if text in exact:
            return exact[text]
        if (key := strict_key(text)) in strict:
            return strict[key]
        if (number := parse_number(text)) is not None:
            text = to_text(number) or ""
        return exact.get(text, loose.get(loose_key(text), -1))

    def can_learn(self, label: Label) -> bool:
        """Whether a label has a place among the model's outputs."""
        if self.kind == REGRESSION:
            return self.number(label) is not None
        return label is not None if self.kind == MULTILABEL else self.class_number(label) >= 0

    def is_label(self, label: Label) -> bool:
        """Whether a document with this label is scored. One with an unknown class is, as a miss."""
        if self.kind != CLASSIFICATION:
            return self.can_learn(label)
        if label is None or label == ():
            return False
        return self.can_learn(label) or not (self._is_typed and is_placeholder(_single(label)))

    @cached_property
    def _is_typed(self) -> bool:
        return all(is_boolean(own) or looks_numeric(own) or amount_of(own) for own in self.classes)

    @cached_property
    def _numbers(self) -> list[dict[str | None, int]]:
        """The classes by ever looser keys. A key that several of them share is left out."""
        tables = []
        for key_of in (to_text, strict_key, loose_key):
            keys = list(map(key_of, self.classes))
            counts = Counter(keys)
            tables.append({key: number for number, key in enumerate(keys) if counts[key] == 1})
        return tables

    def to_json(self) -> dict[str, Any]:
        """The task as JSON values; `Task(**stored)` reads them."""
        return asdict(self)


def _single(label: Label) -> Label:
    return label[0] if type(label) is tuple and len(label) == 1 else label
