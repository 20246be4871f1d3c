"""Values that binary formats have and JSON lacks, as plain ones."""

import struct
from functools import lru_cache

from hmilkit.tree.plain import key_text

__all__ = ["key_text", "shortest_float32"]

_FLOAT32 = struct.Struct("f")


@lru_cache(maxsize=4096)
def shortest_float32(value: float) -> float:
    """The shortest decimal that is the same float32: 0.1, not 0.10000000149011612."""
    for pattern in ("%.6g", "%.7g", "%.8g"):
        short = float(pattern % value)
        if _FLOAT32.unpack(_FLOAT32.pack(short))[0] == value:
            return short
    return float(f"{value:.9g}")
