"""Workers that train copies of one learner on different documents, and average them every few steps.

Weights are exchanged, not gradients, so it does not matter which paths a worker's batches have.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, distributed

from hmilkit.training.learner import Learner

STEPS_APART = 16


class Alone:
    """A team of one, which has nothing to exchange."""

    rank, size = 0, 1

    def agree(self, learner: Learner) -> None:
        """Make the learner the same for all workers. All must call this equally often."""

    def average(self, tensors: Iterable[Tensor]) -> None:
        """Replace each tensor with the workers' mean."""


class StoppedError(Exception):
    """One of the workers was asked to stop, and all have."""


class Team(Alone):
    """The workers in torch's process group. They start with equal learners."""

    def __init__(self, learner: Learner) -> None:
        self.rank, self.size = distributed.get_rank(), distributed.get_world_size()
        self.stopping = False
        self._agreed = learner.network.table.detach().clone()

    @torch.no_grad()
    def agree(self, learner: Learner) -> None:
        """A row of the lookup table gets the mean of the workers that changed it. Others are not sent."""
        table = learner.network.table
        stopping = table.new_tensor(float(self.stopping))
        others = [own for own in (*learner.parameters(), *learner.buffers()) if own is not table]
        self.average([stopping, *others])
        changers = (table != self._agreed).any(1).float()
        distributed.all_reduce(changers)
        rows = changers.nonzero()[:, 0]
        change = table[rows] - self._agreed[rows]
        distributed.all_reduce(change)
        table[rows] = self._agreed[rows] = self._agreed[rows] + change / changers[rows, None]
        if stopping:
            raise StoppedError

    @torch.no_grad()
    def average(self, tensors: Iterable[Tensor]) -> None:
        tensors = [own for own in tensors if own.is_floating_point()]
        flat = torch.cat([own.reshape(-1).double() for own in tensors])
        distributed.all_reduce(flat)
        for own, total in zip(tensors, flat.split([own.numel() for own in tensors]), strict=True):
            own.copy_(total.view_as(own) / self.size)
