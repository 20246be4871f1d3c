"""Scores a learner on documents that it did not train on, and calibrates it there."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hmilkit.labels.task import CLASSIFICATION, REGRESSION
from hmilkit.training.learner import Learner
from hmilkit.training.targets import Targets
from hmilkit.training.window import Window

_DOCUMENTS_AT_ONCE = 1024
_MOST_SEEN = 2048
_PRIOR_STRENGTH = 2.0
"""Holds the temperature near 1 and the members' shares near even, where there are few documents."""


@dataclass
class Verdict:
    """How a learner does on the validation documents, once calibrated."""

    losses: np.ndarray
    """For each document, weighted."""
    score: float
    calibration: float
    sharp_share: float
    threshold: float
    overfit: float
    """How much higher the loss is than on training documents, as a share of a constant prediction's."""

    @property
    def loss(self) -> float:
        """The mean loss."""
        return float(self.losses.mean())

    def clearly_beats(self, other: "Verdict") -> bool:
        """Whether the loss is lower by more than a standard error of the difference."""
        gain = other.losses - self.losses
        return bool(gain.mean() > gain.std() / np.sqrt(len(gain)))


class _Sample:
    """Documents, and `[documents, members]`: whose outputs count for each."""

    def __init__(self, window: Window, counted: np.ndarray, most: int | None = None) -> None:
        rows = np.flatnonzero(counted.any(1) & (window.weights > 0))
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:most])
        self.window, self.counted = window[rows], torch.from_numpy(counted[rows])
        self.targets, weights = torch.from_numpy(self.window.targets), torch.from_numpy(self.window.weights)
        self.weights = weights / weights.mean()

    def outputs(self, learner: Learner) -> Tensor:
        """`[documents, members, outputs]`."""
        parts = np.array_split(np.arange(len(self.window)), 1 + len(self.window) // _DOCUMENTS_AT_ONCE)
        batches = (self.window.batch[rows] for rows in self.window.bounded(parts))
        return torch.cat([learner.head(learner.network(batch)) for batch in batches]).cpu()

    def mixed(self, outputs: Tensor, shares: Tensor) -> Tensor:
        """`[documents, outputs]`: the mean of the members that count."""
        own = (shares + 1e-6) * self.counted[:, :, None]
        return (outputs * own).sum(1) / own.sum(1)

    def losses(self, learner: Learner, raw: Tensor) -> Tensor:
        """Each document's weighted loss."""
        return learner.losses(raw[:, None], self.targets)[:, 0] * self.weights


class Validation:
    """`judges` says which members did not train on each document of `held`; `trains`, which did on `seen`."""

    def __init__(
        self, held: Window, judges: np.ndarray, seen: Window, trains: np.ndarray, targets: Targets
    ) -> None:
        self._held, self._seen = _Sample(held, judges), _Sample(seen, trains, _MOST_SEEN)
        self.window, self.task, self._prior = self._held.window, targets.task, targets.prior

    def __len__(self) -> int:
        return len(self.window)

    @torch.no_grad()
    def judge(self, learner: Learner) -> Verdict:
        """Leaves the learner in evaluation mode."""
        learner.eval()
        held, is_regression = self._held, self.task.kind == REGRESSION
        outputs = held.outputs(learner)

        def cost(raw: Tensor, factor: float, share: float) -> float:
            prior = _PRIOR_STRENGTH * (np.log(factor) ** 2 + (2 * share - 1) ** 2 / 2)
            return held.losses(learner, raw * factor).sum().item() + prior

        share, raw = 0.5, held.mixed(outputs, learner.shares_for(0.5))
        overfit = self._overfit(learner, raw)
        factor = 1.0 if is_regression else _least(lambda own: cost(raw, own, share), np.geomspace(0.05, 4, 9))
        if learner.network.architecture.sharp_members:
            mixes = {
                own: held.mixed(outputs, learner.shares_for(own)) for own in np.linspace(0, 1, 7).tolist()
            }
            share = _least(lambda own: cost(mixes[own], factor, own), np.array(list(mixes)))
            raw = mixes[share]
        if not is_regression:
            factor = _least(lambda own: cost(raw, own, share), factor * np.geomspace(0.65, 1.54, 9))
        losses, threshold = held.losses(learner, raw * factor).numpy(), self.task.threshold
        if is_regression:
            score, factor = _r2(raw, held.targets), _smearing(raw, held.targets, learner)
        elif self.task.kind == CLASSIFICATION:
            score = (raw.argmax(1) == held.targets).float().mean().item()
        else:
            score, threshold = _best_threshold((raw * factor).sigmoid().numpy(), self.window.targets > 0)
        return Verdict(losses, score, factor, share, threshold, overfit)

    def _overfit(self, learner: Learner, held_raw: Tensor) -> float:
        seen = self._seen
        raw = seen.mixed(seen.outputs(learner), learner.shares_for(0.5))
        constant = seen.losses(learner, torch.from_numpy(self._prior).float().expand_as(raw)).mean()
        gap = self._held.losses(learner, held_raw).mean() - seen.losses(learner, raw).mean()
        return (gap / constant.clamp(min=1e-9)).item()


def _least(cost: Callable[[float], float], candidates: np.ndarray) -> float:
    return min(candidates.tolist(), key=cost)


def _r2(predicted: Tensor, targets: Tensor) -> float:
    return 1 - ((predicted - targets).square().mean() / targets.var(correction=0).clamp(min=1e-12)).item()


def _smearing(predicted: Tensor, targets: Tensor, learner: Learner) -> float:
    """The mean of a log-normal error. Without it, a heavy-tailed target is predicted at its median."""
    spread = 1.4826 * (predicted - targets).abs().median().item() * learner.scaling.scale
    return float(np.exp(min(spread, 1.5) ** 2 / 2)) if learner.scaling.unit else 1.0


def _best_threshold(probabilities: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """Micro-F1 and its threshold. For calibrated probabilities the best threshold is half the best F1."""
    score, threshold = 1.0, 0.5
    for _ in range(3):
        threshold = round(max(score / 2, 0.2), 3)
        chosen = probabilities >= threshold
        score = float(2 * (chosen & truth).sum() / max(1, chosen.sum() + truth.sum()))
    return score, threshold
