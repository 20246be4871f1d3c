"""The contracts for aggregations and layers."""

from abc import ABC, abstractmethod
from typing import ClassVar

from torch import Tensor, nn

from hmilkit.nn.bags import Bags
from hmilkit.plugin.component import Component


class Aggregation(nn.Module, Component, ABC):
    """Pools the items of each bag, whatever their order. The network deals with empty bags.

    A subclass defines `name` and `forward`, and is made with the items' `width` alone. Each member of an
    ensemble gets an instance of its own.
    """

    kind = "aggregation"
    direct: ClassVar[bool] = False
    """A promise, for speed: `forward` uses only `sum`, `mean`, `max` and `sizes`, and gives zeros for an
    empty bag. It then gets equal items once."""

    def __init__(self, width: int) -> None:
        super().__init__()

    @abstractmethod
    def forward(self, items: Tensor, bags: Bags) -> Tensor:
        """`[items, width]` to `[bags, any fixed number]`. It must not change `items` in place."""


class Layer(nn.Module, Component, ABC):
    """A module for `layers=` that a saved model can name. It follows the path's own linear map and ReLU."""

    kind = "layer"

    def __init__(self, width: int) -> None:
        super().__init__()

    @abstractmethod
    def forward(self, x: Tensor) -> Tensor:
        """`[rows, width]` to `[rows, any fixed number]`, each row from that row alone."""
