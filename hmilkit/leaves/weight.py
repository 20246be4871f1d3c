"""A number that weighs an item in its bag."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from hmilkit.inputs.contract import Input
from hmilkit.inputs.standard import NumberInput
from hmilkit.leaves.contract import Leaf

if TYPE_CHECKING:
    from torch import Tensor

_HEAVIEST = 1e15


@dataclass
class WeightLeaf(Leaf):
    """Not a feature: the item counts as this many. A missing weight is 1, and a negative one 0."""

    name = "weight"

    def inputs(self) -> list[Input]:
        return [NumberInput()]

    @property
    def width(self) -> int:
        return 1

    def encode(self, x: "Tensor") -> "Tensor":
        return x.clamp(0, _HEAVIEST).float()[:, None]
