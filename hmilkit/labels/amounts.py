"""Numbers as people write them: with a currency sign, a unit, a decimal comma or thousands separators."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any, NamedTuple

from hmilkit.display import printable
from hmilkit.errors import LabelError
from hmilkit.inputs.coercions import looks_numeric, parse_number, to_number

_LONGEST = 64
_DIGITS = {
    mark: re.compile(rf"(0|[1-9]\d*|[1-9]\d{{0,2}}([{gaps}]\d{{3}})+)([{mark}]\d+)?", re.ASCII)
    for mark, gaps in ((".", ", '’"), (",", ". '’"))
}
"""By their decimal mark."""
_CURRENCY = r"[$£¤¥\u20a0-\u20cf]"
_AMOUNT = re.compile(
    rf"(?P<sign>[+-]?)(?P<before>[A-Z]{{0,2}}{_CURRENCY}|(?:USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|INR)(?= ))? ?"
    r"(?P<late_sign>-?)(?P<digits>\d(?:[\d.,'’ ]*\d)?) ?"
    rf"(?P<after>{_CURRENCY}|%|°?[^\W\d_]{{1,8}}(?:/[^\W\d_]{{1,3}})?)?"
)


class Amount(NamedTuple):
    """A written number, taken apart."""

    unit: str
    readings: dict[str, int | float]
    """Its value under each decimal mark that can spell it."""


def amount_of(label: Any) -> Amount | None:
    """The amount that a label spells, or None. A code such as `007` is none."""
    if type(label) is not str or len(label) > _LONGEST:
        return None
    text = unicodedata.normalize("NFKC", label).replace("−", "-").strip()
    if in_brackets := text.startswith("(") and text.endswith(")"):
        text = text[1:-1]
    match = _AMOUNT.fullmatch(text)
    if match is None or (match["before"] and match["after"]):
        return None
    unit = match["before"] or match["after"] or ""
    if in_brackets and not is_currency(unit):
        return None
    sign = "-" if in_brackets else match["sign"] or match["late_sign"]
    readings = {}
    for mark, spelling in _DIGITS.items():
        plain = sign + re.sub(rf"[^\d{mark}]", "", match["digits"]).replace(mark, ".")
        if spelling.fullmatch(match["digits"]) and (number := parse_number(plain)) is not None:
            readings[mark] = number
    return Amount(unit, readings) if readings else None


def unit_of(label: Any) -> str | None:
    """A number's unit, which may be empty, or None for a label that is no number."""
    if looks_numeric(label):
        return ""
    amount = amount_of(label)
    return None if amount is None else amount.unit


def may_be_number(label: Any) -> bool:
    """Whether a regression might use a label, before it is known how its numbers are written."""
    return type(label) is tuple or to_number(label) is not None or amount_of(label) is not None


def is_currency(unit: str) -> bool:
    """Whether a unit is a currency sign, which leaves the size of a number as it is."""
    return bool(re.search(_CURRENCY, unit))


def decimal_mark(labels: Iterable[Any]) -> str:
    """The one mark under which all amounts among `labels` can be read."""
    amounts = {label: amount for label in labels if (amount := amount_of(label))}
    needed = {next(iter(own.readings)): label for label, own in amounts.items() if len(own.readings) == 1}
    if len(needed) > 1:
        point, comma = (printable(needed[mark]) for mark in _DIGITS)
        raise LabelError(f"'{point}' and '{comma}' have different decimal marks: write numbers like 1234.5")
    if needed:
        return next(iter(needed))
    for label, amount in amounts.items():
        if len(set(amount.readings.values())) > 1 and not looks_numeric(label):
            if amount.unit in ("$", "£") and "," in label:
                return "."  # prices have no three decimals, and these currencies group by commas
            raise LabelError(
                f"'{printable(label)}' may have a decimal comma or a thousands separator: "
                "write numbers like 1234.5"
            )
    return "."
