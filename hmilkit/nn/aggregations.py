"""The built-in aggregations. Each works by column, so that the members of an ensemble can share one."""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from hmilkit.nn.bags import Bags
from hmilkit.nn.contract import Aggregation

_TINY = 1e-20
_SMOOTHING = 2.0**-7  # a power of two, so that an empty bag gives exactly 0


class MeanAggregation(Aggregation):
    """`mean(x)`."""

    name = "mean"
    direct = True

    def forward(self, items: Tensor, bags: Bags) -> Tensor:
        return bags.mean(items)


class MaxAggregation(Aggregation):
    """`max(x)`."""

    name = "max"
    direct = True

    def forward(self, items: Tensor, bags: Bags) -> Tensor:
        return bags.max(items)


class SumAggregation(Aggregation):
    """`sum(x)`."""

    name = "sum"
    direct = True

    def forward(self, items: Tensor, bags: Bags) -> Tensor:
        return bags.sum(items)


class NormAggregation(Aggregation):
    """`sqrt(sum(x ** 2))`, smoothed at 0. Like max it notices one strong item; like sum it counts."""

    name = "norm"
    direct = True

    def forward(self, items: Tensor, bags: Bags) -> Tensor:
        return (bags.sum(items * items) + _SMOOTHING**2).sqrt() - _SMOOTHING


class SizeAggregation(Aggregation):
    """`log(1 + n)` for `n` items."""

    name = "size"
    direct = True

    def forward(self, items: Tensor, bags: Bags) -> Tensor:
        return bags.sizes.log1p()


class LogSumExpAggregation(Aggregation):
    """`log(mean(exp(r * x))) / r`, with a learned `r > 0` that moves it between mean and max."""

    name = "lse"

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.sharpness = nn.Parameter(torch.zeros(width))

    def forward(self, items: Tensor, bags: Bags) -> Tensor:
        r = softplus(self.sharpness) + 0.05
        top = bags.max(items.detach())
        return top + bags.mean(((items - bags.broadcast(top)) * r).exp()).clamp(min=_TINY).log() / r


class PNormAggregation(Aggregation):
    """`mean(|x - c| ** p) ** (1 / p)`, with a learned centre `c` and power `p > 1`."""

    name = "pnorm"

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.power = nn.Parameter(torch.zeros(width))
        self.centre = nn.Parameter(torch.zeros(width))

    def forward(self, items: Tensor, bags: Bags) -> Tensor:
        p = 1 + softplus(self.power)
        distances = (items - self.centre).abs() + 1e-6
        farthest = bags.max(distances.detach())  # dividing by it keeps the powers finite
        return farthest * bags.mean((distances / bags.broadcast(farthest)) ** p).clamp(min=_TINY) ** (1 / p)


AGGREGATIONS = (
    MeanAggregation,
    MaxAggregation,
    SumAggregation,
    NormAggregation,
    SizeAggregation,
    LogSumExpAggregation,
    PNormAggregation,
)
