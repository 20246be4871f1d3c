"""Numbers, and numbers written as text."""

import re
from dataclasses import dataclass, replace
from math import ceil
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from hmilkit.errors import HmilkitError
from hmilkit.inputs.amounts import DECIMAL_MARKS
from hmilkit.inputs.coercions import looks_numeric, to_number
from hmilkit.inputs.contract import Input
from hmilkit.inputs.standard import NumberInput
from hmilkit.leaves.bins import BINS as BINS
from hmilkit.leaves.bins import bins_of as bins_of
from hmilkit.leaves.contract import Leaf, Suitability
from hmilkit.leaves.identifiers import is_counter
from hmilkit.leaves.units import is_amount, spelling_of, units_of
from hmilkit.schema.values import Values, once_per_path

if TYPE_CHECKING:
    from torch import Tensor

_FEWEST_AMOUNTS = 8
_FEW_UNITS = 16
_PADDED = re.compile(r"[+-]?\d{1,18}(\.\d+)?", re.ASCII)
_TREND = 2.0
_STEP = 0.5
"""The sizes of `s` and of one bin among the features. A larger trend favours smooth fits on little data."""
FARTHEST = 1e6
"""Scaled values are cut off here, so that any finite input gives finite float32 features."""


@dataclass
class NumericLeaf(Leaf):
    """`s = asinh((x - centre) / scale)`, and how far the number is through each bin between `edges`.

    Centre, scale and edges come from quantiles, so outliers do not squeeze the other values together.
    """

    name = "numeric"
    per_path: ClassVar[tuple[str, ...]] = ("centre", "scale", "edges", "decimal", "units")
    centre: float = 0.0
    scale: float = 1.0
    edges: tuple[float, ...] = ()
    linear: bool = False
    """Whether the edges are values of `x`, which keeps the bins of a tight cluster apart, or else of `s`."""
    decimal: str | None = None
    """The decimal mark, where numbers are written with separators or units."""
    units: dict[str, float] | None = None
    """What each unit is worth."""

    @classmethod
    def suitability(cls, values: Values) -> Suitability | None:
        if is_counter(values):
            return None
        others = values.without_words
        if holds_numbers(values):
            if 10 * values.kinds.get("number", 0) >= others.total:
                return Suitability(0.6, "numbers")
            is_plain = others.share(looks_numeric) >= 0.98 * others.share(is_amount)
            return Suitability(0.6, "numbers written as text" if is_plain else "amounts")
        if len(others.distinct) < _FEWEST_AMOUNTS:
            return None
        if others.share(_is_padded) >= 0.9:
            return Suitability(0.6, "digits that may be amounts", on_trial=others.shared >= 0.5)
        if others.share(is_amount) >= 0.05:
            return Suitability(0.6, "some numbers", on_trial=True)
        return None

    @classmethod
    def fit(cls, values: Values, **options: Any) -> Self:
        spelling = spelling_of(values.without_words)
        if options.get("units"):
            spelling.setdefault("decimal", ".")
        leaf = cls(**(spelling | options))
        if leaf.decimal not in (*DECIMAL_MARKS, None):
            raise HmilkitError(f'{values.path}: the decimal mark must be "." or ","')
        leaf = leaf.with_bins(values, options)
        if len(values.distinct) <= BINS and values.shared >= 0.9 and "edges" not in options:
            leaf.edges = ()  # so few values are categories too, which say all that bins would
        return leaf

    def with_bins(self, values: Values, options: dict[str, Any]) -> Self:
        """A copy with the bins of what its first input reads, except for settings in `options`."""
        bins = bins_of(values, self.inputs()[0].convert)
        bins["linear"] = "edges" not in options
        return replace(self, **{name: own for name, own in bins.items() if name not in options})

    def inputs(self) -> list[Input]:
        return [NumberInput(self.decimal, self.units)]

    @property
    def width(self) -> int:
        return 1 + self._bins

    @property
    def _bins(self) -> int:
        """Padded, so that most paths have one width and are encoded together."""
        if not self.edges:
            return 0
        return BINS * max(1, ceil((len(self.edges) - 1) / BINS)) if self.linear else BINS

    def constants(self) -> dict[str, Any]:
        if not self.edges:
            return {"centre": self.centre, "scale": self.scale}
        edges = np.array(self.edges[: self._bins + 1], np.float64)
        slope, middle = np.zeros((2, self._bins))
        slope[: len(edges[1:])] = _STEP / np.diff(edges)
        middle[: len(edges[1:])] = (edges[1:] + edges[:-1]) / 2
        return {"centre": self.centre, "scale": self.scale, "slope": slope, "middle": middle}

    def encode(
        self, x: "Tensor", centre: "Tensor", scale: "Tensor", slope: Any = None, middle: Any = None
    ) -> "Tensor":
        import torch

        s = ((x - centre) / scale).clamp(-FARTHEST, FARTHEST).float().asinh()[:, None]
        if slope is None:
            return s * _TREND
        if self.linear:
            steps = ((x[:, None] - middle) * slope).float()
        else:
            steps = (s - middle.float()) * slope.float()
        return torch.cat([s * _TREND, steps.clamp(-_STEP / 2, _STEP / 2)], 1)


@once_per_path
def holds_numbers(values: Values) -> bool:
    """Whether the values, markers aside, are numbers in some spelling, and not codes."""
    others = values.without_words
    if 10 * values.kinds.get("number", 0) >= others.total > 0:
        return True
    amounts = others.share(is_amount)
    if amounts < 0.6 or amounts < 0.98 * others.share(_is_decimal_text):
        return False
    if others.share(looks_numeric) >= 0.6:
        return 2 * others.total > values.total or len(others.distinct) >= _FEWEST_AMOUNTS
    return len(others.distinct) >= _FEWEST_AMOUNTS and len(units_of(others)) <= _FEW_UNITS


def _is_decimal_text(value: Any) -> bool:
    return type(value) is str and to_number(value) is not None


def _is_padded(value: Any) -> bool:
    return type(value) is str and bool(_PADDED.fullmatch(value))
