"""Flat arrays and a JSON header as one Arrow record, and Arrow files of such records.

A record has a list of each type, in which its arrays lie end to end. The header says where.
"""

import errno
import json
from collections.abc import Callable
from contextlib import ExitStack
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hmilkit.errors import HmilkitError

SUFFIX = ".shards"
"""Not ".arrow", so that a cache inside a folder of documents is not read as more of them."""
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NUMERIC = ("uint8", "int32", "int64", "float32", "float64")
_TYPES = {name: pa.type_for_alias(name) for name in (*_NUMERIC, "bool", "large_string", "large_binary")}
_NAME_OF = {kind: name for name, kind in _TYPES.items()}
SCHEMA = pa.schema({"header": pa.large_string()} | {name: pa.large_list(t) for name, t in _TYPES.items()})

Place = list[Any]
"""Where an array lies: its list, its start and its shape."""


class Packer:
    """Builds one record."""

    def __init__(self) -> None:
        self._arrays = {name: [pa.array([], kind)] for name, kind in _TYPES.items()}
        self._lengths = dict.fromkeys(_TYPES, 0)

    def put(self, array: np.ndarray | pa.Array) -> Place:
        """Add an array."""
        flat, shape = (
            (pa.array(array.ravel()), array.shape) if isinstance(array, np.ndarray) else (array, None)
        )
        name = _NAME_OF[flat.type]
        self._arrays[name].append(flat)
        self._lengths[name] += len(flat)
        return [name, self._lengths[name] - len(flat), shape or [len(flat)]]

    def put_integers(self, array: np.ndarray) -> Place:
        """Add int64 values of 0 or more, in the narrowest type that holds them."""
        largest = array.max(initial=0)
        return self.put(
            array.astype(np.uint8 if largest < 2**8 else np.int32 if largest < 2**31 else np.int64)
        )

    def record(self, header: Any) -> pa.RecordBatch:
        """The record, with any JSON values as its header."""
        lists = [
            pa.LargeListArray.from_arrays([0, self._lengths[name]], pa.concat_arrays(arrays))
            for name, arrays in self._arrays.items()
        ]
        return pa.record_batch([pa.array([json.dumps(header)], pa.large_string()), *lists], SCHEMA)


class Packed:
    """Reads one record without copying it."""

    def __init__(self, record: pa.RecordBatch) -> None:
        self.header = json.loads(record["header"][0].as_py())
        self._arrow = {name: record[name].flatten() for name in _TYPES}
        self._numpy = {name: self._arrow[name].to_numpy() for name in _NUMERIC}

    def arrow(self, place: Place) -> pa.Array:
        """An array that `put` took."""
        name, start, shape = place
        return self._arrow[name].slice(start, prod(shape))

    def numpy(self, place: Place) -> np.ndarray:
        """A read-only view of an array of numbers."""
        name, start, shape = place
        return self._numpy[name][start : start + prod(shape)].reshape(shape)


class RecordWriter(ExitStack):
    """Writes a file of records within a `with` block. The file is named, and made, at the first record."""

    def __init__(self, name: Callable[[], Path]) -> None:
        super().__init__()
        self._name = name
        self.path: Path | None = None

    def write(self, record: pa.RecordBatch) -> None:
        """Append a record."""
        if self.path is None:
            self.path = self._name()
            self._writer = self.enter_context(
                pa.ipc.new_file(self.enter_context(self.path.open("wb")), SCHEMA)
            )
        self._writer.write_batch(record)

    def __exit__(self, *details: Any) -> None:
        try:
            super().__exit__(*details)
        except OSError as error:
            self._explain(error)
            raise
        self._explain(details[1])

    def _explain(self, error: BaseException | None) -> None:
        if isinstance(error, OSError) and error.errno in _NO_ROOM:
            raise HmilkitError(
                f"cannot write {self.path}: {error.strerror}; give --cache a folder with more room"
            ) from None


def mapped(path: Path) -> pa.ipc.RecordBatchFileReader:
    """A file of records, mapped into memory for as long as any of its arrays is in use."""
    return pa.ipc.open_file(pa.memory_map(str(path)))
