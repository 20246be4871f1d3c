"""Turns nested Arrow arrays into columns, without making Python values of them."""

from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmilkit.tree.columns import (
    ARROW_TYPES,
    EPOCH,
    EXACT_INTEGERS,
    MICROSECOND,
    Column,
    Lists,
    Maps,
    Objects,
    Scalars,
)
from hmilkit.tree.paths import Path, Wild
from hmilkit.tree.shred import check_depth, shred_rows

_TIME_RANGE = [(end.replace(tzinfo=UTC) - EPOCH) // MICROSECOND for end in (datetime.min, datetime.max)]
_MICROSECONDS_IN = {"s": 1_000_000, "ms": 1000, "us": 1}
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)


def from_arrow(table: pa.RecordBatch) -> Column:
    """The root column of a table whose rows are documents."""
    return _level(table.to_struct_array(), ())


def _level(array: pa.Array, path: Path) -> Column:
    return _column(array, np.arange(len(array)), len(array), path)


def _column(array: pa.Array, rows: np.ndarray, size: int, path: Path) -> Column:
    check_depth(path, len(path))
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_string_view(array.type):
        array = array.cast(pa.large_string())
    elif pa.types.is_binary_view(array.type):
        array = array.cast(pa.large_binary())
    if array.null_count:
        valid = array.is_valid().to_numpy(zero_copy_only=False)
        column = _column(_without_views(array).drop_null(), rows[valid], size, path)
        column.nulls = rows[~valid]
        return column
    column, kind = Column(size), array.type
    if not len(array):
        return column
    if pa.types.is_struct(kind):
        children = zip(kind.names, array.flatten(), strict=True)
        fields = {key: _column(child, rows, size, (*path, key)) for key, child in children}
        column.objects = Objects(rows, 0 if fields else len(rows), fields)
    elif pa.types.is_map(kind):
        offsets = array.offsets.to_numpy().astype(np.int64)
        keys, values = array.values.slice(offsets[0], offsets[-1] - offsets[0]).flatten()
        text = keys.cast(pa.large_string())
        column.maps = Maps(rows, np.diff(offsets), text, _level(values, (*path, Wild.VALUES)))
    elif isinstance(kind, _LISTS):
        lengths = array.value_lengths().to_numpy().astype(np.int64)
        column.lists = Lists(rows, lengths, _level(array.flatten(), (*path, Wild.ITEMS)))
    elif scalars := _scalars(array):
        column.scalars[scalars[0]] = Scalars(rows, scalars[1].cast(ARROW_TYPES[scalars[0]]))
    else:
        return shred_rows(array.to_pylist(), rows, size, path)
    return column


def _without_views(array: pa.Array) -> pa.Array:
    """Arrow cannot filter string views, even nested ones."""

    def plain(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_struct(kind):
            return pa.struct([child.with_type(plain(child.type)) for child in kind])
        if isinstance(kind, _LISTS):
            return pa.large_list(plain(kind.value_type))
        if pa.types.is_binary_view(kind):
            return pa.large_binary()
        return pa.large_string() if pa.types.is_string_view(kind) else kind

    return array.cast(plain(array.type)) if "_view" in str(array.type) else array


def _scalars(array: pa.Array) -> tuple[str, pa.Array] | None:
    kind = array.type
    if pa.types.is_boolean(kind):
        return "bool", array
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return "string", array
    if pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
        return "bytes", array
    if pa.types.is_float32(kind):  # by its shortest decimal, as JSON would hold it
        return "number", array.cast(pa.string())
    if pa.types.is_floating(kind):
        return "number", array
    if pa.types.is_integer(kind):
        ends = pc.min_max(array).as_py().values()
        return ("number", array) if max(map(abs, ends)) <= EXACT_INTEGERS else None
    if pa.types.is_date(kind):
        return _scalars(array.cast(pa.timestamp("ms")))
    if pa.types.is_timestamp(kind):
        ticks = array.cast(pa.int64()).to_numpy()
        if kind.unit == "ns":
            return "time", pa.array(ticks // 1000)
        scale = _MICROSECONDS_IN[kind.unit]
        return "time", pa.array(ticks.clip(*(end // scale for end in _TIME_RANGE)) * scale)
    return None
