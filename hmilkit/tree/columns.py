"""Documents stored by column: flat arrays for each path, and lengths for each list level.

Rows count from the nearest enclosing list (or the documents themselves), so nested objects share
their row numbers. Each part of a column names the rows that it covers, in ascending order.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
EXACT_INTEGERS = 2**53

ARROW_TYPES = {
    "bool": pa.bool_(),
    "number": pa.float64(),
    "bigint": pa.large_string(),  # decimal digits of an integer that float64 would round
    "string": pa.large_string(),
    "bytes": pa.large_binary(),
    "time": pa.int64(),  # microseconds since the epoch
}


class Scalars(NamedTuple):
    """The values of one kind."""

    rows: np.ndarray
    values: pa.Array


class Lists(NamedTuple):
    """Lists, whose items follow each other as the rows of a new level."""

    rows: np.ndarray
    lengths: np.ndarray
    items: "Column"
    implied: bool = False
    """The format cannot tell one value from a list of one."""


class Objects(NamedTuple):
    """Objects, with a column for each key."""

    rows: np.ndarray
    empty: int
    fields: dict[str, "Column"]


class Maps(NamedTuple):
    """Objects whose keys are data. Their entries are the rows of a new level."""

    rows: np.ndarray
    lengths: np.ndarray
    keys: pa.Array
    values: "Column"
    pooled: bool = False
    """No key may have a path of its own, since paths would multiply."""


@dataclass(slots=True)
class Column:
    """All values at one path, in a level of `size` rows."""

    size: int
    nulls: np.ndarray | None = None
    scalars: dict[str, Scalars] = field(default_factory=dict)
    lists: Lists | None = None
    objects: Objects | None = None
    maps: Maps | None = None

    def single_rows(self) -> list[np.ndarray]:
        """The rows of each part that is neither null nor a list."""
        return [part.rows for part in (*self.scalars.values(), self.objects, self.maps) if part is not None]

    def filled_rows(self) -> np.ndarray:
        """The rows that hold something other than null or an empty list."""
        lists = [self.lists.rows[self.lists.lengths > 0]] if self.lists else []
        return np.concatenate([np.zeros(0, np.int64), *self.single_rows(), *lists])

    def walk(self) -> list["Column"]:
        """This column and all below it, parents first."""
        found = [self]
        for column in found:
            found += column.objects.fields.values() if column.objects else ()
            found += [column.lists.items] if column.lists else []
            found += [column.maps.values] if column.maps else []
        return found

    def nbytes(self) -> int:
        """The memory that the column takes, roughly."""
        total = 0
        for column in self.walk():
            total += sum(part.rows.nbytes + part.values.nbytes for part in column.scalars.values())
            total += 2 * column.lists.rows.nbytes if column.lists else 0
            total += column.objects.rows.nbytes if column.objects else 0
            total += 2 * column.maps.rows.nbytes + column.maps.keys.nbytes if column.maps else 0
        return total


def python_values(kind: str, values: pa.Array) -> list[Any]:
    """A column's scalars as Python values. All numbers that float64 holds exactly are floats."""
    plain = values.to_numpy(zero_copy_only=False).tolist()
    if kind == "bigint":
        return list(map(int, plain))
    if kind == "time":
        return [EPOCH + microseconds * MICROSECOND for microseconds in plain]
    return plain


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    """Where each run starts, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    return offsets


def take_runs(offsets: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The offsets of the chosen runs once they are packed, and the position of each of their items."""
    starts = offsets[rows]
    lengths = offsets[1:][rows] - starts
    packed = offsets_of(lengths)
    positions = (starts - packed[:-1]).repeat(lengths)
    positions += np.arange(len(positions))
    return packed, positions
