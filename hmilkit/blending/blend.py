"""Chooses the members' weights, a temperature and a threshold, from their outputs on held-out documents."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hmilkit.blending.outputs import Outputs, member_shares, weighted_losses
from hmilkit.dataset.folds import Folds
from hmilkit.dataset.targets import Scaling, Targets
from hmilkit.labels.task import CLASSIFICATION, REGRESSION

_PRIOR_STRENGTH = 2.0
"""Holds the temperature near 1 and the teams' shares near even, where there are few documents."""
_COARSE_FACTORS = np.geomspace(0.05, 4, 9)
_FINE_FACTORS = np.geomspace(0.65, 1.54, 9)
_SHARES = np.linspace(0, 1, 7)

_Cost = Callable[[Tensor, float, np.ndarray], float]
"""Of mixed outputs, times a factor, given the teams' shares that made them."""


@dataclass
class Blend:
    """How outputs become predictions, and how those do on the held-out documents."""

    shares: Tensor
    """`[members, 1]`."""
    calibration: float
    """Multiplies the logits, or the values of a heavy-tailed target."""
    threshold: float
    score: float
    losses: np.ndarray
    """One for each set of documents that are held out together."""

    @property
    def loss(self) -> float:
        """The mean loss of a document."""
        return float(self.losses.mean())


def clearly_lower(losses: np.ndarray, others: np.ndarray) -> bool:
    """Whether the mean of `losses` is lower by more than a standard error of the difference."""
    gain = others - losses
    return bool(gain.mean() > gain.std() / np.sqrt(len(gain)))


def best_blend(outputs: Outputs, folds: Folds, targets: Targets) -> Blend:
    """The blend with the lowest loss on `folds.held`."""
    kind = targets.task.kind
    truth = torch.from_numpy(folds.held.targets)

    def cost(mixed: Tensor, factor: float, shares: np.ndarray) -> float:
        prior = np.log(factor) ** 2 + np.square(shares - shares.mean()).sum()
        return weighted_losses(kind, mixed * factor, folds.held).sum().item() + _PRIOR_STRENGTH * prior

    def best_factor(shares: np.ndarray, candidates: Sequence[float]) -> float:
        if kind == REGRESSION:
            return 1.0
        mixed = outputs.mixed(shares.tolist())
        return min(candidates, key=lambda factor: cost(mixed, factor, shares))

    even = np.full(len(outputs.teams), 1 / len(outputs.teams))
    factor = best_factor(even, _COARSE_FACTORS.tolist())
    shares = _best_shares(outputs, even, factor, cost)
    factor = best_factor(shares, (factor * _FINE_FACTORS).tolist())
    mixed = outputs.mixed(shares.tolist()) * factor
    threshold = targets.task.threshold
    if kind == REGRESSION:
        score = 1 - ((mixed - truth).square().mean() / truth.var(correction=0).clamp(min=1e-12)).item()
        factor = _smearing(mixed - truth, targets.scaling)
    elif kind == CLASSIFICATION:
        score = (mixed.argmax(1) == truth).float().mean().item()
    else:
        score, threshold = _best_threshold(mixed.sigmoid().numpy(), folds.held.targets > 0)
    by_unit = np.bincount(folds.units, weighted_losses(kind, mixed, folds.held).numpy())
    losses = by_unit * len(by_unit) / len(truth)
    return Blend(member_shares(outputs.teams, shares.tolist()), factor, threshold, score, losses)


def _best_shares(outputs: Outputs, shares: np.ndarray, factor: float, cost: _Cost) -> np.ndarray:
    """Each team in turn gets its best share against the teams before it."""
    for team in range(1, len(shares)):
        before = np.where(np.arange(len(shares)) < team, shares, 0)
        before /= before.sum()
        candidates = [before * (1 - share) + share * np.eye(len(shares))[team] for share in _SHARES]
        shares = min(candidates, key=lambda own: cost(outputs.mixed(own.tolist()), factor, own))
    return shares


def _smearing(errors: Tensor, scaling: Scaling) -> float:
    """The mean of a log-normal error. Without it, a heavy-tailed target is predicted at its median."""
    spread = 1.4826 * errors.abs().median().item() * scaling.scale
    return float(np.exp(min(spread, 1.5) ** 2 / 2)) if scaling.unit else 1.0


def _best_threshold(probabilities: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """Micro-F1 and its threshold. For calibrated probabilities the best threshold is half the best F1."""
    score = 1.0
    for _ in range(3):
        threshold = round(max(score / 2, 0.2), 3)
        chosen = probabilities >= threshold
        score = float(2 * (chosen & truth).sum() / max(1, chosen.sum() + truth.sum()))
    return score, threshold
