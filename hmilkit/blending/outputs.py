"""The outputs of an ensemble's members: logits, or values in the units of the scaled target."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from hmilkit.dataset.examples import Examples
from hmilkit.labels.task import CLASSIFICATION, REGRESSION

_HUBER_DELTA = 2.5


class Outputs(NamedTuple):
    """What each member gives for some documents."""

    values: Tensor
    """`[documents, members, outputs]`."""
    counted: Tensor
    """`[documents, members]`: whose outputs count for each document."""
    teams: Sequence[int]
    """The sizes of the runs of members that are alike, and so get equal weights."""

    @classmethod
    def side_by_side(cls, several: Sequence["Outputs"]) -> "Outputs":
        """The members of several learners, for the same documents."""
        values, counted, teams = zip(*several, strict=True)
        return cls(torch.cat(values, 1), torch.cat(counted, 1), [size for own in teams for size in own])

    def mixed(self, team_shares: Sequence[float] | None = None) -> Tensor:
        """`[documents, outputs]`: the weighted mean of the members that count. By default teams are even."""
        shares = member_shares(self.teams, team_shares)
        weights = (shares + 1e-6) * self.counted[:, :, None]
        return (self.values * weights).sum(1) / weights.sum(1)


def member_shares(teams: Sequence[int], team_shares: Sequence[float] | None = None) -> Tensor:
    """`[members, 1]`: weights that add up to 1."""
    sizes = torch.tensor(teams)
    shares = torch.ones(len(teams)) if team_shares is None else torch.tensor(team_shares, dtype=torch.float32)
    return (shares / shares.sum() / sizes).repeat_interleave(sizes)[:, None]


def member_losses(kind: str, values: Tensor, targets: Tensor) -> Tensor:
    """`[documents, members]`: each member's loss on each document, for a task of this `kind`."""
    if kind == CLASSIFICATION:
        classes = targets[:, None, None].expand(-1, values.shape[1], 1)
        return -values.log_softmax(2).gather(2, classes)[:, :, 0]
    targets = targets[:, None].expand_as(values)
    if kind == REGRESSION:
        return 2 * functional.huber_loss(values, targets, reduction="none", delta=_HUBER_DELTA)[:, :, 0]
    return functional.binary_cross_entropy_with_logits(values, targets, reduction="none").mean(2)


def weighted_losses(kind: str, mixed: Tensor, examples: Examples) -> Tensor:
    """Each document's loss for `[documents, outputs]`, times its weight over the mean weight."""
    weights = torch.from_numpy(examples.weights)
    return (
        member_losses(kind, mixed[:, None], torch.from_numpy(examples.targets))[:, 0]
        * weights
        / weights.mean()
    )
