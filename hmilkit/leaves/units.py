"""Decides how one column writes its numbers: the decimal mark, and what each unit is worth."""

from collections import Counter
from typing import Any

from hmilkit.inputs.amounts import POWERS, amount_of
from hmilkit.inputs.coercions import looks_numeric
from hmilkit.schema.values import Values

_MOST_UNITS = 32
_ENOUGH_GROUPED = 20
_PREFIXES = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}
_SECONDS = {
    "ns": 1e-9,
    "us μs": 1e-6,
    "ms": 1e-3,
    "s sec secs second seconds": 1,
    "m min mins minute minutes": 60,
    "h hr hrs hour hours": 3600,
    "d day days": 86_400,
    "w week weeks": 604_800,
    "mo month months": 2_629_746,
    "y yr yrs year years": 31_556_952,
}
_FAMILIES: list[dict[str, float]] = [
    {"": 1} | {letter.lower(): 10**power for letter, power in POWERS.items()},
    {"mg": 1e-3, "g": 1, "kg": 1e3, "t": 1e6, "oz": 28.349523125, "lb": 453.59237, "lbs": 453.59237},
    {"mm": 1e-3, "cm": 1e-2, "m": 1, "km": 1e3, "in": 0.0254, "ft": 0.3048, "yd": 0.9144, "mi": 1609.344},
    {"ml": 1e-3, "cl": 1e-2, "dl": 0.1, "l": 1},
    {name: size for names, size in _SECONDS.items() for name in names.split()},
    {"bytes": 1}
    | {f"{prefix}b": size for prefix, size in _PREFIXES.items()}
    | {f"{prefix}{end}": 1024**power for power, prefix in enumerate("kmgt", 1) for end in ("i", "ib")},
    *({prefix + unit: size for prefix, size in _PREFIXES.items()} for unit in ("hz", "bps", "b/s", "wh")),
    {"w": 1, "kw": 1e3},
]
"""Units of one quantity, in lower case, with their sizes."""


def is_amount(value: Any) -> bool:
    """Whether a value is a number in any spelling, and not a code."""
    return looks_numeric(value) or amount_of(value) is not None


def units_of(values: Values) -> set[str]:
    """The units in a sample of the values. A bare number's is empty."""
    return {amount.unit for value, _ in values.sample if (amount := amount_of(value))}


def spelling_of(values: Values) -> dict[str, Any]:
    """The `decimal` and `units` of a number input. There are none where all numbers are plain."""
    mark = _decimal_mark(values)
    if mark == "." and not values.share(lambda value: not looks_numeric(value) and amount_of(value)):
        return {}
    return {"decimal": mark, "units": _sizes(values) or None}


def _decimal_mark(values: Values) -> str:
    """The mark that most amounts need. In 950 and 1.250 alike, a point must group the thousands."""
    amounts = [amount for value, _ in values.sample if (amount := amount_of(value))]
    needed = Counter(mark for amount in amounts if len(amount.readings) == 1 for mark in amount.readings)
    if needed:
        return "," if needed[","] > needed["."] else "."
    pointed = sum(abs(amount.under(",")) > abs(amount.under(".")) for amount in amounts)
    hundreds = any(100 <= abs(amount.under(".")) == abs(amount.under(",")) < 1000 for amount in amounts)
    return "," if pointed >= _ENOUGH_GROUPED and hundreds else "."


def _sizes(values: Values) -> dict[str, float]:
    """Each unit that several documents have, in terms of the commonest of its family."""
    units = values.vocabulary(_MOST_UNITS, lambda value: (amount := amount_of(value)) and amount.unit)
    family = max(_FAMILIES, key=lambda sizes: sum(unit.lower() in sizes for unit in units if unit))
    related = [unit for unit in units if unit.lower() in family]
    if len(related) < 2:
        related = []
    base = family[related[0].lower()] if related and "" not in family else 1
    return {unit: family[unit.lower()] / base if unit in related else 1.0 for unit in units if unit}
