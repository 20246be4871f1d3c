"""Finds a small part of a document that keeps its prediction, from batches of predictions alone.

Each round cuts what is left into groups along the document's own seams, and predicts without each group.
It then drops as many as it can, the least missed first. The groups get finer until they are single leaves.
"""

import heapq
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from hmilkit.explain.goal import Goal
from hmilkit.explain.parts import Part

_LEAVES_IN_A_ROUND = 16_000
_FEWEST_GROUPS, _FIRST_GROUPS = 4, 24
_MOST_CUTS = 16
_MOST_ROUNDS = 30
_BUDGET, _BUDGET_PER_LEAF = 150_000, 16
"""How many leaves the search may predict on. It counts work, not time, so that its result can be repeated."""

Predict = Callable[[Iterable[Part | None]], np.ndarray]


class Pruned(NamedTuple):
    """What is left, its outputs, and a score for each of its leaves."""

    part: Part
    outputs: np.ndarray
    scores: np.ndarray
    minimal: bool


def prune(part: Part, goal: Goal, predict: Predict) -> Pruned | None:
    """None if no leaf is needed.

    A model has seldom met an empty document, so it may give one the right prediction by chance.
    That counts only if the whole document also keeps its prediction without any one group.
    """
    outputs, budget, rounds = goal.whole, _BUDGET + _BUDGET_PER_LEAF * part.size, _MOST_ROUNDS
    count, may_be_empty = _first_count(part), bool(goal.holds(goal.empty[None])[0])
    while True:
        group_of = _groups(part, count)
        sizes = np.bincount(group_of)
        without = predict(part.only(group_of != group) for group in range(len(sizes)))
        if may_be_empty and not goal.is_overturned(without):
            return None
        may_be_empty = False
        budget, rounds = budget - len(sizes) * part.size, rounds - 1
        minimal = part.size == 1 or (len(sizes) == part.size and not goal.holds(without).any())
        if minimal or budget <= 0 or not rounds:
            return Pruned(part, outputs, (goal.effect(outputs, without) / sizes)[group_of], minimal)

        order = goal.dropping_order(outputs, without)
        tried = [np.isin(group_of, order[:cut], invert=True) for cut in _cuts(len(sizes))]
        results = predict(map(part.only, tried)) if tried else without[:0]
        budget -= sum(int(mask.sum()) for mask in tried)
        holding = [(tried[at], results[at]) for at in np.flatnonzero(goal.holds(results))]
        holding += [(group_of != at, without[at]) for at in order[goal.holds(without)[order]][:1]]
        before = part.size
        if holding:
            kept, outputs = min(holding, key=lambda each: each[0].sum())
            part = part.only(kept) or part
        if 3 * part.size > 2 * before:
            count = max(min(3 * count, budget // part.size), _FEWEST_GROUPS)
        else:
            count = max(count, _first_count(part))


def _first_count(part: Part) -> int:
    return min(max(_LEAVES_IN_A_ROUND // part.size, _FEWEST_GROUPS), _FIRST_GROUPS)


def _cuts(groups: int) -> list[int]:
    """How many groups to try dropping at once: closely spaced where few go, and where few stay."""
    steps = np.geomspace(1, max(groups / 2, 1), _MOST_CUTS // 2).round().astype(int)
    return sorted({int(cut) for cut in (*steps, *(groups - steps)) if 1 < cut < groups})


def _groups(part: Part, count: int) -> np.ndarray:
    """The group of each leaf. The largest group is cut, again and again, at its shallowest seam."""
    if count >= part.size:
        return np.arange(part.size)
    seams, starts = np.array(part.seams()), np.zeros(part.size, np.int64)
    largest = [(-part.size, 0, part.size)]
    while len(largest) < count:
        _, start, end = heapq.heappop(largest)
        inner = seams[start : end - 1]
        places = start + 1 + np.flatnonzero(inner == inner.min())
        cut = int(places[np.abs(2 * places - start - end).argmin()])
        starts[cut] = 1
        heapq.heappush(largest, (start - cut, start, cut))
        heapq.heappush(largest, (cut - end, cut, end))
    return starts.cumsum()
