"""Workers that train copies of the networks on different documents, and average them every few steps.

Weights are exchanged, not gradients, so it does not matter which paths a worker's batches have.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, distributed

from hmilkit.learners.network.heads import HeadedNetwork

STEPS_APART = 16


class Alone:
    """A team of one, which has nothing to exchange."""

    rank = 0
    size = 1

    def agree(self, members: HeadedNetwork) -> None:
        """Make the networks the same for all workers. All must call this equally often."""

    def average(self, tensors: Iterable[Tensor]) -> None:
        """Replace each tensor with the workers' mean."""


class StoppedError(Exception):
    """One of the workers was asked to stop, and all have."""


class Team(Alone):
    """The workers in torch's process group. They start with equal networks."""

    def __init__(self, members: HeadedNetwork) -> None:
        self.rank = distributed.get_rank()
        self.size = distributed.get_world_size()
        self.stopping = False
        self._agreed = members.network.table.detach().clone()

    @torch.no_grad()
    def agree(self, members: HeadedNetwork) -> None:
        """A row of the lookup table gets the mean of the workers that changed it. Others are not sent."""
        table = members.network.table
        stopping = table.new_tensor(float(self.stopping))
        others = [own for own in (*members.parameters(), *members.buffers()) if own is not table]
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
