"""Keeps the members of an ensemble apart, so that none learns from the documents that it holds out."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn


class PerMember(nn.ModuleList):
    """A module for each member, which gets that member's columns. The results stand side by side."""

    def forward(self, x: Tensor, *common: Any) -> Tensor:
        shares = (share.clone(memory_format=torch.contiguous_format) for share in x.chunk(len(self), 1))
        results = [module(share, *common) for module, share in zip(self, shares, strict=True)]
        return torch.cat(results, -1)


class Members:
    """Makes modules that share no weights between members."""

    def __init__(self, count: int) -> None:
        self.count = count
        # Weights that are tied between two paths stay tied within each member.
        self._copied: list[dict[int, Any]] = [{} for _ in range(count - 1)]

    def instances(self, make: Callable[[int], nn.Module], width: int) -> list[nn.Module]:
        """A module for each member's share of `width`. `make` may return the same one each time."""
        share = width // self.count
        return [make(share), *(deepcopy(make(share), copied) for copied in self._copied)]


def joined(instances: list[nn.Module]) -> nn.Module:
    """One module for the columns of all members."""
    return instances[0] if len(instances) == 1 else PerMember(instances)
