"""Scores a learner on documents that it did not train on, and calibrates it there."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hmilkit.labels.task import CLASSIFICATION, MULTILABEL, REGRESSION, Task
from hmilkit.training.feed import Window
from hmilkit.training.learner import Learner

_DOCUMENTS_AT_ONCE = 1024
_PRIOR_STRENGTH = 2.0
"""Holds the temperature near 1 where there are few documents."""


@dataclass
class Verdict:
    """How a learner does on the validation documents, once calibrated."""

    losses: np.ndarray
    """For each document, weighted."""
    score: float
    calibration: float
    threshold: float

    @property
    def loss(self) -> float:
        """The mean loss."""
        return float(self.losses.mean())

    def clearly_beats(self, other: "Verdict") -> bool:
        """Whether the loss is lower by more than a standard error of the difference."""
        gain = other.losses - self.losses
        return bool(gain.mean() > gain.std() / np.sqrt(len(gain)))


class Validation:
    """`judges` is `[documents, members]`: the members that did not train on each document."""

    def __init__(self, window: Window, judges: np.ndarray, task: Task) -> None:
        rows = np.flatnonzero(judges.any(1) & (window.weights > 0))
        self.window, self.judges, self.task = window[rows], judges[rows], task

    def __len__(self) -> int:
        return len(self.window)

    @torch.no_grad()
    def judge(self, learner: Learner) -> Verdict:
        """Leaves the learner in evaluation mode."""
        learner.eval()
        parts = np.array_split(np.arange(len(self)), 1 + len(self) // _DOCUMENTS_AT_ONCE)
        by_member = torch.cat(
            [learner.head(learner.network(self.window.batch[rows])) for rows in self.window.bounded(parts)]
        ).cpu()
        shares = torch.from_numpy(self.judges / self.judges.sum(1, keepdims=True)).float()
        raw = (by_member * shares[:, :, None]).sum(1)
        targets, weights = torch.from_numpy(self.window.targets), torch.from_numpy(self.window.weights)
        weights = weights / weights.mean()

        def losses(factor: float) -> Tensor:
            return learner.losses(raw[:, None] * factor, targets)[:, 0] * weights

        if self.task.kind == REGRESSION:
            errors = (raw - targets)[:, 0]
            spread = 1.4826 * errors.abs().median().item() * learner.scaling.scale
            score = 1 - (errors.square().mean() / targets.var(correction=0).clamp(min=1e-12)).item()
            # The mean of a log-normal error: without it, a heavy-tailed target is predicted at its median.
            smearing = float(np.exp(min(spread, 1.5) ** 2 / 2)) if learner.scaling.unit else 1.0
            return Verdict(losses(1).numpy(), score, smearing, self.task.threshold)
        factor = _best_factor(
            lambda factor: losses(factor).sum().item() + _PRIOR_STRENGTH * np.log(factor) ** 2
        )
        score, threshold = (
            (raw.argmax(1) == targets).float().mean().item() if self.task.kind == CLASSIFICATION else 0,
            0.5,
        )
        if self.task.kind == MULTILABEL:
            score, threshold = _best_threshold((raw * factor).sigmoid().numpy(), self.window.targets > 0)
        return Verdict(losses(factor).numpy(), score, factor, threshold)


def _best_factor(cost: Callable[[float], float]) -> float:
    """Searches from 1/20 to 4, coarsely and then finely."""
    best = min(np.geomspace(0.05, 4, 9), key=cost)
    return float(min(best * np.geomspace(0.72, 1.39, 9), key=cost))


def _best_threshold(probabilities: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """Micro-F1 and its threshold. For calibrated probabilities the best threshold is half the best F1."""
    score, threshold = 1.0, 0.5
    for _ in range(3):
        threshold = round(max(score / 2, 0.2), 3)
        chosen = probabilities >= threshold
        score = float(2 * (chosen & truth).sum() / max(1, chosen.sum() + truth.sum()))
    return score, threshold
