"""Turns nested Arrow arrays into columns, without making Python values of the usual kinds."""

from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from hmilkit.tree.arrow_decoding import decoded
from hmilkit.tree.arrow_values import PER_SECOND, array_values, map_entries, plain_scalars
from hmilkit.tree.columns import ARROW_TYPES, EXACT_INTEGERS, Column, Lists, Maps, Objects, Scalars
from hmilkit.tree.paths import Path, Wild
from hmilkit.tree.shred import check_depth, shred_rows

_FIRST_SECOND = int(datetime(1, 1, 1, tzinfo=UTC).timestamp())
_LAST_SECOND = int(datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC).timestamp())
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


def from_arrow(table: pa.RecordBatch) -> Column:
    """The root column of a table whose rows are documents."""
    return _level(decoded(table.to_struct_array()), ())


def _level(array: pa.Array, path: Path) -> Column:
    return _column(array, np.arange(len(array)), len(array), path)


def _column(array: pa.Array, rows: np.ndarray, size: int, path: Path) -> Column:
    check_depth(path, len(path))
    if array.null_count:
        valid = array.is_valid().to_numpy(zero_copy_only=False)
        column = _column(array.drop_null(), rows[valid], size, path)
        column.nulls = rows[~valid]
        return column
    column = Column(size)
    kind = array.type
    if not len(array):
        return column
    if types.is_struct(kind):
        fields = {
            key: _column(array.field(index), rows, size, (*path, key)) for index, key in enumerate(kind.names)
        }
        column.objects = Objects(rows, 0 if fields else len(rows), fields)
    elif types.is_map(kind) and (maps := _maps(array, rows, path)):
        column.maps = maps
    elif isinstance(kind, _LISTS) and not types.is_map(kind):
        lengths = array.value_lengths().to_numpy().astype(np.int64)
        column.lists = Lists(rows, lengths, _level(array.flatten(), (*path, Wild.ITEMS)))
    elif scalars := _scalars(plain_scalars(array)):
        column.scalars[scalars[0]] = Scalars(rows, scalars[1].cast(ARROW_TYPES[scalars[0]]))
    else:
        return shred_rows(array_values(array), rows, size, path)
    return column


def _maps(array: pa.MapArray, rows: np.ndarray, path: Path) -> Maps | None:
    """None if a map has a key twice, which a document cannot."""
    lengths, keys, values = map_entries(array)
    owners = np.arange(len(array)).repeat(lengths)
    entries = np.sort(owners * len(keys) + keys.dictionary_encode().indices.to_numpy())
    if (entries[1:] == entries[:-1]).any():
        return None
    return Maps(rows, lengths, keys, _level(values, (*path, Wild.VALUES)))


def _scalars(array: pa.Array) -> tuple[str, pa.Array] | None:
    """The kind and the values, if all are of one kind."""
    kind = array.type
    if types.is_boolean(kind):
        return "bool", array
    if types.is_string(kind) or types.is_large_string(kind):
        return "string", array
    if types.is_binary(kind) or types.is_large_binary(kind):
        return "bytes", array
    if types.is_floating(kind):
        return "number", array
    if types.is_integer(kind):
        ends = pc.min_max(array).as_py().values()
        return ("number", array) if max(map(abs, ends)) <= EXACT_INTEGERS else None
    if types.is_timestamp(kind):
        ticks = array.view(pa.int64()).to_numpy()
        per_second = PER_SECOND[kind.unit]
        if kind.unit == "ns":
            return "time", pa.array(ticks // 1000)
        if ticks.min() // per_second >= _FIRST_SECOND and ticks.max() // per_second <= _LAST_SECOND:
            return "time", pa.array(ticks * (PER_SECOND["us"] // per_second))
    return None
