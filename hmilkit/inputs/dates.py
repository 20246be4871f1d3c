"""Reads dates: ISO 8601, RFC 2822 and the usual spellings with slashes, dots or month names."""

import re
from datetime import UTC, datetime
from typing import Any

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


def to_time(value: Any, order: str | None = None) -> float | None:
    """Seconds since 1970 in UTC. A time with no zone is in UTC.

    `order` says whether 01/02/2031 is "dmy" or "mdy"; without it, only a date that can be read one way is.
    """
    try:
        if type(value) is str:
            if not _PLAIN_ISO.fullmatch(value):
                return _parse(value, order) if len(value) <= _LONGEST else None
            value = datetime.fromisoformat(value)
        if isinstance(value, datetime):
            return ((value if value.tzinfo else value.replace(tzinfo=UTC)) - EPOCH).total_seconds()
    except (ValueError, KeyError):  # no such day, month or zone
        pass
    return None


def _parse(text: str, order: str | None) -> float | None:
    text = _BASIC.sub(r"\1-\2-\3t\4:\5:\6", text.strip(" \t\r\n").lower())
    match = next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None)
    if match is None:
        return None
    parts = match.groupdict()
    if "first" in parts:
        first, following = int(parts["first"]), int(parts["next"])
        if order is None and first != following and max(first, following) <= 12:
            return None
        day_first = order == "dmy" if order else first > 12
        day, month = (first, following) if day_first else (following, first)
    else:
        day, month = int(parts["day"]), _MONTHS[parts["month"]]
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += 2000 if year < 50 else 1900
    hour, second = int(parts["hour"] or 0), float((parts["second"] or "0").replace(",", "."))
    if second >= 61 or (parts["half"] and hour > 12):
        return None
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"] == "pm" else 0)
    ahead = 3600 * int(parts["hours"] or 0) + 60 * int(parts["minutes"] or 0)
    ahead = 3600 * _ZONE_HOURS[parts["zone"] or "z"] + (-ahead if parts["sign"] == "-" else ahead)
    minute = datetime(year, month, day, hour, int(parts["minute"] or 0), tzinfo=UTC)
    return (minute - EPOCH).total_seconds() + second - ahead
