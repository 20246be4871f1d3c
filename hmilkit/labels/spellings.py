"""Which spellings are one label, and which mean that there is none."""

import re
import unicodedata
from typing import Any

from hmilkit.inputs.coercions import to_text

SPREADSHEET_ERRORS = frozenset({"#N/A", "#VALUE!", "#DIV/0!", "#REF!", "#NAME?", "#NUM!", "#NULL!"})
"""What a failed formula leaves in a cell. It is never a label."""

_PLACEHOLDERS = frozenset({"n/a", "na", "n.a.", "nan", "null", "\\n", "?", "-", "--", "–", "—"})
_BOOLEANS = {"true": "1", "false": "0"}
_WHOLE = re.compile(r"(-?\d+)\.0+")


def is_placeholder(label: Any) -> bool:
    """Whether it is text that stands in for a number or a boolean. Among words, `NA` may be a class."""
    return type(label) is str and (label.strip().lower() in _PLACEHOLDERS or label in SPREADSHEET_ERRORS)


def is_boolean(label: Any) -> bool:
    """Whether it is a boolean, or text that spells one."""
    return type(label) is bool or (type(label) is str and label.strip().lower() in _BOOLEANS)


def without_zero_fraction(text: str) -> str:
    """`7.0`, as a data frame writes an integer, becomes `7`."""
    return match[1] if (match := _WHOLE.fullmatch(text)) else text


def strict_key(label: Any) -> str:
    """Equal for labels that differ only in type, spaces, or how an accent is encoded."""
    text = " ".join(unicodedata.normalize("NFC", to_text(label) or "").split())
    return text.lower() if is_boolean(text) else without_zero_fraction(text)


def loose_key(label: Any) -> str:
    """Also equal for labels that differ in letter case, and for true and 1."""
    text = strict_key(label).casefold()
    return _BOOLEANS.get(text, text)
