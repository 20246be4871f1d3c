"""Recognises values that only name a record, which a network could memorise but not learn from."""

import re
from typing import Any

from hmilkit.inputs.coercions import to_text
from hmilkit.schema.values import Values

_FEWEST = 20
_PLAIN = re.compile(r"[^\W\d]{1,16}|-?[\d.]{1,5}")
_WIDEST_STEP = 10
_SERIAL = re.compile(r"[^0-9]*[0-9]+")
_KEY_NAME = re.compile(r"((^|[\W_])(?i:id|idx|index|key|no|row|serial|uid)|[a-z](Id|ID)|Unnamed: 0'])$")
_TOKEN = re.compile(
    r"""([a-z]\w{0,11}[:_\-#/ ]?)?(
        (?=.*\d)[0-9a-f]{7,}
      | \{?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\}?
      | \d+
      | (?=.*\d.*\d)[a-z0-9+/]{16,}=*
    )""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


def is_token(value: Any) -> bool:
    """Whether a value looks like a hash, a UUID or a serial number."""
    return isinstance(value, bytes) or (type(value) is str and bool(_TOKEN.fullmatch(value)))


def is_plain(value: Any) -> bool:
    """Whether a value is a boolean, a short number or a short word, and so no address, token or serial."""
    return bool(_PLAIN.fullmatch(to_text(value) or ""))


def is_identifier(values: Values) -> bool:
    """Whether the values are tokens that documents hardly ever share."""
    return len(values.distinct) >= _FEWEST and values.shared < 0.2 and values.share(is_token) >= 0.9


def is_serial(value: Any) -> bool:
    """Whether a value is decimal digits, perhaps after a prefix."""
    return type(value) is str and bool(_SERIAL.fullmatch(value))


def is_named_like_a_key(values: Values) -> bool:
    """Whether each document has an integer of its own, under a name such as `id`."""
    return _is_one_integer_each(values) and bool(_KEY_NAME.search(values.path))


def is_counter(values: Values) -> bool:
    """Whether the values number the documents: such a key, or padded digits, that leaves few gaps."""
    is_padded = _is_one_integer_each(values) and values.share(lambda value: str(value)[0] == "0") > 0.1
    if not (is_padded or is_named_like_a_key(values)):
        return False
    least, greatest = values.quantiles([0.01, 0.99]) or (0, 0)
    return greatest - least <= _WIDEST_STEP * values.total


def _is_one_integer_each(values: Values) -> bool:
    if len(values.distinct) < _FEWEST or values.total > values.documents or values.shared:
        return False
    return values.share(lambda value: str(value).removesuffix(".0").isdigit()) >= 0.99
