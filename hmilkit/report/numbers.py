"""The numbers of one path as a report may show them: exact only where several documents had them."""

from collections import Counter
from collections.abc import Callable, Mapping
from math import floor, log10

import numpy as np

from hmilkit.report.page import number

BARS = 12
Bars = list[tuple[str, int]]

_LARGEST = 1e300


class Numbers:
    """Counted numbers. `is_public` tells those that may be shown as they are."""

    def __init__(
        self,
        counts: Mapping[float, int] | Mapping[int, int],
        is_public: Callable[[float], bool] | None = None,
    ) -> None:
        self._counts = sorted(counts.items())
        self._is_public = is_public or (lambda _: True)
        points, self._weights = np.array(self._counts, np.float64).reshape(-1, 2).T
        self._points = points.clip(-_LARGEST, _LARGEST)
        self._low, self._high = self._bulk() if counts else (0.0, 0.0)
        self._step = round_step((self._high - self._low) / (BARS - 1))
        if not (self._points % 1).any():
            self._step = max(self._step, 1.0)
        if len(counts) <= 2 * BARS and is_public:  # so few would each be found from their bin
            self._step = max(self._step, round_step(max(-self._low, self._high) / 100))

    def __len__(self) -> int:
        return len(self._counts)

    def label(self, value: float) -> str:
        """One number: exact, or else to about two digits, or to its bin if that is finer."""
        if self._is_public(value):
            return number(value)
        value = min(max(value, -_LARGEST), _LARGEST)
        outside = max(self._low - value, value - self._high)
        step = min(round_step(abs(value) / 100), max(self._step, round_step(outside / 10)))
        return f"about {number(round(value / step) * step)}"

    def bars(self) -> Bars:
        """A bar for each number if they are few. Otherwise bins between round numbers, and each far tail."""
        if len(self._counts) <= BARS:
            totals: Counter[str] = Counter()
            for value, count in self._counts:
                totals[self.label(value)] += count
            return list(totals.items())
        edges = np.arange(floor(self._low / self._step), floor(self._high / self._step) + 2.0) * self._step
        below, *inside, above = (
            np.bincount(edges.searchsorted(self._points, "right"), self._weights, len(edges) + 1)
            .astype(int)
            .tolist()
        )
        are_whole = not (self._points % 1).any()
        ends = edges[1:] - 1 if are_whole else edges[1:]
        labels = [" to ".join(dict.fromkeys(map(number, pair))) for pair in zip(edges, ends, strict=False)]
        bars = list(zip(labels, inside, strict=True))
        if below:
            bars.insert(0, (f"under {number(edges[0])}", below))
        if above:
            bars.append((f"{number(edges[-1])} or more", above))
        return bars

    def _bulk(self) -> tuple[float, float]:
        """The range of the numbers, without tails that lie far out."""
        least, greatest = self._points[[0, -1]].tolist()
        low, high = np.quantile(self._points, [0.02, 0.98], weights=self._weights, method="inverted_cdf")
        return (float(low), float(high)) if 0 < 3 * (high - low) <= greatest - least else (least, greatest)


def round_step(least: float) -> float:
    """The smallest of 1, 2 or 5 times a power of ten that is at least `least`."""
    least = max(least, 1 / _LARGEST)
    power = 10.0 ** floor(log10(least))
    return next(factor * power for factor in (1, 2, 5, 10, 20) if factor * power >= least)
