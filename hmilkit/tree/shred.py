"""Turns plain documents into columns."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import reduce
from itertools import chain, count
from operator import iadd, itemgetter
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from hmilkit.errors import LimitError, ReadError
from hmilkit.limits import MAX_DEPTH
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
from hmilkit.tree.data_keys import EARLY_KEYS, keys_are_data
from hmilkit.tree.documents import Document, Elements, Pairs
from hmilkit.tree.paths import Path, Wild, format_path

_KIND_OF: dict[type, str] = {
    type(None): "null",
    bool: "bool",
    int: "number",
    float: "number",
    str: "string",
    bytes: "bytes",
    datetime: "time",
    list: "list",
    tuple: "list",
    Elements: "list",
    dict: "object",
    Pairs: "object",
}
_KINDS = sorted(set(_KIND_OF.values()))
_CODE_OF = {python_type: _KINDS.index(kind) for python_type, kind in _KIND_OF.items()}


def shred(documents: Sequence[Document], path: Path = ()) -> Column:
    """The column of the documents' root. `path` is where they sit in a larger tree."""
    return shred_rows(documents, np.arange(len(documents)), len(documents), path)


def shred_rows(values: Sequence[Document], rows: np.ndarray, size: int, path: Path) -> Column:
    """The column in which `values` fill `rows` of a level."""
    check_depth(path)
    types = set(map(type, values))
    if not types <= _KIND_OF.keys():
        values = [value if type(value) in _KIND_OF else _plain(value, path) for value in values]
        types = set(map(type, values))
    column = Column(size)
    for kind, own, own_rows in _by_kind(values, rows, types):
        if kind == "null":
            column.nulls = own_rows
        elif kind == "list":
            items = shred(reduce(iadd, own, []), (*path, Wild.ITEMS))
            column.lists = Lists(own_rows, _lengths(own), items, implied=types.isdisjoint((list, tuple)))
        elif kind == "object":
            _add_objects(column, own, own_rows, path, declared_map=Pairs in types)
        elif kind == "number":
            _add_numbers(column, own, own_rows)
        else:
            own = [_microseconds(moment) for moment in own] if kind == "time" else own
            column.scalars[kind] = Scalars(own_rows, _array(own, kind, path))
    return column


def check_depth(path: Path) -> None:
    """Refuse a path past the depth limit."""
    if len(path) > MAX_DEPTH:
        raise LimitError(f"{format_path(path[:6])}… is nested deeper than the limit of {MAX_DEPTH} levels")


def _by_kind(
    values: Sequence[Document], rows: np.ndarray, types: set[type]
) -> list[tuple[str, Sequence[Any], np.ndarray]]:
    kinds = sorted({_KIND_OF[python_type] for python_type in types})
    if len(kinds) <= 1:
        return [(kind, values, rows) for kind in kinds]
    codes = np.frombuffer(bytes(map(_CODE_OF.__getitem__, map(type, values))), np.uint8)
    boxed = np.fromiter(values, object, len(values))
    masks = {kind: codes == _KINDS.index(kind) for kind in kinds}
    return [(kind, boxed[mask].tolist(), rows[mask]) for kind, mask in masks.items()]


def _lengths(containers: Sequence[Any]) -> np.ndarray:
    return np.fromiter(map(len, containers), np.int64, len(containers))


def _array(values: Sequence[Any], kind: str, path: Path) -> pa.Array:
    try:
        return pa.array(values, ARROW_TYPES[kind], from_pandas=False)
    except UnicodeEncodeError as error:
        raise ReadError(f"{format_path(path)} holds text with half of a surrogate pair") from error


def _microseconds(moment: datetime) -> int:
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - EPOCH) // MICROSECOND


def _add_numbers(column: Column, numbers: Sequence[float], rows: np.ndarray) -> None:
    try:
        column.scalars["number"] = Scalars(rows, _array(numbers, "number", ()))
    except (pa.ArrowInvalid, OverflowError):  # an integer that float64 would round
        big = np.array([type(number) is int and abs(number) > EXACT_INTEGERS for number in numbers])
        boxed = np.fromiter(numbers, object, len(numbers))
        column.scalars["bigint"] = Scalars(rows[big], _array(list(map(str, boxed[big])), "bigint", ()))
        if not big.all():
            _add_numbers(column, boxed[~big].tolist(), rows[~big])


def _add_objects(
    column: Column, objects: Sequence[dict[Any, Document]], rows: np.ndarray, path: Path, declared_map: bool
) -> None:
    if not declared_map and (uniform := _uniform_fields(objects)) is not None:
        fields = {key: shred_rows(own, rows, column.size, (*path, key)) for key, own in uniform.items()}
        column.objects = Objects(rows, 0 if fields else len(rows), fields)
        return
    code_of: defaultdict[Any, int] = defaultdict(count().__next__)
    lengths = _lengths(objects)
    codes = np.fromiter(map(code_of.__getitem__, chain.from_iterable(objects)), np.int64, lengths.sum())
    if not all(type(key) is str for key in code_of):
        renamed = [{_key_text(key): value for key, value in each.items()} for each in objects]
        _add_objects(column, renamed, rows, path, declared_map)
        return
    values = list(chain.from_iterable(map(dict.values, objects)))
    key_counts = np.bincount(codes)
    if declared_map or (
        len(code_of) > EARLY_KEYS
        and keys_are_data(key_counts, len(objects), one_kind=len(set(map(type, values))) == 1)
    ):
        keys = _array(list(code_of), "string", path).take(codes)
        column.maps = Maps(rows, lengths, keys, shred(values, (*path, Wild.VALUES)))
        return
    _array(list(code_of), "string", path)  # keys must be valid text too
    order = np.argsort(codes.astype(np.uint16), kind="stable")
    values, owners = np.fromiter(values, object, len(values))[order].tolist(), rows.repeat(lengths)[order]
    fields, start = {}, 0
    for key, end in zip(code_of, key_counts.cumsum().tolist(), strict=True):
        fields[key] = shred_rows(values[start:end], owners[start:end], column.size, (*path, key))
        start = end
    column.objects = Objects(rows, int(np.count_nonzero(lengths == 0)), fields)


def _uniform_fields(objects: Sequence[dict[Any, Document]]) -> dict[str, list[Document]] | None:
    """Each key's values, if all objects have the same few keys."""
    keys = objects[0].keys()
    if len(keys) > EARLY_KEYS or keys != objects[-1].keys():
        return None
    if sum(map(len, objects)) != len(keys) * len(objects):
        return None
    if not all(type(key) is str and key.isprintable() for key in keys):
        return None
    try:
        return {key: list(map(itemgetter(key), objects)) for key in keys}
    except KeyError:
        return None


def _key_text(key: Any) -> str:
    plain = _plain(key, ()) if type(key) not in _KIND_OF else key
    return json.dumps(plain) if plain is None or isinstance(plain, bool) else str(plain)


def _plain(value: Any, path: Path) -> Document:
    """The plain form of the other types that Python documents hold."""
    match value:
        case Enum():
            return value.value if type(value.value) in _KIND_OF else value.name
        case np.datetime64():
            return value.astype("datetime64[us]").item()
        case np.float32():
            return float(str(value))
        case _ if isinstance(value, np.generic | np.ndarray):
            return value.tolist()
        case datetime():  # a subclass; pandas' NaT differs from itself
            return datetime.combine(value.date(), value.timetz()) if value == value else None
        case date():
            return datetime.combine(value, time())
        case timedelta():
            return value.total_seconds()
        case int():
            return int(value)
        case float() | Decimal():
            return float(value)
        case str() | UUID() | time():
            return str(value)
        case bytes() | bytearray() | memoryview():
            return bytes(value)
        case Mapping():
            return dict(value)
        case Sequence() | set() | frozenset():
            return list(value)
    raise ReadError(f"{format_path(path)} holds a {type(value).__name__}, which is not a document value")
