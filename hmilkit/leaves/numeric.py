"""Numbers, and numbers written as text."""

from collections.abc import Callable
from dataclasses import dataclass
from math import asinh
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from hmilkit.inputs.coercions import looks_numeric, to_number
from hmilkit.inputs.contract import Input
from hmilkit.inputs.standard import NumberInput
from hmilkit.leaves.contract import Leaf, Suitability
from hmilkit.leaves.identifiers import is_counter
from hmilkit.leaves.rounding import centre_and_scale, of_constant
from hmilkit.schema.values import Values

if TYPE_CHECKING:
    from torch import Tensor

BINS = 16
_TREND, _STEP = 2.0, 0.5
"""The sizes of `s` and of one bin among the features. A larger trend favours smooth fits on little data."""
FARTHEST = 1e6
"""Scaled values are cut off here, so that any finite input gives finite float32 features."""


@dataclass
class NumericLeaf(Leaf):
    """`s = asinh((x - centre) / scale)`, and how far `s` is through each bin between `edges`.

    Centre, scale and edges come from quantiles, so outliers do not squeeze the other values together.
    """

    name = "numeric"
    per_path: ClassVar[tuple[str, ...]] = ("centre", "scale", "edges")
    centre: float = 0.0
    scale: float = 1.0
    edges: tuple[float, ...] = ()

    @classmethod
    def suitability(cls, values: Values) -> Suitability | None:
        numeric = values.share(looks_numeric)
        written = values.share(lambda value: type(value) is str and to_number(value) is not None)
        true_numbers = values.kinds.get("number", 0) / values.total
        if is_counter(values):
            return None
        if true_numbers >= 0.1:
            return Suitability(0.6, "numbers")
        if numeric >= 0.6 and numeric >= 0.98 * written:
            return Suitability(0.6, "numbers written as text")
        return None

    @classmethod
    def fit(cls, values: Values, **options: Any) -> Self:
        settings = bins_of(values, to_number)
        if len(values.distinct) <= BINS and values.shared >= 0.9:
            settings["edges"] = ()  # so few values are categories too, which say all that bins would
        return cls(**(settings | options))

    def inputs(self) -> list[Input]:
        return [NumberInput()]

    @property
    def width(self) -> int:
        return 1 + BINS * bool(self.edges)

    def constants(self) -> dict[str, Any]:
        if not self.edges:
            return {"centre": self.centre, "scale": self.scale}
        edges = np.array(self.edges[: BINS + 1], np.float64)
        slope, start = np.zeros((2, BINS))
        slope[: len(edges[1:])] = _STEP / np.diff(edges)
        start[: len(edges[1:])] = (edges[1:] + edges[:-1]) / 2
        return {"centre": self.centre, "scale": self.scale, "slope": slope, "middle": start}

    def encode(
        self, x: "Tensor", centre: "Tensor", scale: "Tensor", slope: Any = None, middle: Any = None
    ) -> "Tensor":
        import torch

        s = ((x - centre) / scale).clamp(-FARTHEST, FARTHEST).float().asinh()[:, None]
        if slope is None:
            return s * _TREND
        return torch.cat([s * _TREND, ((s - middle.float()) * slope.float()).clamp(-_STEP / 2, _STEP / 2)], 1)


def bins_of(values: Values, convert: Callable[[Any], float | None]) -> dict[str, Any]:
    """Centre, scale and edges from quantiles, rounded so that they are no document's exact values."""
    levels = [0.0, *np.linspace(0.002, 0.998, BINS + 1).tolist(), 1.0]
    found = values.quantiles(levels, convert) or [0.0] * len(levels)
    least, *quantiles, greatest = np.clip(found, -1e300, 1e300).tolist()
    if least == greatest:
        centre, scale = of_constant(least)
        return {"centre": centre, "scale": scale, "edges": ()}
    spreads = [(quantiles[-1 - at] - quantiles[at]) / 2 for at in (BINS // 4, 1, 0)]
    spread = next((spread for spread in spreads if spread > 1e-300), 1.0)
    centre, scale = centre_and_scale(quantiles[BINS // 2], spread)
    scaled = np.clip([(quantile - centre) / scale for quantile in quantiles], -FARTHEST, FARTHEST)
    return {"centre": centre, "scale": scale, "edges": tuple(sorted({round(asinh(s), 2) for s in scaled}))}
