"""Arrow columns as plain documents, converted a column at a time."""

from itertools import accumulate, pairwise
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from hmilkit.formats.collector import uncollected
from hmilkit.formats.values import instant, key_text
from hmilkit.tree.documents import Document, Pairs

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def table_documents(table: pa.RecordBatch) -> list[Document]:
    """One object per row."""
    return uncollected(_objects, table.schema.names, table.columns, table.num_rows)


def array_values(array: pa.Array) -> list[Any]:
    """The plain value of each item."""
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return array_values(array.storage)
    if types.is_dictionary(kind):
        known = array_values(array.dictionary)
        return [None if index is None else known[index] for index in array.indices.to_pylist()]
    if types.is_run_end_encoded(kind):
        return array_values(pc.run_end_decode(array))
    if types.is_union(kind):
        return [None if not item.is_valid else array_values(pa.repeat(item.value, 1))[0] for item in array]
    if types.is_nested(kind):
        values = _nested(array)
        if array.null_count:
            return [
                v if valid else None for v, valid in zip(values, array.is_valid().to_pylist(), strict=True)
            ]
        return values
    if types.is_float32(kind) or types.is_decimal(kind):  # by way of text, for the shortest decimal
        return array.cast(pa.string()).cast(pa.float64()).to_pylist()
    if types.is_float16(kind):
        return array.cast(pa.float64()).to_pylist()
    return _temporal(array) if types.is_temporal(kind) else array.to_pylist()


def _objects(names: list[str], columns: list[pa.Array], count: int) -> list[Any]:
    rows = zip(*map(array_values, columns), strict=True) if columns else [()] * count
    return [dict(zip(names, row, strict=True)) for row in rows]


def _nested(array: pa.Array) -> list[Any]:
    kind = array.type
    if types.is_struct(kind):
        return _objects([field.name for field in kind], array.flatten(), len(array))
    if types.is_map(kind):
        entries = array.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
        keys, values = map(array_values, entries.flatten().flatten())
        pairs = list(zip(map(key_text, keys), values, strict=True))
        return [Pairs(pairs[start:end]) for start, end in _spans(entries)]
    items = array_values(array.flatten())
    return [items[start:end] for start, end in _spans(array)]


def _spans(lists: pa.Array) -> "pairwise[tuple[int, int]]":
    return pairwise(accumulate(pc.list_value_length(lists).fill_null(0).to_pylist(), initial=0))


def _temporal(array: pa.Array) -> list[Any]:
    kind = array.type
    if types.is_time(kind):
        return array.cast(pa.string()).to_pylist()
    if types.is_interval(kind):
        return [
            value and dict(zip(("months", "days", "nanoseconds"), value, strict=True))
            for value in array.to_pylist()
        ]
    if types.is_date32(kind):
        array = array.cast(pa.timestamp("s"))
    per_second = _PER_SECOND[getattr(array.type, "unit", "ms")]
    ticks = array.view(pa.int64()).to_pylist()
    if types.is_duration(kind):
        return [None if tick is None else tick / per_second for tick in ticks]
    scale = 10**9 // per_second
    return [None if t is None else instant(t // per_second, t % per_second * scale) for t in ticks]
