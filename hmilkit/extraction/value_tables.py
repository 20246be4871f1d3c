"""The distinct values of a batch, converted and packed into one table for each group of leaves."""

from collections.abc import Sequence
from itertools import compress
from math import nan
from typing import Any

import numpy as np

from hmilkit.extraction.layout import Encoding, Layout
from hmilkit.inputs.standard import UNKNOWN
from hmilkit.tree.columns import offsets_of

Arrays = dict[str, np.ndarray]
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
        converted, unseen = [first.convert_all(values)], []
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
        members, count = self._members[encoding.group], len(converted[0])
        members += [encoding.member] * count
        for at, column in enumerate(self._columns[encoding.group]):
            column += converted[at]
        return range(len(members) - count + 1, len(members) + 1)

    def arrays(self) -> Arrays:
        """The tables as named arrays."""
        arrays: Arrays = {}
        for index, (group, members) in enumerate(zip(self._groups, self._members, strict=True)):
            arrays[f"group{index}.members"] = np.array(members, np.int64)
            for position, column in enumerate(self._columns[index]):
                name, source = f"group{index}.input{position}", group[0].inputs[position]
                if source.tensor == "text":
                    arrays[name] = np.frombuffer(bytearray(TERMINATOR).join([*column, b""]), np.uint8)
                    lengths = np.fromiter(map(len, column), np.int64, len(column))
                    arrays[f"{name}.offsets"] = offsets_of(lengths + 1)
                elif source.tensor == "vector":
                    arrays[name] = np.array(column, np.float64).reshape(len(column), source.size)  # type: ignore[attr-defined]
                else:
                    arrays[name] = np.array(column, np.int64 if source.tensor == "category" else np.float64)
        return arrays


def _filler(source: Any) -> Any:
    """Stands in where only some of a leaf's inputs could use a value."""
    if source.tensor == "vector":
        return np.full(source.size, nan)
    return {"number": nan, "category": UNKNOWN, "text": b""}[source.tensor]
