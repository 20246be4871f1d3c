"""The kind of each Python type, and the plain form of the other types that Python documents hold."""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

import numpy as np

from hmilkit.errors import ReadError
from hmilkit.tree.documents import Document, Elements, Pairs
from hmilkit.tree.paths import Path, format_path

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

KIND_OF: dict[type, str] = {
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


def instant(seconds: int, nanoseconds: int = 0) -> datetime | float:
    """A time in UTC. Outside the years 1 to 9999 it stays a number of seconds since 1970."""
    try:
        return _EPOCH + timedelta(0, seconds, nanoseconds // 1000)
    except OverflowError:
        return float(seconds)


def key_text(key: Any) -> str:
    """A key of any kind, from any format, as text: as JSON would write it, and times in ISO 8601."""
    if type(key) is str:
        return key
    if type(key) is date:
        return key.isoformat()
    if type(key) not in KIND_OF:
        return key_text(plain_value(key, ()))
    if isinstance(key, bytes):
        return key.decode(errors="backslashreplace")
    if isinstance(key, datetime):
        return (key.astimezone(UTC) if key.tzinfo else key.replace(tzinfo=UTC)).isoformat()
    return json.dumps(key, default=key_text)


def plain_value(value: Any, path: Path) -> Document:
    """A value whose type is not in `KIND_OF`, as one that is."""
    match value:
        case Enum():
            return value.value if type(value.value) in KIND_OF else value.name
        case np.datetime64():
            return value.astype("datetime64[us]").item()
        case _ if isinstance(value, np.float32):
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
