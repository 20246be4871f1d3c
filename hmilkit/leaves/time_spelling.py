"""Decides how one column writes its times: the order of day and month, the formats, and the epoch."""

import re
from typing import Any, NamedTuple

import numpy as np

from hmilkit.inputs.coercions import to_number, to_text
from hmilkit.inputs.dates import ORDERS, to_time
from hmilkit.inputs.time_formats import DOUBTFUL, EPOCHS, FORMATS
from hmilkit.schema.values import Values, once_per_path

_YEAR = 365.2425 * 86_400
_LIKELY = (30 * _YEAR, 90 * _YEAR)
_POSSIBLE = (10 * _YEAR, 130 * _YEAR)
"""Numbers are likely times if they fall from 2000 to 2060, and possibly times from 1980 to 2100."""
_FEWEST = 8
_NEARLY_ALL = 0.95
_TIME_LIKE = re.compile(r"\d{4}|\d[-/:]\d|\d\D{4,18}\d")


class TimeSpelling(NamedTuple):
    """How a column writes times, if it does."""

    share: float
    """How many of the values, markers aside, are times."""
    order: str | None
    lacks_order: bool
    formats: list[str]
    """Names in `FORMATS`."""
    epoch: str | None
    """A name in `EPOCHS`."""
    is_doubtful: bool
    """Whether the values could as well be codes or plain numbers."""

    @property
    def is_numeric(self) -> bool:
        """Whether the times are numbers, or may be."""
        return bool(self.epoch) or "packed" in self.formats


@once_per_path
def spelling_of(values: Values) -> TimeSpelling:
    """The spelling that reads the most values."""
    values = values.without_words
    candidates = [(value, weight) for value, weight in values.sample if _may_be_time(value)]
    left = [(value, weight) for value, weight in candidates if not any(_reads(value, own) for own in ORDERS)]
    share = sum(weight for _, weight in candidates) - sum(weight for _, weight in left)
    order = None
    lacks_order = False
    if any(to_time(value, "dmy", ()) != to_time(value, "mdy", ()) for value, _ in candidates):
        order = _order_of(values)
        lacks_order = order is None and any(_depends_on_order(value) for value, _ in candidates)
    formats, doubtful, certain = _formats_of(left)
    epoch, counted, is_likely = (None, 0.0, False) if "packed" in formats else _epoch_of(values)
    sure = share + certain + (counted if is_likely else 0)
    share += certain + doubtful + counted
    return TimeSpelling(share, order, lacks_order, formats, epoch, is_doubtful=2 * sure < share)


def _may_be_time(value: Any) -> bool:
    """A quick test that spares most columns the parsing."""
    if type(value) is float:
        return value.is_integer() and value > 1e7
    return bool(_TIME_LIKE.search(to_text(value) or ""))


def _formats_of(sample: list[tuple[Any, float]]) -> tuple[list[str], float, float]:
    """The formats that read something, and the shares that the doubtful and the other ones read."""
    left = [(str(to_text(value)).strip(), weight) for value, weight in sample]
    shares = {}
    for name, expression in FORMATS.items():
        matches = re.compile(expression, re.ASCII | re.IGNORECASE).fullmatch
        read = {text for text, _ in left if matches(text) and _reads(text, None, expression)}
        share = sum(weight for text, weight in left if text in read)
        if share > (0.5 if name in DOUBTFUL else 0):
            shares[name] = share
            left = [(text, weight) for text, weight in left if text not in read]
    doubtful = sum(share for name, share in shares.items() if name in DOUBTFUL)
    return list(shares), doubtful, sum(shares.values()) - doubtful


def _epoch_of(values: Values) -> tuple[str | None, float, bool]:
    """The epoch that makes recent times of the numbers, sentinels aside; their share; if it is likely."""
    sample = [(to_number(value), weight) for value, weight in values.sample]
    numbers = np.array([number for number, _ in sample if number is not None and number > 1])
    share = sum(weight for number, weight in sample if number is not None)
    for earliest, latest in (_LIKELY, _POSSIBLE) if len(numbers) else ():
        for name, (per_second, start) in EPOCHS.items():
            seconds = numbers / per_second + start
            if np.mean((earliest <= seconds) & (seconds <= latest)) >= _NEARLY_ALL:
                return name, share, (earliest, latest) == _LIKELY and len(numbers) >= _FEWEST
    return None, 0.0, False


def _reads(value: Any, order: str | None, *formats: str) -> bool:
    return to_time(value, order, formats) is not None


def _depends_on_order(value: Any) -> bool:
    return not _reads(value, None) and all(_reads(value, order) for order in ORDERS)


def _order_of(values: Values) -> str | None:
    """The one order that reads nearly all the dates that can be read in only one."""
    balance = [_reads(value, "dmy") - _reads(value, "mdy") for value in values.distinct]
    day_first = balance.count(1)
    month_first = balance.count(-1)
    return "dmy" if day_first > 20 * month_first else "mdy" if month_first > 20 * day_first else None
