"""Values that binary formats have and JSON lacks, as plain ones."""

import json
import struct
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FLOAT32 = struct.Struct("f")


def instant(seconds: int, nanoseconds: int = 0) -> datetime | float:
    """A time in UTC. Outside the years 1 to 9999 it stays a number of seconds since 1970."""
    try:
        return _EPOCH + timedelta(0, seconds, nanoseconds // 1000)
    except OverflowError:
        return float(seconds)


def key_text(key: Any) -> str:
    """A map's key as JSON would write it."""
    if isinstance(key, str):
        return key
    if isinstance(key, bytes):
        return key.decode(errors="backslashreplace")
    if isinstance(key, datetime):
        return key.isoformat()
    return json.dumps(key, default=key_text)


@lru_cache(maxsize=4096)
def shortest_float32(value: float) -> float:
    """The shortest decimal that is the same float32: 0.1, not 0.10000000149011612."""
    for pattern in ("%.6g", "%.7g", "%.8g"):
        short = float(pattern % value)
        if _FLOAT32.unpack(_FLOAT32.pack(short))[0] == value:
            return short
    return float(f"{value:.9g}")
