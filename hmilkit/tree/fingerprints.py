"""A number for each document that only its copies share.

Key order, nulls and empty objects make no difference, and neither does folding an object into a map.
"""

from collections import defaultdict
from zlib import crc32

import numpy as np
import pyarrow as pa

from hmilkit.tree.columns import Column, offsets_of
from hmilkit.tree.hashing import mixed, run_sums, value_hashes

_SPARE_BITS = 11
"""Without them, a fingerprint is exact as a float64 and in any JSON."""


def fingerprints(root: Column) -> np.ndarray:
    """An int64 of 0 or more for each row of `root`."""
    return (mixed(_level_hashes(root, 0)) >> _SPARE_BITS).astype(np.int64)


def _level_hashes(top: Column, depth: int) -> np.ndarray:
    """For each row, the sum of the hash of each value times the factors of its keys."""
    hashes = np.zeros(top.size, np.uint64)
    scalars: defaultdict[str, list[tuple[np.ndarray, pa.Array, np.uint64]]] = defaultdict(list)
    columns, factors = [top], np.ones(1, np.uint64)
    while columns:
        depth += 1
        for column, factor in zip(columns, factors, strict=True):
            for kind, (rows, values) in column.scalars.items():
                scalars[kind].append((rows, values, factor))
            if lists := column.lists:
                hashes[lists.rows] += _list_hashes(lists.lengths, _level_hashes(lists.items, depth)) * factor
            if maps := column.maps:
                entries = _level_hashes(maps.values, depth) * _key_factors(maps.keys, depth)
                hashes[maps.rows] += run_sums(entries, offsets_of(maps.lengths)) * factor
        columns, factors = _fields_of(columns, factors, depth)
    for kind, parts in scalars.items():
        rows_of, arrays, own_factors = zip(*parts, strict=True)
        own = value_hashes(pa.concat_arrays(arrays)) ^ np.uint64(crc32(kind.encode()))
        np.add.at(hashes, np.concatenate(rows_of), own * np.repeat(own_factors, list(map(len, arrays))))
    return hashes


def _fields_of(columns: list[Column], factors: np.ndarray, depth: int) -> tuple[list[Column], np.ndarray]:
    fields = [column.objects.fields if column.objects else {} for column in columns]
    keys = [key for own in fields for key in own]
    if not keys:
        return [], factors[:0]
    below = factors.repeat(list(map(len, fields))) * _key_factors(pa.array(keys, pa.large_string()), depth)
    return [child for own in fields for child in own.values()], below


def _key_factors(keys: pa.Array, depth: int) -> np.ndarray:
    return mixed(value_hashes(keys) + np.uint64(depth)) | np.uint64(1)


def _list_hashes(lengths: np.ndarray, items: np.ndarray) -> np.ndarray:
    offsets = offsets_of(lengths)
    positions = np.arange(len(items)) - offsets[:-1].repeat(lengths)
    return run_sums(mixed(items + positions.view(np.uint64)), offsets)
