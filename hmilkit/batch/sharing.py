"""Stores equal values and equal subtrees once, so that a network computes each once.

They are compared by a 64-bit hash.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from hmilkit.batch.layout import Layout
from hmilkit.batch.parts import Group, Level, Text
from hmilkit.tree.hashing import mixed, run_sums, text_hashes

_FEW = 256
"""Up to this many items, finding the equal ones costs more than it saves."""


def with_shared_rows(layout: Layout, levels: Sequence[Level]) -> list[Level]:
    """The levels with one of each set of equal items."""
    levels = list(levels)
    if sum(len(level.items) for level in levels[1:]) <= _FEW:
        return levels
    hashes: dict[int, np.ndarray] = {}
    for index in range(len(levels) - 1, 0, -1):
        level = levels[index]
        children = layout.child_levels[index]
        factors = _salts(len(children) + level.cells.shape[1]) | np.uint64(1)
        own = level.cells.view(np.uint64) @ factors[len(children) :]
        for child, factor in zip(children, factors, strict=False):
            own += run_sums(hashes.pop(child)[levels[child].items], levels[child].offsets) * factor
        kept, codes = _firsts(own)
        hashes[index] = mixed(own[kept])
        if len(kept) < len(own):
            levels[index] = Level(level.cells[kept], level.offsets, codes[level.items])
            for child in children:
                levels[child] = levels[child].for_parents(kept)
    return levels


def with_shared_values(group: Group) -> tuple[Group, np.ndarray]:
    """The group with one of each set of equal values, and the new row of each old one."""
    hashes = group.members.view(np.uint64)
    for source in group.inputs:
        if isinstance(source, Text):
            own = text_hashes(*source)
        elif source.ndim == 1:
            own = source.view(np.uint64)
        else:
            own = mixed(source.view(np.uint64) + _salts(source.shape[1])).sum(1)
        hashes = mixed(hashes) + own
    kept, codes = _firsts(hashes)
    return group if len(kept) == len(codes) else group.take(kept), codes


def _salts(count: int) -> np.ndarray:
    return mixed(np.arange(count, dtype=np.uint64))


def _firsts(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row for each distinct hash, and which of those each row equals."""
    encoded = pa.array(hashes).dictionary_encode()
    codes = encoded.indices.to_numpy().astype(np.int64)
    kept = np.empty(len(encoded.dictionary), np.int64)
    kept[codes] = np.arange(len(codes))
    return kept, codes
