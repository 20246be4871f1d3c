"""Lays out small charts, which a template draws as SVG."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil, floor, log10
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hmilkit.report.page import number

LEFT, RIGHT, TOP, BOTTOM = 64, 424, 12, 236


class Series(NamedTuple):
    """Points in the data's units. A guide is a dashed line, such as that of a perfect model."""

    name: str
    x: ArrayLike
    y: ArrayLike
    style: Literal["line", "dots", "bars", "guide"] = "line"
    tips: Sequence[str] = ()


@dataclass
class Chart:
    """Series on common axes."""

    title: str
    x_name: str
    y_name: str
    series: list[Series]
    note: str = ""
    whole_x: bool = False
    x_ticks: list[float] = field(init=False)
    y_ticks: list[float] = field(init=False)

    def __post_init__(self) -> None:
        self.x_ticks = _ticks(np.concatenate([each.x for each in self.series]), self.whole_x)
        floors = [[0.0] for each in self.series if each.style == "bars"]
        self.y_ticks = _ticks(np.concatenate([*(each.y for each in self.series), *floors]), bool(floors))

    def points(self, series: Series) -> list[tuple[float, float]]:
        """A series in the picture's units."""
        return list(zip(self._across(series.x), self._up(series.y), strict=True))

    def columns(self) -> list[tuple[float, str]]:
        """The place and label of each tick on the horizontal axis."""
        return list(zip(self._across(self.x_ticks), map(_label, self.x_ticks), strict=True))

    def rows(self) -> list[tuple[float, str]]:
        """The same for the vertical axis."""
        return list(zip(self._up(self.y_ticks), map(_label, self.y_ticks), strict=True))

    def _across(self, x: ArrayLike) -> list[float]:
        return np.interp(np.asarray(x, float), _ends(self.x_ticks), [LEFT, RIGHT]).round(1).tolist()

    def _up(self, y: ArrayLike) -> list[float]:
        return np.interp(np.asarray(y, float), _ends(self.y_ticks), [BOTTOM, TOP]).round(1).tolist()


def _ends(ticks: list[float]) -> list[float]:
    return [ticks[0], ticks[-1]]


def _label(tick: float) -> str:
    return number(tick) if abs(tick) < 1e6 else f"{tick:.4g}"


def _ticks(values: np.ndarray, whole: bool) -> list[float]:
    """About five round numbers that span `values`."""
    low, high = float(values.min()), float(values.max())
    rough = max((high - low or abs(high) or 1) / 6, whole)
    unit = 10.0 ** floor(log10(rough))
    step = next(unit * each for each in (1, 2, 5, 10) if unit * each >= rough)
    first = floor(low / step)
    return [at * step for at in range(first, max(ceil(high / step), first + 1) + 1)]
