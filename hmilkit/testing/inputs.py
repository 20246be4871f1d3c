"""Checks for an `InputCase`."""

from itertools import groupby
from math import isfinite
from numbers import Integral, Real
from typing import Any

import numpy as np

from hmilkit.inputs.contract import Input
from hmilkit.testing.cases import ODD_VALUES, InputCase
from hmilkit.testing.checks import ConformanceError, remade_from_json, require

_ODD_LISTS = [[], [1.5], ["a", None], [[1, 2], {"a": 1}], [0.0] * 1000]


def _fits(source: Any, converted: Any) -> bool:
    if source.tensor == "text":
        return isinstance(converted, bytes)
    if source.tensor == "vector":
        return np.shape(converted) == (source.size,) and not np.isinf(converted).any()
    if source.tensor == "category":
        return isinstance(converted, Integral) and 0 <= int(converted) <= len(
            getattr(source, "vocabulary", [1])
        )
    return source.tensor == "number" and isinstance(converted, Real) and isfinite(converted)


def _same(one: Any, other: Any) -> bool:
    if one is None or other is None or isinstance(one, bytes):
        return one is other or (isinstance(other, bytes) and one == other)
    return np.array_equal(np.asarray(one, float), np.asarray(other, float), equal_nan=True)


def _odd_values(source: Input) -> list[Any]:
    return _ODD_LISTS if source.tensor == "vector" else ODD_VALUES


def check_converts(case: InputCase) -> None:
    """Each example becomes what `tensor` declares."""
    for value in case.values:
        converted = case.input.convert(value)
        require(
            _fits(case.input, converted), f"{value!r:.60} gives {converted!r:.60}, not a {case.input.tensor}"
        )


def check_mistyped_values(case: InputCase) -> None:
    """A value of any kind gives None or what `tensor` declares, and never an exception."""
    for value in _odd_values(case.input):
        try:
            converted = case.input.convert(value)
        except Exception as error:
            raise ConformanceError(f"{value!r:.60} raises {error!r}; return None instead") from error
        require(converted is None or _fits(case.input, converted), f"{value!r:.60} gives {converted!r:.60}")


def check_batch_independence(case: InputCase) -> None:
    """`convert_all` gives what `convert` gives for each value."""
    require(case.input.convert_all([]) == [], "convert_all of no values must be []")
    for _, alike in groupby([*case.values, *_odd_values(case.input)], type):
        values = list(alike)
        for value, converted in zip(values, case.input.convert_all(values), strict=True):
            require(
                _same(converted, case.input.convert(value)),
                f"convert_all and convert differ on {value!r:.60}",
            )


def check_settings(case: InputCase) -> None:
    """The fields are JSON values, and an input made from them converts alike."""
    remade = remade_from_json(case.input)
    for value in case.values:
        require(_same(remade.convert(value), case.input.convert(value)), "it holds state outside its fields")
