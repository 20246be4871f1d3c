"""Tells the task from the labels."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from hmilkit.display import printable
from hmilkit.errors import LabelError
from hmilkit.inputs.coercions import looks_numeric, to_number, to_text
from hmilkit.labels.source import Label
from hmilkit.labels.task import CLASSIFICATION, MULTILABEL, REGRESSION, TASKS, Task

FEW_INTEGERS = 20
MOST_CLASSES = 10_000
_MOST_COUNTED = 100_000


class LabelTally:
    """Counts labels in bounded memory."""

    def __init__(self) -> None:
        self.documents = 0
        self.lists = 0
        self.lengths: set[int] = set()
        self._counts: Counter[tuple[bool, Any]] = Counter()

    def add(self, labels: Sequence[Label]) -> None:
        """Count the labels of more documents."""
        self.documents += len(labels)
        if lists := [label for label in labels if type(label) is tuple]:
            self.lists += len(lists)
            self.lengths.update(map(len, lists))
            labels = [*(label for label in labels if type(label) is not tuple), *chain.from_iterable(lists)]
        if len(self._counts) < _MOST_COUNTED:
            self._counts.update((type(label) is bool, label) for label in labels)  # True is not 1

    def task(self, kind: str | None, name: str) -> Task:
        """The task of `kind`, or the one that the labels make. `name` is for messages."""
        if kind not in (*TASKS, None):
            raise LabelError(f"the task must be one of {', '.join(TASKS)}, not '{printable(str(kind))}'")
        labels = [label for _, label in self._counts]
        kind = kind or self._detect(labels, name)
        if kind != MULTILABEL and self.lists and (kind == REGRESSION or max(self.lengths) > 1):
            raise LabelError(
                f"{name} holds lists, which make the task {MULTILABEL}; for one item, add [0] to the path"
            )
        if len(self.lengths) == 1 and min(self.lengths) > 1 and set(labels) <= {0, 1}:
            raise LabelError(
                f"{name} holds rows of 0 and 1: give each document its label, or the list of its labels"
            )
        if kind == REGRESSION:
            numbers = set(map(to_number, labels)) - {None}
            if len(numbers) < 2:
                raise LabelError(
                    f"{name} has {'only one value' if numbers else 'no numbers'}: nothing to learn"
                )
            return Task(kind, spread=self._spread())
        by_text = {
            to_text(label): label for label in sorted(labels, key=lambda label: not isinstance(label, str))
        }
        classes = sorted(by_text.values(), key=lambda label: (isinstance(label, str), label))
        sometimes_absent = kind == MULTILABEL and self._counts.total() < self.documents
        if len(classes) < (1 if sometimes_absent else 2):
            only = f"only one class ({printable(repr(classes[0]))})" if classes else "no class"
            raise LabelError(f"{name} has {only}: nothing to learn")
        if len(classes) > MOST_CLASSES:
            raise LabelError(
                f"{name} has more than the limit of {MOST_CLASSES:,} classes; is it an identifier?"
            )
        return Task(kind, classes)

    def _spread(self) -> float:
        counted = np.array([(to_number(label), n) for (_, label), n in self._counts.items()], np.float64)
        numbers, counts = counted[np.isfinite(counted[:, 0])].T
        low, high = np.quantile(numbers, [0.25, 0.75], weights=counts, method="inverted_cdf")
        return float(f"{high - low:.2g}")

    def _detect(self, labels: list[Any], name: str) -> str:
        numbers = {to_number(label) for label in labels if looks_numeric(label)} - {None}
        fractions = any(number is not None and not number.is_integer() for number in numbers)
        if self.lists:
            if fractions:
                raise LabelError(
                    f"{name} holds lists of fractions: pick one with [0], or say --task {MULTILABEL}"
                )
            return MULTILABEL
        others = [label for label in labels if not looks_numeric(label)]
        if not others:
            return REGRESSION if fractions or len(numbers) > FEW_INTEGERS else CLASSIFICATION
        numeric = sum(count for (_, label), count in self._counts.items() if looks_numeric(label))
        if len(numbers) > 1 and numeric >= 0.3 * self._counts.total():
            raise LabelError(
                f"{name} is partly numbers and partly not (such as {printable(repr(others[0]))[:40]}): "
                f"say --task {REGRESSION}, where those count as no label, or --task {CLASSIFICATION}"
            )
        return CLASSIFICATION
