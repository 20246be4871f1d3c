"""How a value of one kind stands in for another, where that is unambiguous."""

import re
from base64 import b64encode
from datetime import UTC, datetime
from hashlib import sha256
from math import isfinite
from typing import Any

import numpy as np

LONGEST_KEY = 256
"""Text of more UTF-8 bytes is shortened before it serves as a category."""

_KEPT_CHARACTERS = 40
_NUMBER = re.compile(r"[ \t\r\n]*[+-]?(\d{1,400})?(\.\d*)?([eE][+-]?\d{1,4})?[ \t\r\n]*", re.ASCII)
_PLAIN_NUMBER = re.compile(r"\s*[+-]?(0|[1-9]\d{0,17})(\.\d+([eE]\d\d?)?)?([eE][+-]\d\d?)?\s*", re.ASCII)


def looks_numeric(value: Any) -> bool:
    """Whether a value is a number, or text that is one and not a code such as 00417 or 3e402."""
    return type(value) in (int, float) or (type(value) is str and bool(_PLAIN_NUMBER.fullmatch(value)))


def parse_number(text: str) -> int | float | None:
    """The finite number that decimal text spells. Integers stay exact."""
    match = _NUMBER.fullmatch(text)
    if match is None or not (match[1] or len(match[2] or "") > 1):
        return None
    if not (match[2] or match[3]):
        return int(text)
    return number if isfinite(number := float(text)) else None


def to_number(value: Any) -> float | None:
    """A finite float from a number, a boolean or decimal text."""
    number = parse_number(value) if type(value) is str else value
    if not isinstance(number, int | float):
        return None
    try:
        return float(number) if isfinite(number) else None
    except OverflowError:
        return None


def to_text(value: Any) -> str | None:
    """A scalar as text: numbers with no exponent, bytes in base64, times in ISO 8601."""
    if type(value) is str:
        return value
    if type(value) is bool:
        return "true" if value else "false"
    if isinstance(value, float):
        if not isfinite(value):
            return None
        return str(int(value)) if value.is_integer() else np.format_float_positional(value)
    if isinstance(value, bytes):
        return b64encode(value).decode()
    if isinstance(value, datetime):
        return (value.astimezone(UTC) if value.tzinfo else value).replace(tzinfo=None).isoformat() + "Z"
    return str(value) if isinstance(value, int) else None


def number_key(number: int | float) -> int | float:
    """What a numeric category is compared by: integers exactly, fractions at float32."""
    return number if isinstance(number, int) or number.is_integer() else float(np.float32(number))


def shortened(text: str) -> str:
    """Long text as its start and a digest of the whole. Short text is unchanged."""
    if len(text) <= LONGEST_KEY // 4 or len(raw := text.encode()) <= LONGEST_KEY:
        return text
    return f"{text[:_KEPT_CHARACTERS]}…{sha256(raw).hexdigest()[:16]}"
