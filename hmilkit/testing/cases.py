"""Components with the examples that they are checked on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from math import inf, nan
from typing import Any

from hmilkit.formats.contract import Format
from hmilkit.inputs.contract import Input
from hmilkit.leaves.contract import Leaf

ODD_VALUES = [
    *("", " ", "\n", "a\0b", "żółć 緑茶 🙂", "long " * 2000, "NaN", "-0", "1e999", "9" * 500),
    *(0, -1, 2**63, -(10**30), 0.1, -1e-310, 1.7e308, -1.7e308, nan, inf, -inf, True, False),
    *(b"", b"\xff\x00\xfe", datetime(1901, 2, 3, tzinfo=UTC)),
]
"""Scalars of every kind, and at the edges of each."""


@dataclass
class LeafCase:
    """A leaf, the values to fit it to, and the options for its `fit`."""

    leaf: type[Leaf]
    values: Sequence[Any]
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass
class InputCase:
    """An input, and values that it can convert."""

    input: Input
    values: Sequence[Any]


@dataclass
class FormatCase:
    """A format with a sound file and a damaged one.

    Attributes:
        format: The adapter.
        data: The content of a sound file.
        documents: What reading it gives.
        damaged: The content of a file with a bad record.
        where: Words that the error for `damaged` must hold, such as "line 3".
        options: Options of `hmilkit.read` that both files need.
    """

    format: type[Format]
    data: bytes
    documents: Sequence[Any]
    damaged: bytes
    where: str
    options: Mapping[str, Any] = field(default_factory=dict)


def component_of(subject: Any) -> Any:
    """The class that a subject is about."""
    if isinstance(subject, InputCase):
        return type(subject.input)
    if isinstance(subject, LeafCase):
        return subject.leaf
    return subject.format if isinstance(subject, FormatCase) else subject
