"""Tells objects whose keys are data, such as `{"numpy": "1.2", ...}`, from records with fields."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from hmilkit.tree.documents import Document
from hmilkit.tree.paths import Path

EARLY_KEYS = 256
"""With more keys than this, the decision is taken while reading, to bound memory."""
RARE = 0.05
"""A key is rare if at most this share of the objects has it."""

_MOST_FIELDS = 10_000
_FEWEST_KEYS = 24
_FEWEST_OBJECTS = 5
_MANY_OBJECTS = 100
_WIDEST_RECURSION = 64
_CROWDED_PATHS = 2000


def keys_are_data(key_counts: np.ndarray, objects: int, one_kind: bool) -> bool:
    """Whether most keys are rare, and rare keys hold much of the content.

    Less content is enough when all values are of `one_kind`.
    """
    if len(key_counts) > _MOST_FIELDS:
        return True
    if len(key_counts) < _FEWEST_KEYS or objects < _FEWEST_OBJECTS:
        return False
    rare = key_counts[key_counts <= max(1, RARE * objects)]
    return 2 * len(rare) >= len(key_counts) and rare.sum() >= (0.15 if one_kind else 0.5) * key_counts.sum()


def has_scarce_keys(scarce_counts: np.ndarray, objects: int) -> bool:
    """Whether the keys that are each too scarce to learn from are many, and together not scarce."""
    return (
        objects >= _MANY_OBJECTS and len(scarce_counts) >= _FEWEST_KEYS and 4 * scarce_counts.sum() >= objects
    )


class Folding:
    """Decides which objects of one chunk become maps before the schema is known, so that paths stay few.

    Unfolded, a tree such as `{"left": {...}, "right": {...}}` has a path for nearly each of its nodes.
    """

    def __init__(self) -> None:
        self._branching: set[str] = set()
        self._paths = 0
        self._crowded = self._passed_over = False

    def has_data_keys(self, key_counts: np.ndarray, objects: int, values: Sequence[Document]) -> bool:
        """Whether objects are folded now. With few keys that is left to the schema, unless paths crowd."""
        if len(key_counts) < _FEWEST_KEYS or not keys_are_data(key_counts, objects, one_kind=True):
            return False
        types = set(map(type, values))
        if not keys_are_data(key_counts, objects, one_kind=len(types) == 1):
            return False
        if len(key_counts) > EARLY_KEYS:
            return True
        nests = any(issubclass(each, dict | list) for each in types)
        self._passed_over |= nests
        return nests and self._crowded

    @property
    def pools(self) -> bool:
        """Whether paths were found to multiply, so that even the common keys of a map must share one."""
        return self._crowded or bool(self._branching)

    def branches(self, objects: Sequence[dict[Any, Document]]) -> bool:
        """Whether objects are nodes of a recursion that was found to be too wide."""
        if not self._branching:
            return False
        entries = [entry for each in objects for entry in each.items() if entry[0] in self._branching]
        return len(dict(entries)) > 1 and any(isinstance(value, dict | list) for _, value in entries)

    def widens(self, paths: Sequence[Path]) -> bool:
        """Look at the paths of one depth. True means that more is folded from now on, so start again."""
        self._paths += len(paths)
        keys = _branching_keys({path[:-1] for path in paths}) if len(paths) > _WIDEST_RECURSION else set()
        crowded = self._passed_over and self._paths > _CROWDED_PATHS
        if keys <= self._branching and (self._crowded or not crowded):
            return False
        self._branching |= keys
        self._crowded, self._paths = self._crowded or crowded, 0
        return True


def _branching_keys(paths: set[Path]) -> set[str]:
    """The keys at which recursive paths of one length part ways, if there are too many such paths."""
    starts = {}
    for path in paths:
        uses = Counter(step for step in path if isinstance(step, str))
        if uses.total() - len(uses) >= 2:
            starts[path] = next(at for at, step in enumerate(path) if uses[step] > 1)  # type: ignore[index]
    if len(starts) <= _WIDEST_RECURSION:
        return set()
    forks = [at for at, steps in enumerate(zip(*starts, strict=True)) if len(set(steps)) > 1]
    steps = {path[at] for path, start in starts.items() for at in forks if at >= start}
    return {step for step in steps if isinstance(step, str)}
