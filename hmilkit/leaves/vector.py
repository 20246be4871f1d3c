"""Lists of numbers in which the position counts."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from hmilkit.errors import HmilkitError
from hmilkit.inputs.coercions import looks_numeric, to_number
from hmilkit.inputs.contract import Input
from hmilkit.inputs.standard import VectorInput
from hmilkit.leaves.contract import Leaf, Suitability
from hmilkit.leaves.numeric import FARTHEST, bins_of
from hmilkit.leaves.rounding import centre_and_scale, of_constant
from hmilkit.schema.values import Values

if TYPE_CHECKING:
    from torch import Tensor

_FEWEST_LISTS = 3
_LONGEST_RAGGED = 16
_LONGEST_SET = 64


@dataclass
class VectorLeaf(Leaf):
    """`asinh((x - centre) / scale)` for each position. A position with no number gets 0."""

    name = "vector"
    reads_lists = True
    per_path = ("centre", "scale", "ragged")
    centre: list[float]
    scale: list[float]
    ragged: bool = False
    """Whether lists of any length are read, by their first positions."""

    @classmethod
    def suitability(cls, values: Values) -> Suitability | None:
        items = values.items
        if items.total < _FEWEST_LISTS * (values.fixed_length or 2):
            return None
        if items.kinds.keys() - {"number", "string"} or items.share(looks_numeric) < 0.95:
            return None
        if values.fixed_length:
            return Suitability(0.8, f"always {values.fixed_length} numbers")
        if 2 <= max(values.lengths) <= _LONGEST_RAGGED:
            return Suitability(0.8, "numbers by their position", on_trial=True)
        return None

    @classmethod
    def fit(cls, values: Values, **options: Any) -> Self:
        is_short = 0 < max(values.lengths, default=0) <= _LONGEST_RAGGED
        size = options.pop("size", values.fixed_length)
        if size is None and is_short:
            size = max(values.lengths)
            options.setdefault("ragged", True)
        if size is None:
            raise HmilkitError(f"{values.path} cannot be a vector: it does not hold lists of one length")
        overall = bins_of(values.items, to_number)
        positions = [(overall["centre"], overall["scale"])] * size
        if (sample := values.vectors()) is not None and sample.shape[1] == size:
            sample = np.where(np.isfinite(sample), sample, overall["centre"]).clip(-1e150, 1e150)
            trimmed = sample.clip(*np.quantile(sample, [0.01, 0.99], axis=0, method="nearest"))
            spreads = np.where(np.ptp(trimmed, 0) > 0, trimmed.std(0), sample.std(0))
            varies = (np.ptp(sample, 0) > 0) & (spreads > 0)
            positions = [
                centre_and_scale(mean, spread) if varied else of_constant(mean)
                for mean, spread, varied in zip(trimmed.mean(0), spreads, varies, strict=True)
            ]
        centre, scale = map(list, zip(*positions, strict=True))
        settings: dict[str, Any] = {"centre": centre, "scale": scale}
        return cls(**(settings | options))

    def inputs(self) -> list[Input]:
        return [VectorInput(self.width, self.ragged or None)]

    @property
    def width(self) -> int:
        return len(self.centre)

    def constants(self) -> dict[str, Any]:
        return {"centre": self.centre, "scale": self.scale}

    def encode(self, x: "Tensor", centre: "Tensor", scale: "Tensor") -> "Tensor":
        scaled = ((x - centre) / scale).masked_fill(x != x, 0)
        return scaled.clamp(-FARTHEST, FARTHEST).float().asinh()


def may_be_a_set(values: Values) -> bool:
    """Whether short lists of one length may hold their numbers in no order, as a list of ports does."""
    return (values.fixed_length or 0) <= _LONGEST_SET
