"""Dates and times."""

from dataclasses import dataclass
from functools import partial
from math import pi
from typing import TYPE_CHECKING, Any, Self

from hmilkit.errors import HmilkitError
from hmilkit.inputs.contract import Input
from hmilkit.inputs.dates import ORDERS, to_time
from hmilkit.inputs.standard import TimeInput
from hmilkit.leaves.contract import Suitability
from hmilkit.leaves.numeric import NumericLeaf, bins_of
from hmilkit.schema.values import Values

if TYPE_CHECKING:
    from torch import Tensor

_DAY = 86_400
_YEAR = 365.2425 * _DAY
_CYCLES = {_DAY: (1, 2, 3), 7 * _DAY: (1, 2, 3), _YEAR: (1, 2, 3, 4, 12)}
_PERIODS = [period / harmonic for period, harmonics in _CYCLES.items() for harmonic in harmonics]
_ASK_FOR_ORDER = (
    "dates whose day and month order cannot be told; to read them as dates, give this path the leaf "
    '{"name": "date", "order": "dmy"} or "mdy"'
)


@dataclass
class DateLeaf(NumericLeaf):
    """The trend, encoded like a number, and waves for the time of day, week, month and year in UTC."""

    name = "date"
    per_path = (*NumericLeaf.per_path, "order")
    order: str | None = None
    """Either "dmy" or "mdy", for dates such as 01/02/2031."""

    @classmethod
    def suitability(cls, values: Values) -> Suitability | None:
        if values.share(lambda value: _readable(value, "dmy") or _readable(value, "mdy")) < 0.6:
            return None
        order = _order_of(values)
        if order is None and values.share(_depends_on_order):
            return Suitability(0, _ASK_FOR_ORDER)
        return Suitability(
            0.8, {"dmy": "dates, day first", "mdy": "dates, month first", None: "dates"}[order]
        )

    @classmethod
    def fit(cls, values: Values, **options: Any) -> Self:
        order = options.pop("order", None) or _order_of(values)
        if order not in (*ORDERS, None) or (order is None and values.share(_depends_on_order)):
            raise HmilkitError(f"{values.path}: {_ASK_FOR_ORDER}")
        return cls(order=order, **(bins_of(values, partial(to_time, order=order)) | options))

    def inputs(self) -> list[Input]:
        return [TimeInput(self.order)]

    @property
    def width(self) -> int:
        return super().width + 2 * len(_PERIODS)

    def encode(
        self, x: "Tensor", centre: "Tensor", scale: "Tensor", slope: Any = None, middle: Any = None
    ) -> "Tensor":
        import torch

        turns = x[:, None] / x.new_tensor(_PERIODS)
        angles = (turns - turns.long()).float() * (2 * pi)
        waves = torch.cat([angles.sin(), angles.cos()], 1) * 0.5
        return torch.cat([super().encode(x, centre, scale, slope, middle), waves], 1)


def _readable(value: Any, order: str) -> bool:
    return to_time(value, order) is not None


def _depends_on_order(value: Any) -> bool:
    return to_time(value) is None and _readable(value, "dmy") and _readable(value, "mdy")


def _order_of(values: Values) -> str | None:
    """The one order that reads nearly all the dates that can be read in only one."""
    if not values.share(lambda value: to_time(value, "dmy") != to_time(value, "mdy")):
        return None
    balance = [_readable(value, "dmy") - _readable(value, "mdy") for value in values.distinct]
    day_first, month_first = balance.count(1), balance.count(-1)
    return "dmy" if day_first > 20 * month_first else "mdy" if month_first > 20 * day_first else None
