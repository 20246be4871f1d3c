"""Tells objects whose keys are data, such as `{"numpy": "1.2", ...}`, from records with fields."""

import numpy as np

EARLY_KEYS = 256
"""With more keys than this, the decision is taken while reading, to bound memory."""

_MOST_FIELDS = 10_000
_FEWEST_KEYS = 24
_FEWEST_OBJECTS = 5
_RARE = 0.05


def keys_are_data(key_counts: np.ndarray, objects: int, one_kind: bool) -> bool:
    """Whether most keys are rare, and rare keys hold much of the content.

    Less content is enough when all values are of `one_kind`.
    """
    if len(key_counts) > _MOST_FIELDS:
        return True
    if len(key_counts) < _FEWEST_KEYS or objects < _FEWEST_OBJECTS:
        return False
    rare = key_counts[key_counts <= max(1, _RARE * objects)]
    return 2 * len(rare) >= len(key_counts) and rare.sum() >= (0.15 if one_kind else 0.5) * key_counts.sum()
