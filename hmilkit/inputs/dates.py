"""Reads dates: ISO 8601, RFC 2822 and the usual spellings with slashes, dots or month names, and formats."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

from hmilkit.inputs.time_formats import UNAMBIGUOUS
from hmilkit.tree.columns import EPOCH

ORDERS = ("dmy", "mdy")

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], str(number), f"{number:02}")
} | {"sept": 9}
_ZONE_HOURS = {"z": 0, "ut": 0, "utc": 0, "gmt": 0, "edt": -4, "est": -5, "cdt": -5}
_ZONE_HOURS |= {"cst": -6, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8}
_MORE_ZONE_HOURS = _ZONE_HOURS | {"wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3}
_MORE_ZONE_HOURS |= {"msk": 3, "hkt": 8, "sgt": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11}
_MORE_ZONE_HOURS |= {"nzst": 12, "nzdt": 13, "akdt": -8, "akst": -9, "hst": -10}
_LEAP_YEAR = "2000"

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? +)?"
_CLOCK = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))? ?(?P<half>[ap]m)?"
    r" *(?P<zone>[a-z]{1,3})?(?:(?P<sign>[+-])(?P<hours>\d\d)(?::?(?P<minutes>\d\d))?)?(?: +\([a-z ]+\))?)?"
)
_SPELLINGS = [
    re.compile(day + _CLOCK, re.ASCII)
    for day in (
        r"(?P<year>\d{4})(?P<gap>[-/.])(?P<month>\d\d?)(?P=gap)(?P<day>\d\d?)",
        _WEEKDAY
        + r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[ -]+(?P<month>[a-z]{3,9})\.?,?[ -]+(?P<year>\d{4}|\d\d)",
        _WEEKDAY + r"(?P<month>[a-z]{3,9})\.? +(?P<day>\d\d?)(?:st|nd|rd|th)?,? +(?P<year>\d{4})",
        r"(?P<first>\d\d?)(?P<gap>[-/.])(?P<next>\d\d?)(?P=gap)(?P<year>\d{4}|(?<=/)\d\d)",
    )
]
_BASIC = re.compile(r"^(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)", re.ASCII)
_PLAIN_ISO = re.compile(r"\d{4}-\d\d-\d\d(T([01]\d|2[0-3]):\d\d:[0-5]\d(\.\d{1,6})?Z?)?", re.ASCII)
_LONGEST = 80


class Moment(NamedTuple):
    """A time as it was written."""

    seconds: float
    """Since 1970 in UTC."""
    ahead: int = 0
    """How many seconds its clock is ahead of UTC."""


def to_time(
    value: Any, order: str | None = None, formats: Sequence[str] = tuple(UNAMBIGUOUS.values())
) -> float | None:
    """Seconds since 1970 in UTC. A time with no zone is in UTC.

    `order` says whether 01/02/2031 is "dmy" or "mdy"; without it, only a date that can be read one way is.
    `formats` are tried after the standard spellings, and by default are all that name one instant.
    """
    moment = moment_of(value, order, formats)
    return None if moment is None else moment.seconds


def moment_of(value: Any, order: str | None, formats: Sequence[str]) -> Moment | None:
    """The time that a value spells. A native time has no clock of its own."""
    if type(value) is str:
        if not _PLAIN_ISO.fullmatch(value):
            return _parse(value, order, formats) if len(value) <= _LONGEST else None
        try:
            value = datetime.fromisoformat(value)
        except ValueError:
            return None
    if isinstance(value, datetime):
        return Moment(((value if value.tzinfo else value.replace(tzinfo=UTC)) - EPOCH).total_seconds())
    return None


def _parse(text: str, order: str | None, formats: Sequence[str]) -> Moment | None:
    text = _BASIC.sub(r"\1-\2-\3t\4:\5:\6", text.strip(" \t\r\n").lower())
    for spellings, zones in ((_SPELLINGS, _ZONE_HOURS), (map(_compiled, formats), _MORE_ZONE_HOURS)):
        for spelling in spellings:
            if match := spelling.fullmatch(text):
                parts = {name: part for name, part in match.groupdict().items() if part}
                try:
                    return _assembled(parts, order, zones)
                except (ValueError, KeyError, OverflowError):  # no such day, month or zone
                    continue
    return None


@lru_cache(maxsize=256)
def _compiled(expression: str) -> re.Pattern[str]:
    return re.compile(expression, re.ASCII)


def _assembled(parts: dict[str, str], order: str | None, zones: dict[str, int]) -> Moment:
    offset = 3600 * int(parts.get("hours", 0)) + 60 * int(parts.get("minutes", 0))
    ahead = 3600 * zones[parts.get("zone", "z")] + (-offset if parts.get("sign") == "-" else offset)
    if "milliseconds" in parts:
        return Moment(int(parts["milliseconds"]) / 1000, ahead)
    hour = int(parts.get("hour", 0))
    second = float(parts.get("second", "0").replace(",", "."))
    if second >= 61 or ("half" in parts and hour > 12):
        raise ValueError("no such time of day")
    if "half" in parts:
        hour = hour % 12 + (12 if parts["half"] == "pm" else 0)
    minute = datetime(*_day(parts, order), hour, int(parts.get("minute", 0)), tzinfo=UTC)
    return Moment((minute - EPOCH).total_seconds() + second - ahead, ahead)


def _day(parts: dict[str, str], order: str | None) -> tuple[int, int, int]:
    written = parts.get("year", _LEAP_YEAR)
    year = int(written)
    if len(written) == 2:
        year += 2000 if year < 50 else 1900
    if "first" not in parts:
        return year, _MONTHS[parts.get("month", "1")], int(parts.get("day", 1))
    first = int(parts["first"])
    following = int(parts["next"])
    if order is None and first != following and max(first, following) <= 12:
        raise ValueError("day and month cannot be told apart")
    day_first = order == "dmy" if order else first > 12
    return (year, following, first) if day_first else (year, first, following)
