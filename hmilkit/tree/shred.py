"""Turns plain documents into columns."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import reduce
from itertools import chain, count
from operator import iadd, itemgetter
from typing import Any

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
from hmilkit.tree.data_keys import EARLY_KEYS, Folding
from hmilkit.tree.documents import Document, Pairs
from hmilkit.tree.paths import Path, Wild, format_path
from hmilkit.tree.plain import KIND_OF, key_text, plain_value

_KINDS = sorted(set(KIND_OF.values()))
_CODE_OF = {python_type: _KINDS.index(kind) for python_type, kind in KIND_OF.items()}


def shred(documents: Sequence[Document], path: Path = ()) -> Column:
    """The column of the documents' root. `path` is where they sit in a larger tree."""
    return shred_rows(documents, np.arange(len(documents)), len(documents), path)


def shred_rows(values: Sequence[Document], rows: np.ndarray, size: int, path: Path) -> Column:
    """The column in which `values` fill `rows` of a level."""
    shredder = _Shredder()
    while True:
        root = shredder.defer(values, rows, size, path, len(path))
        if shredder.run():
            return root


def check_depth(path: Path, depth: int) -> None:
    """Refuse a path past the depth limit."""
    if depth > MAX_DEPTH:
        raise LimitError(f"{format_path(path[:6])}… is nested deeper than the limit of {MAX_DEPTH} levels")


class _Shredder:
    """Fills columns one depth at a time, which takes no stack and shows paths multiplying early."""

    def __init__(self) -> None:
        self._folding = Folding()
        self._waiting: list[tuple[Column, Sequence[Document], np.ndarray, Path, int]] = []

    def defer(
        self, values: Sequence[Document], rows: np.ndarray, size: int, path: Path, depth: int
    ) -> Column:
        """A column that `run` will fill."""
        check_depth(path, depth)
        self._waiting.append((column := Column(size), values, rows, path, depth))
        return column

    def run(self) -> bool:
        """Fill all columns, or give up with False because more objects are now to be folded."""
        while self._waiting:
            generation, self._waiting = self._waiting, []
            if self._folding.widens([work[3] for work in generation]):
                return False
            for work in generation:
                self._fill(*work)
        return True

    def _level(self, values: Sequence[Document], path: Path, depth: int) -> Column:
        return self.defer(values, np.arange(len(values)), len(values), path, depth) if values else Column(0)

    def _fill(
        self, column: Column, values: Sequence[Document], rows: np.ndarray, path: Path, depth: int
    ) -> None:
        types = set(map(type, values))
        if not types <= KIND_OF.keys():
            values = [value if type(value) in KIND_OF else plain_value(value, path) for value in values]
            types = set(map(type, values))
        for kind, own, own_rows in _by_kind(values, rows, types):
            if kind == "null":
                column.nulls = own_rows
            elif kind == "list":
                implied = types.isdisjoint((list, tuple))  # XML's own wrapping is no level of nesting
                items = self._level(reduce(iadd, own, []), (*path, Wild.ITEMS), depth + (not implied))
                column.lists = Lists(own_rows, _lengths(own), items, implied)
            elif kind == "object":
                self._add_objects(column, own, own_rows, path, depth + 1, declared_map=Pairs in types)
            elif kind == "number":
                _add_numbers(column, own, own_rows)
            else:
                own = [_microseconds(moment) for moment in own] if kind == "time" else own
                column.scalars[kind] = Scalars(own_rows, _array(own, kind, path))

    def _add_objects(
        self,
        column: Column,
        objects: Sequence[dict[Any, Document]],
        rows: np.ndarray,
        path: Path,
        depth: int,
        declared_map: bool,
    ) -> None:
        is_map = declared_map or (bool(path) and self._folding.branches(objects))
        if not is_map and (uniform := _uniform_fields(objects)) is not None:
            fields = {
                key: self.defer(own, rows, column.size, (*path, key), depth) for key, own in uniform.items()
            }
            column.objects = Objects(rows, 0 if fields else len(rows), fields)
            return
        code_of: defaultdict[Any, int] = defaultdict(count().__next__)
        lengths = _lengths(objects)
        codes = np.fromiter(map(code_of.__getitem__, chain.from_iterable(objects)), np.int64, lengths.sum())
        if not all(type(key) is str for key in code_of):
            renamed = [{key_text(key): value for key, value in each.items()} for each in objects]
            self._add_objects(column, renamed, rows, path, depth, declared_map)
            return
        values = list(chain.from_iterable(map(dict.values, objects)))
        keys, key_counts = _array(list(code_of), "string", path), np.bincount(codes)
        if is_map or self._folding.has_data_keys(key_counts, len(objects), values):
            below = self._level(values, (*path, Wild.VALUES), depth)
            column.maps = Maps(rows, lengths, keys.take(codes), below, self._folding.pools)
            return
        order = np.argsort(codes.astype(np.uint16), kind="stable")
        values, owners = np.fromiter(values, object, len(values))[order].tolist(), rows.repeat(lengths)[order]
        fields, start = {}, 0
        for key, end in zip(code_of, key_counts.cumsum().tolist(), strict=True):
            fields[key] = self.defer(values[start:end], owners[start:end], column.size, (*path, key), depth)
            start = end
        column.objects = Objects(rows, int(np.count_nonzero(lengths == 0)), fields)


def _by_kind(
    values: Sequence[Document], rows: np.ndarray, types: set[type]
) -> list[tuple[str, Sequence[Any], np.ndarray]]:
    kinds = sorted({KIND_OF[python_type] for python_type in types})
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
