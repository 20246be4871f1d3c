"""Lays out small charts, which a template draws as SVG."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hmilkit.report.numbers import round_step
from hmilkit.report.page import number

LEFT, RIGHT, TOP, BOTTOM = 64, 424, 12, 236


class Series(NamedTuple):
    """Points in the data's units. A guide is a dashed line, such as that of a perfect model."""

    name: str
    x: ArrayLike
    y: ArrayLike
    style: Literal["line", "dots", "bars", "guide"] = "line"
    tips: Sequence[str] = ()


class Axis:
    """About five round numbers that span `values`, laid out between two places of the picture."""

    def __init__(self, values: np.ndarray, whole: bool, ends: tuple[int, int]) -> None:
        low = float(values.min())
        high = float(values.max())
        step = round_step(max((high - low or abs(high) or 1) / 6, whole))
        first = floor(low / step)
        self._ticks = [at * step for at in range(first, max(ceil(high / step), first + 1) + 1)]
        self._ends = ends

    def places(self, values: ArrayLike) -> list[float]:
        """Values in the picture's units."""
        span = [self._ticks[0], self._ticks[-1]]
        return np.interp(np.asarray(values, float), span, self._ends).round(1).tolist()

    def ticks(self) -> list[tuple[float, str]]:
        """The place and label of each tick."""
        labels = (number(tick) if abs(tick) < 1e6 else f"{tick:.4g}" for tick in self._ticks)
        return list(zip(self.places(self._ticks), labels, strict=True))


@dataclass
class Chart:
    """Series on common axes."""

    title: str
    x_name: str
    y_name: str
    series: list[Series]
    note: str = ""
    whole_x: bool = False

    def __post_init__(self) -> None:
        self.x = Axis(np.concatenate([each.x for each in self.series]), self.whole_x, (LEFT, RIGHT))
        floors = [[0.0] for each in self.series if each.style == "bars"]
        heights = np.concatenate([*(each.y for each in self.series), *floors])
        self.y = Axis(heights, bool(floors), (BOTTOM, TOP))

    def points(self, series: Series) -> list[tuple[float, float]]:
        """A series in the picture's units."""
        return list(zip(self.x.places(series.x), self.y.places(series.y), strict=True))
