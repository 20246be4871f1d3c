"""Avro's data as plain documents."""

from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any, BinaryIO
from uuid import UUID

import fastavro

import hmilkit as hk

_MOST_LOST = 1_000_000
_SIMPLE = frozenset({str, int, float, bool, bytes, type(None)})
_PLAIN: dict[type, Callable[[Any], Any]] = {
    Decimal: float,
    UUID: str,
    time: time.isoformat,
    date: lambda day: datetime(day.year, day.month, day.day, tzinfo=UTC),
    datetime: lambda moment: moment if moment.tzinfo else moment.replace(tzinfo=UTC),
}


class _Counted:
    """fastavro asks for the position, which a pipe or a decompressed stream cannot tell."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._position = 0

    def read(self, size: int = -1) -> bytes:
        data = self._stream.read(size)
        self._position += len(data)
        return data

    def tell(self) -> int:
        return self._position


def records_in(stream: BinaryIO) -> Iterator[Any]:
    """The records of each block. A record has no length, so damage costs the rest of its block."""
    counted: Any = _Counted(stream)
    blocks = fastavro.block_reader(counted)
    whole = counted.tell()
    has_logical_types = '"logicalType"' in blocks.metadata["avro.schema"]
    count = 0
    for block in blocks:
        end = count + block.num_records
        try:
            for record in block:
                yield _plain(record) if has_logical_types else record
                count += 1
        except Exception as error:  # fastavro has no error class of its own for data
            if end - count > _MOST_LOST:  # then the count itself may be damaged
                raise
            cause = f"invalid Avro in its block ({str(error) or type(error).__name__})"
            yield from (hk.BadRecord(f"record {number + 1}", cause) for number in range(count, end))
        count = end
        whole = counted.tell()
    if counted.tell() > whole:  # fastavro takes a cut in a block's count for the end
        raise EOFError("the Avro is cut short")


def _plain(value: Any) -> Any:
    kind = type(value)
    if kind is dict or kind is list:
        for key, child in value.items() if kind is dict else enumerate(value):
            if type(child) not in _SIMPLE:
                value[key] = _plain(child)
        return value
    return _PLAIN[kind](value) if kind in _PLAIN else value
