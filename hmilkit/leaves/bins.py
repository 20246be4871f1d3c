"""Fits the centre, scale and bins of numbers, so that neither outliers, sentinels nor gaps flatten them."""

from collections.abc import Callable
from math import floor, frexp, ldexp
from typing import Any

import numpy as np

from hmilkit.leaves.rounding import centre_and_scale, of_constant
from hmilkit.schema.values import Values

BINS = 16
MOST_BINS = 4 * BINS
_LARGEST = 1e300
_GAP = 10
"""A cluster ends where the next number is this many times further off than its own last few span."""


def bins_of(values: Values, convert: Callable[[Any], float | None]) -> dict[str, Any]:
    """Centre, scale, and edges at quantiles and around clusters. None is one document's exact value."""
    numbers, weights, shared = values.numbers(convert)
    numbers = numbers.clip(-_LARGEST, _LARGEST)
    if len(numbers) < 2:
        centre, scale = of_constant(numbers[0] if len(numbers) else 0.0)
        return {"centre": centre, "scale": scale, "edges": ()}
    levels = np.linspace(0.002, 0.998, BINS + 1)
    below = _capped(weights).cumsum()
    ranks = below.searchsorted(levels * below[-1])
    quantiles = numbers[ranks].tolist()
    spreads = [(quantiles[-1 - at] - quantiles[at]) / 2 for at in (BINS // 4, 1, 0)]
    spread = next((spread for spread in spreads if spread > 1 / _LARGEST), 1.0)
    centre, scale = centre_and_scale(quantiles[BINS // 2], spread)
    chosen = [*ranks.tolist(), *_cluster_ends(numbers)]
    edges = np.unique([numbers[at] if shared[at] else _blurred(numbers, at) for at in chosen])
    distinct = np.diff(edges, prepend=-np.inf) > 1 / _LARGEST
    return {"centre": centre, "scale": scale, "edges": tuple(edges[distinct].tolist())}


def _capped(weights: np.ndarray) -> np.ndarray:
    """No number, such as a sentinel, takes up more than one bin."""
    for _ in range(12 if len(weights) > BINS else 0):
        weights = np.minimum(weights, weights.sum() / BINS)
    return weights


def _cluster_ends(numbers: np.ndarray) -> list[int]:
    """The positions of the numbers that face the widest gaps."""
    reach = max(8, len(numbers) // 100)
    spans = numbers[reach:] - numbers[:-reach]
    gaps = np.diff(numbers)
    after = gaps[reach:] - _GAP * spans[:-1]
    before = gaps[:-reach] - _GAP * spans[1:]
    excess = np.concatenate([after, before])
    positions = np.concatenate([reach + np.arange(len(after)), 1 + np.arange(len(before))])
    widest = np.argsort(-excess)[: MOST_BINS - BINS]
    return positions[widest[excess[widest] > 0]].tolist()


def _blurred(numbers: np.ndarray, at: int) -> float:
    """A fixed point of a grid that is so coarse that several neighbouring numbers share a cell."""
    reach = max(4, len(numbers) // 100)
    neighbours = [numbers[other] for other in (at - reach, at + reach) if 0 <= other < len(numbers)]
    span = min((abs(other - numbers[at]) for other in neighbours), default=np.ptp(numbers) / 2)
    cell = ldexp(0.5, frexp(max(span, abs(numbers[at]) / 2**50, 1 / _LARGEST))[1])
    return (floor(numbers[at] / cell) + 3 / 7) * cell
