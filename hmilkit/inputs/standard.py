"""The standard inputs. A client in any language can compute them from a model's manifest."""

import re
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from math import isfinite, nan
from typing import Any

import numpy as np

from hmilkit.inputs.amounts import amount_of
from hmilkit.inputs.coercions import LONGEST_KEY, number_key, parse_number, shortened, to_number, to_text
from hmilkit.inputs.contract import Input
from hmilkit.inputs.dates import moment_of

UNKNOWN = 0
_NUMBER_TYPES = {int, float}
_SHORT = 32
_FARTHEST_TIME = 1e12
_remembered_number = lru_cache(maxsize=4096)(to_number)


@dataclass
class _Capturing(Input):
    """With a `pattern`, the input reads its first group in the value's text instead of the value."""

    pattern: str | None = field(default=None, kw_only=True)

    def convert(self, value: Any) -> Any:
        if self.pattern is not None:
            text = to_text(value)
            match = None if text is None else re.search(self.pattern, text, re.ASCII)
            if match is None or (value := match[1 if match.re.groups else 0]) is None:
                return None
        return self._read(value)

    def _read(self, value: Any) -> Any:
        raise NotImplementedError


@dataclass
class NumberInput(_Capturing):
    """A finite float64.

    With a `decimal` mark it also reads amounts such as 1.234,5 kg, whose unit must be among `units`, which
    says what each is worth.
    """

    name = "number"
    tensor = "number"
    decimal: str | None = None
    units: dict[str, float] | None = None

    def _read(self, value: Any) -> float | None:
        if self.decimal is None or (amount := amount_of(value)) is None:
            return to_number(value)
        size = (self.units or {}).get(amount.unit) if amount.unit else 1
        return None if size is None else to_number(float(amount.under(self.decimal)) * size)

    def convert_all(self, values: list[Any]) -> list[Any]:
        if self.pattern is None and _are_finite_numbers(values):
            return values
        is_plain = self.pattern is None and self.decimal is None
        if is_plain and set(map(type, values)) == {str} and max(map(len, values)) <= _SHORT:
            return list(map(_remembered_number, values))
        return super().convert_all(values)


@dataclass
class TimeInput(_Capturing):
    """Seconds since 1970 as a float64. `order` is "dmy" or "mdy" for dates such as 01/02/2031.

    `formats` are expressions for further spellings. With `epoch`, which is how many make a second and the
    time of 0, numbers are times too. With `local`, the result is the time on the writer's own clock.
    """

    name = "time"
    tensor = "number"
    order: str | None = None
    formats: list[str] | None = None
    epoch: list[int] | None = None
    local: bool | None = None

    def _read(self, value: Any) -> float | None:
        if self.epoch and type(value) is not bool and (number := to_number(value)) is not None:
            per_second, start = self.epoch
            seconds = number / per_second + start
            return seconds if abs(seconds) < _FARTHEST_TIME else None
        if self.formats and type(value) in _NUMBER_TYPES:
            value = to_text(value)
        moment = moment_of(value, self.order, self.formats or ())
        if moment is None:
            return None
        return moment.seconds + moment.ahead if self.local else moment.seconds


@dataclass
class TextInput(_Capturing):
    """UTF-8 bytes. Binary values are passed as they are."""

    name = "text"
    tensor = "text"

    def _read(self, value: Any) -> bytes | None:
        if isinstance(value, bytes):
            return value
        text = to_text(value)
        return None if text is None else text.encode()

    def convert_all(self, values: list[Any]) -> list[Any]:
        if self.pattern is None and set(map(type, values)) <= {str}:
            return list(map(str.encode, values))
        return super().convert_all(values)


@dataclass
class CategoryInput(_Capturing):
    """The value's position in `vocabulary`, counted from 1, or 0 for any other value."""

    name = "category"
    tensor = "category"
    vocabulary: list[str]

    @cached_property
    def _ids(self) -> dict[Any, int]:
        """Ids by text, and by number for the entries that spell one."""
        ids: dict[Any, int] = {text: position for position, text in enumerate(self.vocabulary, 1)}
        for position, text in enumerate(self.vocabulary, 1):
            if text[:1] in "0123456789+-. \t\r\n" and (number := parse_number(text)) is not None:
                ids.setdefault(number_key(number), position)
        if set(self.vocabulary) <= {"true", "false"}:
            ids |= {int(text == "true"): ids[text] for text in self.vocabulary}
        return ids

    def _read(self, value: Any) -> int | None:
        ids = self._ids
        if type(value) is str and 5 < len(value) <= LONGEST_KEY // 4 and value[0].isalpha():
            return ids.get(value, UNKNOWN)  # no number, no boolean, and not shortened
        if type(value) in _NUMBER_TYPES:
            return ids.get(number_key(value), UNKNOWN) if type(value) is int or isfinite(value) else None
        text = to_text(value)
        if text is None:
            return None
        if found := ids.get(shortened(text)):
            return found
        if (number := parse_number(text)) is not None:
            return ids.get(number_key(number), UNKNOWN)
        return ids.get(text.lower(), UNKNOWN) if text.lower() in ("true", "false") else UNKNOWN

    def knows_each(self, values: list[Any]) -> list[bool]:
        """Whether each value is in the vocabulary, and not as the empty text that a pattern leaves of it."""
        blank = self.convert("") if self.pattern else UNKNOWN
        return [found not in (None, UNKNOWN, blank) for found in self.convert_all(values)]

    def convert_all(self, values: list[Any]) -> list[Any]:
        if self.pattern is not None or not values or type(values[0]) not in (str, int, float):
            return super().convert_all(values)
        ids = list(map(self._ids.get, values))  # booleans never share a call with numbers
        if None not in ids:
            return ids
        return [found or self._read(value) for found, value in zip(ids, values, strict=True)]


@dataclass
class VectorInput(Input):
    """A list of exactly `size` numbers as float64. An item that is no finite number is NaN.

    With `ragged`, a longer list is cut, and a shorter one filled up with NaN.
    """

    name = "vector"
    tensor = "vector"
    size: int
    ragged: bool | None = None

    def convert(self, value: Any) -> np.ndarray | None:
        if self.ragged and isinstance(value, list | tuple):
            value = [*value, *[None] * self.size][: self.size]
        if not isinstance(value, list | tuple) or len(value) != self.size:
            return None
        if _are_finite_numbers(value):
            return np.array(value, np.float64)
        numbers = [to_number(item) for item in value]
        if numbers.count(None) == self.size:
            return None
        return np.array([nan if number is None else number for number in numbers])


def _are_finite_numbers(values: Any) -> bool:
    try:
        return isfinite(sum(values, 0.0))
    except (TypeError, OverflowError):
        return False


STANDARD_INPUTS = (CategoryInput, NumberInput, TextInput, TimeInput, VectorInput)
