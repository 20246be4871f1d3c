"""The histograms of one path. Like a model file, they hold no text that only one document had."""

import re
from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from math import isfinite
from typing import TypedDict

import numpy as np

from hmilkit.inputs.coercions import LONGEST_KEY, looks_numeric, to_number, to_text
from hmilkit.report.page import number, shown
from hmilkit.schema.stats import PathStats
from hmilkit.schema.values import Values

_BARS = 12
_SHORTENED = re.compile(r"…[0-9a-f]{16}$")

Bars = list[tuple[str, int]]


class Histogram(TypedDict):
    """A label and a count for each bar."""

    title: str
    bars: Bars


def histograms(stats: PathStats) -> list[Histogram]:
    """Those that suit the path's values, the most telling first."""
    found = _of_scalars(Values(stats)) if stats.scalars else {}
    found["List lengths"] = _binned(stats.lengths)
    return [{"title": title, "bars": bars} for title, bars in found.items() if bars]


def _of_scalars(values: Values) -> dict[str, Bars]:
    numbers: Counter[float] = Counter()
    lengths: Counter[float] = Counter()
    years: Counter[float] = Counter()
    texts: Counter[str | None] = Counter()
    shared, long = values.vocabulary(_BARS), 0
    numeric = values.share(looks_numeric) > 0.9
    for value, count in zip(values.distinct, values.counts.tolist(), strict=True):
        if type(value) is float or (numeric and looks_numeric(value)):
            if (own := to_number(value)) is not None:
                numbers[own] += count
        elif isinstance(value, datetime):
            years[value.year] += count
        elif type(value) is str and _SHORTENED.search(value):
            long += count
        elif isinstance(value, str | bytes):
            lengths[len(value)] += count
    for value, count in zip(values.distinct[: 20 * _BARS], values.counts.tolist(), strict=False):
        texts[to_text(value)] += count
    commonest = [(shown(text) or '""', texts[text]) for text in shared if texts[text]]
    if len(numbers) == len(values.distinct) <= _BARS:
        return {"Values": _binned(numbers)}
    covered = sum(count for _, count in commonest)
    others = {
        "Numbers": _binned(numbers),
        "Years": [(label.replace(",", ""), count) for label, count in _binned(years)],
        "Lengths of text": _binned(lengths) + [(f"over {LONGEST_KEY} bytes", long)] * bool(long),
    }
    if covered == values.total:
        return {"Values": commonest}
    top = {"Commonest values": commonest}
    return top | others if 2 * covered > values.total else others | top


def _binned(counts: Mapping[float, int] | Mapping[int, int]) -> Bars:
    """A bar for each number if they are few. Otherwise even bins, and one for each far tail."""
    ordered = sorted(counts.items())
    if len(ordered) <= _BARS:
        return [(number(value), count) for value, count in ordered]
    points, weights = np.array(ordered, np.float64).T
    low, high = np.quantile(points, [0.02, 0.98], weights=weights, method="inverted_cdf").tolist()
    if not high > low or points[-1] / 3 - points[0] / 3 < high - low:
        low, high = points[0], points[-1]
    whole, step = not (points % 1).any() and abs(high) + abs(low) < 1e15, high / _BARS - low / _BARS
    if whole:
        step = np.ceil((high + 1 - low) / _BARS)
    starts = [start for at in range(_BARS) if isfinite(start := low + at * step) and start <= high]
    ends = [*(start - whole for start in starts[1:]), high]
    inside = (points >= low) & (points <= high)
    totals = np.bincount(np.searchsorted(starts, points[inside], "right") - 1, weights[inside], len(starts))
    bars = list(zip(starts, ends, totals, strict=True))
    if (below := points < low).any():
        bars.insert(0, (points[0], points[below][-1], weights[below].sum()))
    if (above := points > high).any():
        bars.append((points[above][0], points[-1], weights[above].sum()))
    return [(" to ".join(dict.fromkeys(map(number, ends))), int(total)) for *ends, total in bars]
