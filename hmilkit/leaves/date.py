"""Dates and times."""

import re
from dataclasses import dataclass
from math import pi
from typing import TYPE_CHECKING, Any, Self

from hmilkit.errors import HmilkitError
from hmilkit.inputs.contract import Input
from hmilkit.inputs.dates import ORDERS, moment_of
from hmilkit.inputs.standard import TimeInput
from hmilkit.inputs.time_formats import EPOCHS, FORMATS
from hmilkit.leaves.contract import Suitability
from hmilkit.leaves.identifiers import is_counter
from hmilkit.leaves.numeric import NumericLeaf
from hmilkit.leaves.time_spelling import spelling_of
from hmilkit.schema.schema import ENOUGH_DOCUMENTS
from hmilkit.schema.values import Values

if TYPE_CHECKING:
    from torch import Tensor

_MOST = 0.6
_DAY = 86_400
_YEAR = 365.2425 * _DAY
_CYCLES = {_DAY: (1, 2, 3), 7 * _DAY: (1, 2, 3), _YEAR: (1, 2, 3, 4, 12)}
_PERIODS = [period / harmonic for period, harmonics in _CYCLES.items() for harmonic in harmonics]
_LOCAL_PERIODS = _PERIODS[:6]
_ASK_FOR_ORDER = (
    "dates whose day and month order cannot be told; to read them as dates, give this path the leaf "
    '{"name": "date", "order": "dmy"} or "mdy"'
)


@dataclass
class DateLeaf(NumericLeaf):
    """The trend, encoded like a number, and waves for the time of day, week, month and year in UTC.

    Its first input is the instant, in seconds since 1970.
    """

    name = "date"
    per_path = (*NumericLeaf.per_path, "order", "formats", "epoch")
    order: str | None = None
    """Either "dmy" or "mdy", for dates such as 01/02/2031."""
    formats: list[str] | None = None
    """Expressions for spellings beyond the standard ones."""
    epoch: list[int] | None = None
    """For times that are numbers, how many make a second, and the time of 0."""
    local: bool = False
    """Whether there are waves for the time of day and week on the writer's own clock too."""

    @classmethod
    def suitability(cls, values: Values) -> Suitability | None:
        spelling = spelling_of(values)
        if spelling.share < 0.05 or (spelling.is_numeric and is_counter(values)):
            return None
        if spelling.lacks_order:
            return Suitability(0, _ASK_FOR_ORDER) if spelling.share >= _MOST else None
        order = {"dmy": ["day first"], "mdy": ["month first"], None: []}[spelling.order]
        reason = ", ".join(["dates", *order, *spelling.formats, *filter(None, [spelling.epoch])])
        if not holds_dates(values):
            return Suitability(0.6, f"perhaps {reason}", on_trial=True)
        return Suitability(0.7 if spelling.is_numeric or spelling.share < 0.9 else 0.8, reason)

    @classmethod
    def fit(cls, values: Values, **options: Any) -> Self:
        spelling = spelling_of(values)
        order = options.pop("order", None) or spelling.order
        if order not in (*ORDERS, None) or (order is None and spelling.lacks_order):
            raise HmilkitError(f"{values.path}: {_ASK_FOR_ORDER}")
        formats = _expressions(options.pop("formats", spelling.formats), values.path)
        epoch = _epoch(options.pop("epoch", spelling.epoch), values.path)
        moments = (moment_of(value, order, formats) for value, _ in values.without_words.sample)
        offsets = {moment.ahead for moment in moments if moment}
        options.setdefault("local", len(offsets) > 1 and values.total >= ENOUGH_DOCUMENTS)
        return cls(order=order, formats=formats or None, epoch=epoch, **options).with_bins(values, options)

    def inputs(self) -> list[Input]:
        clocks = [None, True] if self.local else [None]
        return [TimeInput(self.order, self.formats, self.epoch, local) for local in clocks]

    @property
    def width(self) -> int:
        return super().width + 2 * len(_PERIODS + _LOCAL_PERIODS if self.local else _PERIODS)

    def encode(self, x: "Tensor", *local: "Tensor", **constants: "Tensor") -> "Tensor":
        import torch

        local_waves = [_waves(own, _LOCAL_PERIODS) for own in local]
        return torch.cat([super().encode(x, **constants), _waves(x, _PERIODS), *local_waves], 1)


def holds_dates(values: Values) -> bool:
    """Whether the values, markers aside, are surely times."""
    spelling = spelling_of(values)
    return spelling.share >= _MOST and not spelling.is_doubtful and not spelling.lacks_order


def _waves(seconds: "Tensor", periods: list[float]) -> "Tensor":
    import torch

    turns = seconds[:, None] / seconds.new_tensor(periods)
    angles = (turns - turns.long()).float() * (2 * pi)
    return torch.cat([angles.sin(), angles.cos()], 1) * 0.5


def _expressions(formats: Any, path: str) -> list[str]:
    """Formats that are given by name or as expressions."""
    listed = [formats] if isinstance(formats, str) else formats or []
    expressions = [FORMATS.get(own, own) for own in listed]
    for expression in expressions:
        try:
            if not re.compile(expression).groupindex:
                raise re.error("it has no named group")
        except re.error as error:
            raise HmilkitError(
                f"{path}: the time format {expression!r} is none of {', '.join(FORMATS)}, "
                f"and no expression for one: {error}"
            ) from None
    return expressions


def _epoch(name: Any, path: str) -> list[int] | None:
    if name is None:
        return None
    if not isinstance(name, str) or name not in EPOCHS:
        raise HmilkitError(f"{path}: the epoch {name!r} is none of {', '.join(EPOCHS)}")
    return list(EPOCHS[name])
