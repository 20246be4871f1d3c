"""Labels as the numbers that learners are trained towards."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from hmilkit.errors import LabelError
from hmilkit.labels.source import Label
from hmilkit.labels.task import CLASSIFICATION, REGRESSION, Task
from hmilkit.leaves.rounding import rounded

ClassWeight = str | Mapping[Any, float] | None

_HEAVY_TAIL = 8
"""A target is heavy-tailed if its 1% tail lies this many interquartile ranges from the median."""


@dataclass(frozen=True)
class Scaling:
    """A regression learns `(g(y) - centre) / scale`.

    `g` is the identity, or `asinh(y / unit)` for a heavy-tailed target, kept within `low` and `high`.
    """

    centre: float = 0.0
    scale: float = 1.0
    unit: float | None = None
    low: float = 0.0
    high: float = 0.0

    @classmethod
    def of(cls, values: np.ndarray) -> "Scaling":
        """The scaling for a sample of targets."""
        least, lower, middle, upper, most = np.quantile(values, [0.01, 0.25, 0.5, 0.75, 0.99])
        unit = None
        if upper > lower and max(most - middle, middle - least) > _HEAVY_TAIL * (upper - lower):
            # Positive targets are wholly in the logarithmic part of asinh.
            small = least / 4 if values.min() > 0 else np.quantile(np.abs(values[values != 0]), 0.1)
            unit = rounded(small, small / 10)
            values = np.arcsinh(values / unit)
        trimmed = values.clip(*np.quantile(values, [0.005, 0.995], method="nearest"))
        spread = trimmed.std() or values.std() or 1.0
        centre = rounded(trimmed.mean(), spread / 10)
        scale = rounded(spread, spread / 10)
        if unit is None:
            return cls(centre, scale)
        low = float(np.floor(values.min() * 4 - 1) / 4)
        high = float(np.ceil(values.max() * 4 + 1) / 4)
        return cls(centre, scale, unit, max(low, 0.0) if values.min() >= 0 else low, high)

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Targets in the learners' units."""
        return ((np.arcsinh(values / self.unit) if self.unit else values) - self.centre) / self.scale


@dataclass(frozen=True)
class Targets:
    """Encodes labels for one task."""

    task: Task
    scaling: Scaling
    prior: np.ndarray
    """The outputs of the best constant prediction."""
    class_weights: np.ndarray

    @classmethod
    def of(cls, task: Task, sample: Sequence[Label], class_weight: ClassWeight = None) -> "Targets":
        """The encoding that suits a sample of the labels."""
        if class_weight is not None and task.kind != CLASSIFICATION:
            raise LabelError(
                f"class weights need the task {CLASSIFICATION}; use sample weights for {task.kind}"
            )
        encoded = task.encode(list(filter(task.can_learn, sample)))
        if task.kind == REGRESSION:
            return cls(task, Scaling.of(encoded), np.zeros(1), np.ones(0))
        if task.kind == CLASSIFICATION:
            counts = np.bincount(encoded, minlength=len(task.classes)).clip(1)
            weights = _class_weights(task, class_weight, counts)
            return cls(task, Scaling(), np.log(counts * weights.clip(1e-6) / len(encoded)), weights)
        share = (encoded.sum(0) + 0.5) / (len(encoded) + 1)
        return cls(task, Scaling(), np.log(share / (1 - share)), np.ones(0))

    def encode(self, labels: Sequence[Label], weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each document's target and weight. A label that the task does not know has weight 0."""
        encoded = self.task.encode(labels)
        if self.task.kind == CLASSIFICATION:
            return encoded.clip(0), np.where(encoded < 0, 0, weights * self.class_weights[encoded]).astype(
                np.float32
            )
        if self.task.kind == REGRESSION:
            scaled = self.scaling.apply(encoded).clip(-1e6, 1e6)
            return np.nan_to_num(scaled[:, None]).astype(np.float32), np.where(
                np.isfinite(scaled), weights, 0
            )
        return encoded.astype(np.float32), weights

    def to_json(self) -> list[Any]:
        """The fields as JSON values."""
        return [self.task.to_json(), asdict(self.scaling), self.prior.tolist(), self.class_weights.tolist()]

    @classmethod
    def from_json(cls, stored: list[Any]) -> "Targets":
        """The encoding that `to_json` described."""
        task, scaling, *arrays = stored
        return cls(Task(**task), Scaling(**scaling), *map(np.array, arrays))


def _class_weights(task: Task, class_weight: ClassWeight, counts: np.ndarray) -> np.ndarray:
    if class_weight == "balanced":
        return counts.mean() / counts
    if isinstance(class_weight, str):
        raise LabelError(f"class weights are 'balanced' or a weight for each class, not '{class_weight}'")
    weights = np.ones(len(counts))
    for label, weight in (class_weight or {}).items():
        if (number := task.class_number(label)) < 0 or not weight >= 0:
            raise LabelError(
                f"cannot give {label!r} the weight {weight}; the classes are {task.classes[:20]}"
            )
        weights[number] = weight
    return weights
