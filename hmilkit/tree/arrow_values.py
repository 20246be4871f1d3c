"""The plain value of each Arrow value. Documents and columns are both made from this."""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from hmilkit.tree.arrow_decoding import decoded, list_spans, union_rows
from hmilkit.tree.documents import Pairs
from hmilkit.tree.plain import instant, key_text

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def array_values(array: pa.Array) -> list[Any]:
    """The plain value of each item."""
    array = plain_scalars(decoded(array))
    kind = array.type
    if types.is_union(kind):
        fields = {code: array_values(array.field(index)) for index, code in enumerate(kind.type_codes)}
        return [fields[code][row] for row, code in enumerate(union_rows(array)[0].tolist())]
    if types.is_nested(kind):
        values = _nested(array)
        if not array.null_count:
            return values
        return [v if valid else None for v, valid in zip(values, array.is_valid().to_pylist(), strict=True)]
    if types.is_timestamp(kind):
        per_second = PER_SECOND[kind.unit]
        scale = 10**9 // per_second
        ticks = array.view(pa.int64()).to_pylist()
        return [None if t is None else instant(t // per_second, t % per_second * scale) for t in ticks]
    if types.is_interval(kind):
        return [value and list(value) for value in array.to_pylist()]
    return array.to_pylist()


def plain_scalars(array: pa.Array) -> pa.Array:
    """Numbers with a fraction as float64, durations as seconds, dates as times and times of day as text."""
    kind = array.type
    if types.is_float32(kind) or types.is_decimal(kind):  # by way of text, for the shortest decimal
        return array.cast(pa.string()).cast(pa.float64())
    if types.is_float16(kind):
        return array.cast(pa.float64())
    if types.is_duration(kind):
        return pc.divide(array.view(pa.int64()).cast(pa.float64(), safe=False), PER_SECOND[kind.unit])
    if types.is_date(kind):
        return array.cast(pa.timestamp("ms"))
    if types.is_time(kind):  # as Python writes them, whatever the unit
        text = array.cast(pa.time64("us"), safe=False).cast(pa.string())
        return pc.replace_substring(text, ".000000", "")
    return array


def map_entries(maps: pa.MapArray) -> tuple[np.ndarray, pa.Array, pa.Array]:
    """The length of each decoded map, and the keys, as text, and values of all their entries."""
    starts, ends = list_spans(maps)
    lengths = ends - starts
    entries = maps.values.slice(starts[0] if len(maps) else 0, lengths.sum())
    keys = entries.field(0)
    kind = keys.type
    if not (types.is_string(kind) or types.is_integer(kind) or types.is_date(kind)):  # these cast alike
        keys = pa.array(map(key_text, array_values(keys)), pa.large_string())
    return lengths, keys.cast(pa.large_string()), entries.field(1)


def _nested(array: pa.Array) -> list[Any]:
    kind = array.type
    if types.is_struct(kind):
        names = kind.names
        fields = [array_values(array.field(index)) for index in range(kind.num_fields)]
        rows = zip(*fields, strict=True) if fields else [()] * len(array)
        return [dict(zip(names, row, strict=True)) for row in rows]
    if types.is_map(kind):
        lengths, keys, values = map_entries(array)
        pairs = list(zip(keys.to_pylist(), array_values(values), strict=True))
        return [Pairs(pairs[start:end]) for start, end in _spans(lengths.tolist())]
    items = array_values(array.flatten())
    return [items[start:end] for start, end in _spans(array.value_lengths().fill_null(0).to_pylist())]


def _spans(lengths: list[int]) -> "pairwise[tuple[int, int]]":
    return pairwise(accumulate(lengths, initial=0))
