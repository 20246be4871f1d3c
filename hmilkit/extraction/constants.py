"""Tells whether a path still has its one value of training, which may be a secret and so is not stored."""

from datetime import datetime
from functools import lru_cache
from hashlib import sha256
from math import isfinite
from typing import Any

from hmilkit.inputs.coercions import LONGEST_KEY, number_key, parse_number, shortened, to_text
from hmilkit.inputs.dates import to_time

_DIGITS = 4
"""Few enough that countless values share a mark, and enough that only one change in 65,536 goes unseen."""


def mark_of(value: Any) -> str:
    """A short digest that is the same for all the ways in which formats spell one scalar."""
    if isinstance(value, bytes) and len(value) > LONGEST_KEY:
        value = shortened(value.hex()).encode()  # as a schema holds it
    return _mark(shortened(value) if type(value) is str else value)


@lru_cache(maxsize=4096)
def _mark(value: Any) -> str:
    return sha256(_spelling(value).encode()).hexdigest()[:_DIGITS]


def _spelling(value: Any) -> str:
    if isinstance(value, float) and not isfinite(value):
        return str(value)
    if isinstance(value, str | datetime) and (seconds := to_time(value, formats=())) is not None:
        return f"@{seconds:.6f}"
    text = shortened(str(to_text(value)))
    number = parse_number({"true": "1", "false": "0"}.get(text.lower(), text))
    return text if number is None else str(to_text(number_key(number)))
