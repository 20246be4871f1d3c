"""Numbers as people write them: with a currency sign, a unit, a decimal comma or thousands separators."""

import re
import unicodedata
from typing import Any, NamedTuple

from hmilkit.inputs.coercions import parse_number

_LONGEST = 64
_DIGITS = {
    mark: re.compile(
        rf"(0|[1-9]\d*|[1-9]\d{{0,2}}([{gaps}]\d{{3}})+|[1-9]\d?([{gaps}]\d\d)+[{gaps}]\d{{3}})([{mark}]\d+)?",
        re.ASCII,
    )
    for mark, gaps in ((".", ", '’"), (",", ". '’"))
}
"""By their decimal mark. Digits are grouped by threes, or as in India."""
DECIMAL_MARKS = tuple(_DIGITS)
_CURRENCY = r"[$£¤¥\u20a0-\u20cf]"
_CURRENCY_CODE = r"USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|INR|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|Rs\.?|kr\.?"
_LETTER = r"[A-Za-z\u00c0-\u1fff\u3040-\ud7ff]"
_MEASURE = rf"(?:[kcm]?m|ft)[23]|(?:sq |fl |°)?{_LETTER}{{1,12}}"
_AMOUNT = re.compile(
    rf"(?P<sign>[+-]?)(?P<before>[A-Z]{{0,2}}{_CURRENCY}|{_CURRENCY_CODE})? ?"
    r"(?P<late_sign>-?)(?P<digits>\d(?:[\d.,'’ ]*\d)?) ?"
    rf"(?P<after>{_CURRENCY}|[%‰°]|(?:{_MEASURE})(?:/(?:{_MEASURE}))?)?",
    re.ASCII,
)
POWERS = {"k": 3, "K": 3, "m": 6, "M": 6, "B": 9, "bn": 9}
"""The power of ten that a letter after a sum of money, or after a count, stands for."""


class Amount(NamedTuple):
    """A written number, taken apart."""

    unit: str
    readings: dict[str, int | float]
    """Its value under each decimal mark that can spell it."""

    def under(self, mark: str) -> int | float:
        """Its value under a decimal mark, or under the only one that can spell it."""
        return self.readings.get(mark, next(iter(self.readings.values())))


def amount_of(value: Any) -> Amount | None:
    """The amount that text spells, or None. A code such as `007` is none."""
    if type(value) is not str or len(value) > _LONGEST:
        return None
    text = unicodedata.normalize("NFKC", value).replace("−", "-").strip(" \t\r\n")
    if in_brackets := text.startswith("(") and text.endswith(")"):
        text = text[1:-1]
    match = _AMOUNT.fullmatch(text)
    if match is None:
        return None
    exponent = ""
    if match["before"] and match["after"]:
        if match["after"] not in POWERS:
            return None
        exponent = f"e{POWERS[match['after']]}"
    unit = match["before"] or match["after"] or ""
    if in_brackets and unit and not is_currency(unit):
        return None
    if in_brackets and not unit and match["digits"].isdigit():
        return None  # a footnote or an area code
    sign = "-" if in_brackets else match["sign"] or match["late_sign"]
    readings = {}
    for mark, spelling in _DIGITS.items():
        if spelling.fullmatch(match["digits"]):
            plain = sign + re.sub(rf"[^\d{mark}]", "", match["digits"]).replace(mark, ".") + exponent
            if (number := parse_number(plain)) is not None:
                readings[mark] = number
    return Amount(unit, readings) if readings else None


def is_currency(unit: str) -> bool:
    """Whether a unit is a currency sign, which leaves the size of a number as it is."""
    return bool(re.search(_CURRENCY, unit))
