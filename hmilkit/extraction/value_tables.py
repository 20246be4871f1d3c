"""The distinct values of a batch, converted and packed into one table for each group of leaves."""

from collections.abc import Sequence
from itertools import compress
from math import nan
from typing import Any

import numpy as np

from hmilkit.batch.layout import Encoding, Layout, Slot
from hmilkit.batch.parts import Group, Text
from hmilkit.inputs.standard import UNKNOWN, CategoryInput
from hmilkit.tree.columns import offsets_of

TERMINATOR = b"\0"


class ValueTables:
    """Collects values. A cell is 0 for a missing value, or its row in the group's table plus 1."""

    def __init__(self, layout: Layout) -> None:
        self._groups = layout.groups
        self._members: list[list[int]] = [[] for _ in layout.groups]
        self._columns: list[list[list[Any]]] = [[[] for _ in group[0].inputs] for group in layout.groups]

    def add(self, encoding: Encoding, values: list[Any]) -> tuple[Sequence[int], list[int]]:
        """The cell of each value, as a range if all are usable, and the positions of unseen categories."""
        first, *others = encoding.inputs
        converted = [first.convert_all(values)]
        unseen = []
        if encoding.has_vocabulary and UNKNOWN in converted[0]:
            unseen = [at for at, found in enumerate(converted[0]) if found == UNKNOWN]
        if not others and first.tensor != "vector" and None not in converted[0]:
            return self.add_converted(encoding, converted), unseen
        converted += [source.convert_all(values) for source in others]
        usable = [any(part is not None for part in parts) for parts in zip(*converted, strict=True)]
        converted = [
            [_filler(source) if part is None else part for part in compress(own, usable)]
            for source, own in zip(encoding.inputs, converted, strict=True)
        ]
        cells = iter(self.add_converted(encoding, converted))
        return [next(cells) if ok else 0 for ok in usable], unseen

    def add_converted(self, encoding: Encoding, converted: list[list[Any]]) -> range:
        """The cells of values that each input has already converted."""
        members = self._members[encoding.group]
        count = len(converted[0])
        members += [encoding.member] * count
        for at, column in enumerate(self._columns[encoding.group]):
            column += converted[at]
        return range(len(members) - count + 1, len(members) + 1)

    def groups(self) -> list[Group]:
        """The tables as arrays."""
        return [
            Group(np.array(members, np.int64), list(map(_packed, encodings[0].inputs, columns)))
            for encodings, members, columns in zip(self._groups, self._members, self._columns, strict=True)
        ]


def unknown_among(positions: list[int], values: list[Any], slots: Sequence[Slot]) -> list[int]:
    """Of values that some leaf could not use, those that no vocabulary has, as one may have `N/A`."""
    for slot in slots:
        if positions and isinstance(source := slot.encoding.inputs[0], CategoryInput):
            known = source.knows_each([values[at] for at in positions])
            positions = [at for at, is_known in zip(positions, known, strict=True) if not is_known]
    return positions


def _packed(source: Any, column: list[Any]) -> np.ndarray | Text:
    if source.tensor == "text":
        lengths = np.fromiter(map(len, column), np.int64, len(column))
        return Text(
            np.frombuffer(bytearray(TERMINATOR).join([*column, b""]), np.uint8), offsets_of(lengths + 1)
        )
    if source.tensor == "vector":
        return np.array(column, np.float64).reshape(len(column), source.size)
    return np.array(column, np.int64 if source.tensor == "category" else np.float64)


def _filler(source: Any) -> Any:
    """Stands in where only some of a leaf's inputs could use a value."""
    if source.tensor == "vector":
        return np.full(source.size, nan)
    return {"number": nan, "category": UNKNOWN, "text": b""}[source.tensor]
