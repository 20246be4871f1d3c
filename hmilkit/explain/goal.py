"""What it means, for each task, that a part of a document keeps the prediction."""

from abc import ABC, abstractmethod

import numpy as np

from hmilkit.labels.task import CLASSIFICATION, MULTILABEL, REGRESSION, Task

_NEGLIGIBLE = 0.02
"""A probability may always be off by this much."""
_CLEAR = 1e-3
"""The margin, in log odds, that rounding in another batch or runtime cannot overturn."""
_TINY = 1e-7


class Goal(ABC):
    """Judges rows of outputs against those of the `whole` document and of an `empty` one.

    A part may fall short of the whole by `tolerance` times the distance between those two, or for
    regression times the spread of the labels if that is greater.
    """

    def __init__(self, task: Task, whole: np.ndarray, empty: np.ndarray, tolerance: float) -> None:
        self.task, self.whole, self.empty = task, whole, empty
        self.slack = tolerance * np.maximum(np.abs(whole - empty), task.spread)

    @abstractmethod
    def margins(self, outputs: np.ndarray) -> np.ndarray:
        """`[rows, conditions]`: how far each condition is met, or if negative missed."""

    @abstractmethod
    def effect(self, kept: np.ndarray, without: np.ndarray) -> np.ndarray:
        """The score of what each row of `without` lacks."""

    @abstractmethod
    def columns(self) -> list[int]:
        """The outputs that make up the prediction."""

    def holds(self, outputs: np.ndarray) -> np.ndarray:
        """Whether each row keeps the prediction."""
        return self.margins(outputs).min(1) >= 0

    def is_overturned(self, outputs: np.ndarray) -> bool:
        """Whether any row loses the class, or one of the labels."""
        return False

    def dropping_order(self, kept: np.ndarray, without: np.ndarray) -> np.ndarray:
        """The rows of `without`, from the one whose loss does least harm."""
        return np.logaddexp(0, -self.margins(without)).sum(1).argsort(kind="stable")

    def _confidence(self, outputs: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Probabilities must come most of the way from the empty document's, and may go past the whole's."""
        side = np.where(self.whole >= self.empty, 1, -1)
        bound = self.whole - side * np.maximum(self.slack, _NEGLIGIBLE)
        return side[columns] * (_log_odds(outputs[:, columns]) - _log_odds(bound[columns]))


class _SameClass(Goal):
    def margins(self, outputs: np.ndarray) -> np.ndarray:
        lead = self._lead(outputs) - min(_CLEAR, self._lead(self.whole[None])[0])
        return np.column_stack([lead, self._confidence(outputs, np.array(self.columns()))])

    def is_overturned(self, outputs: np.ndarray) -> bool:
        return bool((self._lead(outputs) < 0).any())

    def _lead(self, outputs: np.ndarray) -> np.ndarray:
        logs, own = np.log(outputs.clip(1e-30)), self.whole.argmax()
        return logs[:, own] - np.delete(logs, own, 1).max(1)

    def effect(self, kept: np.ndarray, without: np.ndarray) -> np.ndarray:
        return (kept - without)[:, self.whole.argmax()]

    def columns(self) -> list[int]:
        return [int(self.whole.argmax())]


class _SameLabels(Goal):
    @property
    def _sides(self) -> np.ndarray:
        return np.where(self.whole >= self.task.threshold, 1, -1)

    def margins(self, outputs: np.ndarray) -> np.ndarray:
        threshold = _log_odds(np.array(self.task.threshold))
        clear = np.minimum(_CLEAR, np.abs(_log_odds(self.whole) - threshold))
        raised = np.flatnonzero((self._sides > 0) & (self.whole > self.empty))
        return np.hstack(
            [self._sides * (_log_odds(outputs) - threshold) - clear, self._confidence(outputs, raised)]
        )

    def is_overturned(self, outputs: np.ndarray) -> bool:
        return bool((outputs[:, self._sides > 0] < self.task.threshold).any())

    def effect(self, kept: np.ndarray, without: np.ndarray) -> np.ndarray:
        return (self._sides * (kept - without)).max(1)

    def columns(self) -> list[int]:
        return np.flatnonzero(self._sides > 0).tolist()


class _SameValue(Goal):
    def margins(self, outputs: np.ndarray) -> np.ndarray:
        return self.slack - np.abs(outputs - self.whole)

    def dropping_order(self, kept: np.ndarray, without: np.ndarray) -> np.ndarray:
        """Small effects first, with rises and falls taken in turn so that they cancel."""
        effects, error = self.effect(kept, without), kept[0] - self.whole[0]
        largest_first = np.argsort(-np.abs(effects), kind="stable").tolist()
        sides = [[at for at in largest_first if (effects[at] > 0) == rises] for rises in (False, True)]
        order = []
        while any(sides):
            order.append(min(filter(None, sides), key=lambda side: abs(error - effects[side[-1]])).pop())
            error -= effects[order[-1]]
        return np.array(order)

    def effect(self, kept: np.ndarray, without: np.ndarray) -> np.ndarray:
        return (kept - without)[:, 0]

    def columns(self) -> list[int]:
        return [0]


GOALS: dict[str, type[Goal]] = {CLASSIFICATION: _SameClass, MULTILABEL: _SameLabels, REGRESSION: _SameValue}


def _log_odds(probabilities: np.ndarray) -> np.ndarray:
    clipped = probabilities.clip(_TINY, 1 - _TINY)
    return np.log(clipped) - np.log1p(-clipped)
