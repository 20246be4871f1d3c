"""Labels that are amounts. A target's spelling must be certain, where a feature's may be a best guess."""

from collections.abc import Iterable
from typing import Any

from hmilkit.display import printable
from hmilkit.errors import LabelError
from hmilkit.inputs.amounts import DECIMAL_MARKS, amount_of
from hmilkit.inputs.coercions import looks_numeric, to_number


def unit_of(label: Any) -> str | None:
    """A number's unit, which may be empty, or None for a label that is no number."""
    if looks_numeric(label):
        return ""
    amount = amount_of(label)
    return None if amount is None else amount.unit


def may_be_number(label: Any) -> bool:
    """Whether a regression might use a label, before it is known how its numbers are written."""
    return type(label) is tuple or to_number(label) is not None or amount_of(label) is not None


def decimal_mark(labels: Iterable[Any]) -> str:
    """The one mark under which all amounts among `labels` can be read."""
    amounts = {label: amount for label in labels if (amount := amount_of(label))}
    needed = {next(iter(own.readings)): label for label, own in amounts.items() if len(own.readings) == 1}
    if len(needed) > 1:
        point, comma = (printable(needed[mark]) for mark in DECIMAL_MARKS)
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
