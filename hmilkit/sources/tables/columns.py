"""The keys and times of a table, in the form in which the database compares them."""

from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hmilkit.errors import ReadError
from hmilkit.inputs.coercions import to_number, to_text
from hmilkit.inputs.dates import ORDERS, to_time

NUMBERS, TEXT, DATES = "numbers", "text", "dates"
_KINDS = {int: NUMBERS, float: NUMBERS, str: TEXT, bool: "booleans", bytes: "bytes", datetime: DATES}
_PADDED_NUMBER = r"^(0\d+|\d+\.0+)$"


class KeyColumn:
    """Gives keys as text, and remembers what they were."""

    def __init__(self, name: str, table: str) -> None:
        self.name = name
        self.title = f"'{name}' of {table}"
        self.examples: dict[str, Any] = {}
        """A key of each kind."""
        self.padded: str | None = None
        """A key such as 007, which may or may not mean the number 7."""

    def texts(self, values: list[Any]) -> pa.Array:
        """Null for a missing key, which joins nothing."""
        types = set(map(type, values)) - {type(None)}
        for kind in types:
            example = next(value for value in values if type(value) is kind)
            if kind not in _KINDS:
                raise ReadError(f"{self.title} holds {example!r:.40}, but a key must be text or a number")
            if example == example:  # NaN is missing
                self.examples.setdefault(_KINDS[kind], example)
        if types == {int}:
            with suppress(OverflowError):
                return pa.array(values, pa.int64()).cast(pa.string())
        texts = pa.array(values if types == {str} else list(map(to_text, values)), pa.string())
        if str in types and not self.padded:
            padded = texts.filter(pc.match_substring_regex(texts, _PADDED_NUMBER))
            self.padded = padded[0].as_py() if len(padded) else None
        return pc.if_else(pc.equal(texts, ""), pa.scalar(None, pa.string()), texts)

    def describe(self) -> str:
        """Its kinds and examples, for a message."""
        examples = self.examples | ({TEXT: self.padded} if self.padded else {})
        kinds = " and ".join(f"{kind} such as {example!r:.40}" for kind, example in sorted(examples.items()))
        return f"{self.title} holds {kinds or 'no value'}"


def check_comparable(own: KeyColumn, parent: KeyColumn, has_csv: bool) -> None:
    """Refuse keys of different types. In CSV, one key with a letter makes text of all, which does no harm."""
    kinds = own.examples.keys() | parent.examples.keys()
    if not (own.examples and parent.examples):
        return
    overlap = own.examples.keys() & parent.examples.keys()
    guessed = kinds == {NUMBERS, TEXT} and has_csv
    in_doubt = NUMBERS in kinds and (own.padded or parent.padded)
    if in_doubt or not (overlap or guessed):
        raise ReadError(
            f"the keys have different types: {own.describe()}, but {parent.describe()}; write both alike"
        )


class TimeColumn:
    """Gives times as numbers. Whether 01/02/2031 has its day first is known only after the last row."""

    def __init__(self, name: str, table: str) -> None:
        self.name = name
        self.title = f"the time '{name}' of {table}"
        self.kinds: set[str] = set()
        self.missing = 0
        self.largest = 0.0
        self._misfits: dict[str, str] = {}
        """For each order, a date that it cannot read."""
        self._ambiguous: str | None = None

    def readings(self, values: list[Any]) -> dict[str, pa.Array]:
        """The times under each order of day and month. Dates are microseconds since 1970."""
        plain = self._plain(values)
        if plain is None:
            known = {value: self._read(value) for value in set(map(self._scalar, values))}
            pairs = np.array([known[value] for value in values], np.float64)
            readings = dict(zip(ORDERS, pairs.T, strict=True))
        else:
            readings = dict.fromkeys(ORDERS, plain)
        if len(self.kinds) > 1:
            raise ReadError(f"{self.title} has both numbers and dates")
        latest = np.fmax(*readings.values())
        self.missing += int(np.isnan(latest).sum())
        self.largest = np.nanmax(latest, initial=self.largest)
        return {order: pa.array(times, from_pandas=True) for order, times in readings.items()}

    def order(self) -> str:
        """The one order that reads all the dates."""
        if len(self._misfits) == len(ORDERS):
            one, other = self._misfits.values()
            raise ReadError(f"{self.title} has both '{one}' and '{other}': write dates like 2031-02-01")
        if self._ambiguous and not self._misfits:
            raise ReadError(
                f"{self.title} has dates such as '{self._ambiguous}', whose day may come first or second: "
                "write dates like 2031-02-01"
            )
        return next(order for order in ORDERS if order not in self._misfits)

    def _plain(self, values: list[Any]) -> np.ndarray | None:
        """Numbers, or times that Arrow reads at once."""
        types = set(map(type, values)) - {type(None)}
        with suppress(pa.ArrowException, OverflowError):
            if types and types <= {int, float}:
                numbers = np.array(values, np.float64)
                self.kinds.update([] if np.isnan(numbers).all() else [NUMBERS])
                return numbers
        for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")) if types in ({str}, {datetime}) else ():
            with suppress(pa.ArrowException):
                times = pa.array(values).cast(kind) if str in types else pa.array(values, kind)
                self.kinds.add(DATES)
                return times.cast(pa.int64()).cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        return None

    def _scalar(self, value: Any) -> Any:
        if isinstance(value, list | dict | bool):
            raise self._no_time(value)
        return value

    def _read(self, value: Any) -> list[float | None]:
        if value is None or value != value or value == "":
            return [None, None]
        if (number := to_number(value)) is not None:
            self.kinds.add(NUMBERS)
            return [number, number]
        self.kinds.add(DATES)
        times = [to_time(value, order) for order in ORDERS]
        if times == [None, None]:
            raise self._no_time(value)
        if None in times:
            self._misfits.setdefault(ORDERS[times.index(None)], value)
        elif times[0] != times[1]:
            self._ambiguous = min(value, self._ambiguous or value)
        return [None if time is None else round(time * 1e6) for time in times]

    def _no_time(self, value: Any) -> ReadError:
        return ReadError(f"{self.title} holds {value!r:.40}, which is no date or number")


def check_same_clock(own: TimeColumn, above: TimeColumn) -> None:
    """Refuse times of which it would mean nothing that one is below the other."""
    if own.kinds and above.kinds and own.kinds != above.kinds:
        raise ReadError(
            f"{own.title} holds {min(own.kinds)}, but {above.title} holds {min(above.kinds)}: "
            "write both alike"
        )
    low, high = sorted([own.largest, above.largest])
    if own.kinds == {NUMBERS} and low > 1e8 and high > 100 * low:
        raise ReadError(
            f"{own.title} goes up to {own.largest:.0f}, and {above.title} to {above.largest:.0f}: "
            "write both in one unit, such as seconds"
        )


def are_times(values: list[Any]) -> bool:
    """Whether a sample of a column plainly holds dates."""
    filled = [value for value in values if value is not None]
    dates = sum(any(to_time(value, order) is not None for order in ORDERS) for value in filled)
    return 2 * dates > len(filled)
