"""Tells the task from the labels, and asks where they do not tell."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from hmilkit.batch.batch import Batch
from hmilkit.display import printable
from hmilkit.errors import LabelError
from hmilkit.inputs.amounts import is_currency
from hmilkit.inputs.coercions import to_number
from hmilkit.labels.amounts import decimal_mark, unit_of
from hmilkit.labels.classes import Counted, classes_of
from hmilkit.labels.source import HOW_TO_WRITE_ROWS, Label
from hmilkit.labels.spellings import is_boolean, is_placeholder
from hmilkit.labels.task import CLASSIFICATION, MULTILABEL, REGRESSION, TASKS, Task

Sampler = Callable[[Task], tuple[Batch, np.ndarray]]
"""Gives some documents and, for a regression task, numbers in the order of their labels or NaN."""

FEW_INTEGERS = 20
MOST_CLASSES = 10_000
_MOST_COUNTED = 100_000
_FEWEST_REPEATS = 3
"""Integers that occur less often on average are no class ids."""
_MOST_UNITS = 3
_STRAY_SHARE = 0.05
"""Up to this share of empty lists among single labels are missing labels."""
_NUMERIC_SHARE = 0.3
"""From this share of numbers among text, the task is in doubt."""
log = logging.getLogger("hmilkit")


class LabelTally:
    """Counts labels in bounded memory."""

    def __init__(self) -> None:
        self.documents = 0
        self._lengths: Counter[int] = Counter()
        self._counts: Counter[tuple[bool, Any]] = Counter()

    def add(self, labels: Sequence[Label]) -> None:
        """Count the labels of more documents."""
        self.documents += len(labels)
        if lists := [label for label in labels if type(label) is tuple]:
            self._lengths.update(map(len, lists))
            labels = [*(label for label in labels if type(label) is not tuple), *chain.from_iterable(lists)]
        if len(self._counts) < _MOST_COUNTED:
            self._counts.update((type(label) is bool, label) for label in labels)  # True is not 1

    def task(self, kind: str | None, name: str, sample: Sampler | None = None) -> Task:
        """The task of `kind`, or the one that the labels make. `name` is for messages.

        `sample` is called only for many integers, which may be class ids or quantities.
        """
        if kind not in (*TASKS, None):
            raise LabelError(f"the task must be one of {', '.join(TASKS)}, not '{printable(str(kind))}'")
        if self.documents == 1:
            raise LabelError(
                f"only one document has a label, so there is nothing to learn. {HOW_TO_WRITE_ROWS}"
            )
        counted = [(label, count) for (_, label), count in self._counts.items()]
        self._check_lists(counted, kind, name)
        chosen = kind or self._kind_of_lists(counted, name)
        if chosen is None:
            counted = _without_placeholders(counted)
            chosen = _kind_of_values(counted, name, sample)
        if chosen == REGRESSION:
            task = _regression(counted, name)
        else:
            task = Task(chosen, classes_of(counted, name, chosen, keep_case=kind is not None))
            self._check_classes(task, counted, name, guessed=kind is None)
        if chosen != MULTILABEL:
            self._note_unusable(task)
        return task

    def _check_lists(self, counted: Counted, kind: str | None, name: str) -> None:
        longest = max(self._lengths, default=0)
        if longest > 1 and kind not in (MULTILABEL, None):
            raise LabelError(
                f"{name} holds lists, which make the task {MULTILABEL}; for one item, add [0] to the path"
            )
        if longest > 1 and len(self._lengths) == 1 and {label for label, _ in counted} <= {0, 1}:
            raise LabelError(
                f"{name} holds rows of 0 and 1: give each document its label, or the list of its labels"
            )

    def _kind_of_lists(self, counted: Counted, name: str) -> str | None:
        """Multi-label, or None where lists are absent or mere strays among single labels."""
        if not self._lengths:
            return None
        singles = self.documents - self._lengths.total()
        empty = self._lengths[0]
        fractions = any(unit_of(label) == "" and (to_number(label) or 0) % 1 for label, _ in counted)
        if max(self._lengths) <= 1 and singles > self._lengths[1]:
            if empty > max(1, _STRAY_SHARE * self.documents) and not fractions:
                raise LabelError(
                    f"{name} has single labels and {empty:,} empty lists: say --task {MULTILABEL}, where [] "
                    f"is a label, or --task {CLASSIFICATION} or {REGRESSION}, where it counts as no label"
                )
            return None
        if fractions:
            raise LabelError(
                f"{name} holds lists of fractions: pick one with [0], or say --task {MULTILABEL}"
            )
        return MULTILABEL

    def _check_classes(self, task: Task, counted: Counted, name: str, guessed: bool) -> None:
        classes = task.classes
        sometimes_absent = task.kind == MULTILABEL and self._counts.total() < self.documents
        if len(classes) < (1 if sometimes_absent else 2):
            only = f"only one class ({printable(repr(classes[0]))})" if classes else "no class"
            raise LabelError(f"{name} has {only}: nothing to learn")
        if len(classes) > MOST_CLASSES:
            raise LabelError(
                f"{name} has more than the limit of {MOST_CLASSES:,} classes; is it an identifier?"
            )
        unique = [label for label, count in counted if count == 1]
        if guessed and task.kind == CLASSIFICATION and len(unique) > max(FEW_INTEGERS, self.documents / 2):
            raise LabelError(
                f"most documents have a value of their own in {name}, such as {_shown(unique[0])}: "
                f"write numbers like 1234.5, or say --task {CLASSIFICATION} if these are classes"
            )

    def _note_unusable(self, task: Task) -> None:
        unusable = [(label, count) for (_, label), count in self._counts.items() if not task.can_learn(label)]
        if self._lengths[0]:
            unusable.append(([], self._lengths[0]))
        if unusable:
            count = f"{_total(unusable):,}"
            log.warning("%s labels such as %s count as no label", count, _shown(unusable[0][0]))


def _without_placeholders(counted: Counted) -> Counted:
    """Drops `n/a` and its like, if the other labels are numbers or booleans."""
    others = [(label, count) for label, count in counted if not is_placeholder(label)]
    if others and all(is_boolean(label) or unit_of(label) is not None for label, _ in others):
        return others
    return counted


def _kind_of_values(counted: Counted, name: str, sample: Sampler | None) -> str:
    if all(is_boolean(label) or to_number(label) in (0, 1) for label, _ in counted):
        return CLASSIFICATION
    units = [unit_of(label) for label, _ in counted]
    lettered = {unit for unit in units if unit and unit[-1].isalpha()}
    if len(counted) <= FEW_INTEGERS or len(lettered) > _MOST_UNITS:  # names, such as 720p or 14C
        units = [None if unit in lettered else unit for unit in units]
    numeric = [entry for entry, unit in zip(counted, units, strict=True) if unit is not None]
    if len(numeric) < len(counted):
        if len(numeric) > 1 and _total(numeric) >= _NUMERIC_SHARE * _total(counted):
            other = counted[units.index(None)][0]
            raise LabelError(
                f"{name} is partly numbers and partly not (such as {_shown(other)}): "
                f"say --task {REGRESSION}, where those count as no label, or --task {CLASSIFICATION}"
            )
        return CLASSIFICATION
    task = _spelling(counted, name, guessed=True)
    numbers, counts = _histogram(task, counted)
    if (numbers % 1).any():
        return REGRESSION
    if len(numbers) <= FEW_INTEGERS:
        return CLASSIFICATION
    if task.unit or numbers[0] < -1 or len(numbers) > min(MOST_CLASSES, counts.sum() / _FEWEST_REPEATS):
        return REGRESSION
    from hmilkit.labels.order import order_matters  # its libraries are slow to import

    return _kind_of_integers(numbers, counts, order_matters(*sample(task)) if sample else None, name)


def _kind_of_integers(numbers: np.ndarray, counts: np.ndarray, ordered: bool | None, name: str) -> str:
    """Class ids are numbered from 0 or 1 and have no order. Counts start there too, but thin out."""
    numbered = numbers[0] <= 1 and len(numbers) >= 0.8 * (numbers[-1] - numbers[0] + 1)
    thins_out = counts[-len(counts) // 4 :].mean() < counts.mean() / 4
    if ordered or (ordered is None and (thins_out or not numbered)):
        return REGRESSION
    if ordered is False and numbered:
        log.info("%s is read as class ids; for a quantity, say --task %s", name, REGRESSION)
        return CLASSIFICATION
    raise LabelError(
        f"{name} has {len(numbers):,} integers from {numbers[0]:.0f} to {numbers[-1]:.0f}, which may be "
        f"class ids or a quantity: say --task {CLASSIFICATION} or --task {REGRESSION}"
    )


def _spelling(counted: Counted, name: str, guessed: bool = False) -> Task:
    """A regression task that reads the numbers as these labels write them."""
    units: Counter[str] = Counter()
    examples = {}
    for label, count in counted:
        if (unit := unit_of(label)) is not None:
            units[unit] += count
            examples[unit] = label
    if any(map(is_currency, units)):
        del units[""]
    if guessed and len(units) > 1:
        one, other = (_shown(examples[unit]) for unit, _ in units.most_common(2))
        raise LabelError(
            f"{name} has numbers in different units, such as {one} and {other}: write them in one unit, or "
            f"say --task {CLASSIFICATION}, or --task {REGRESSION}, where the rarer units count as no label"
        )
    unit = max(units, key=lambda own: (is_currency(own), units[own]), default="")
    try:
        return Task(REGRESSION, decimal_mark=decimal_mark(label for label, _ in counted), unit=unit)
    except LabelError as error:
        raise LabelError(f"{name}: {error}, or say --task {CLASSIFICATION}") from None


def _regression(counted: Counted, name: str) -> Task:
    task = _spelling(counted, name)
    numbers, counts = _histogram(task, counted)
    if len(numbers) < 2:
        raise LabelError(f"{name} has {'only one value' if len(numbers) else 'no numbers'}: nothing to learn")
    low, high = np.quantile(numbers, [0.25, 0.75], weights=counts, method="inverted_cdf")
    return replace(task, spread=float(f"{high - low:.2g}"))


def _histogram(task: Task, counted: Counted) -> tuple[np.ndarray, np.ndarray]:
    """The distinct numbers in order, and their counts."""
    numbers = task.encode([label for label, _ in counted])
    usable = np.isfinite(numbers)
    distinct, places = np.unique(numbers[usable], return_inverse=True)
    return distinct, np.bincount(places, np.array([count for _, count in counted])[usable])


def _total(counted: Counted) -> int:
    return sum(count for _, count in counted)


def _shown(label: Any) -> str:
    return printable(repr(label))[:40]
