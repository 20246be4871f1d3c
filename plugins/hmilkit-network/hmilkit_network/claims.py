"""When a leaf claims a path, and whether the built-in leaves stay beside it."""

import re
from collections.abc import Callable
from typing import Any

import hmilkit as hk

END = r"(?![\s\S])"
"""The end of the text. `$` would also match before a final newline in Python, but not in JavaScript."""

BESIDE_BUILT_INS = 0.7
ALONE = 0.9
_LEAST_SHARE = 0.9


def matching(pattern: str) -> Callable[[Any], object]:
    """A test for text that starts with `pattern`."""
    match = re.compile(pattern).match
    return lambda value: isinstance(value, str) and match(value)


def holds(values: hk.Values, test: Callable[[Any], object]) -> bool:
    """Whether nearly all values pass `test`. Empty text stands for a missing value, and does not count."""
    return values.share(test) > _LEAST_SHARE * values.share(lambda value: value != "")


def address_claim(values: hk.Values, test: Callable[[Any], object], reason: str) -> hk.Suitability | None:
    """Built-ins stay where they have something to add: other kinds of value, or addresses that repeat."""
    if not holds(values, test):
        return None
    only_addresses = not values.share(lambda value: value != "" and not test(value))
    return hk.Suitability(ALONE if only_addresses and values.shared < 0.5 else BESIDE_BUILT_INS, reason)
