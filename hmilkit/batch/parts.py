"""The parts of a batch. They hold NumPy arrays, or torch tensors once they have gone to a device."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from hmilkit.tree.columns import offsets_of, take_runs

Array = Any

_STRETCH_BYTES = 2**20
_VALUE_BYTES = 32


class Text(NamedTuple):
    """A text input: value `i` is `bytes[offsets[i] : offsets[i + 1]]` and ends in a zero byte."""

    bytes: Array
    offsets: Array


class Group(NamedTuple):
    """The distinct values of the leaves that are encoded together, a row for each."""

    members: Array
    """Which of the group's leaves each value belongs to."""
    inputs: list[Array | Text]

    def take(self, values: np.ndarray) -> "Group":
        """Just these rows."""
        inputs = []
        for source in self.inputs:
            if isinstance(source, Text):
                offsets, positions = take_runs(source.offsets, values)
                inputs.append(Text(source.bytes[positions], offsets))
            else:
                inputs.append(source[values])
        return Group(self.members[values], inputs)

    def converted(self, convert: Callable[[Array], Array]) -> "Group":
        """With `convert` of each array."""
        inputs = [Text(*map(convert, own)) if isinstance(own, Text) else convert(own) for own in self.inputs]
        return Group(convert(self.members), inputs)

    def stretches(self) -> Iterator["Group"]:
        """Consecutive rows, about 1 MB at a time."""
        rows = np.arange(len(self.members))
        starts = rows * _VALUE_BYTES
        for own in self.inputs:
            starts += own.offsets[:-1] if isinstance(own, Text) else rows * own[:1].nbytes
        cuts = np.flatnonzero(np.diff(starts // _STRETCH_BYTES)) + 1
        return map(self.take, np.split(rows, cuts)) if len(cuts) else iter([self])

    @staticmethod
    def concat(groups: Sequence["Group"]) -> "Group":
        """The rows of several."""
        inputs = [
            Text(np.concatenate([own.bytes for own in parts]), joined_offsets([own.offsets for own in parts]))
            if isinstance(parts[0], Text)
            else np.concatenate(parts)
            for parts in zip(*(group.inputs for group in groups), strict=True)
        ]
        return Group(np.concatenate([group.members for group in groups]), inputs)


class Level(NamedTuple):
    """The documents, or the distinct items of one list and the bags that they are in."""

    cells: Array
    """`[rows, columns]`: a row of the column's group plus 1, or 0 for a missing value."""
    offsets: Array = None
    items: Array = None
    """The bag of the parent level's row `i` holds the rows `items[offsets[i] : offsets[i + 1]]`."""

    def for_parents(self, parents: np.ndarray) -> "Level":
        """With only the bags of these rows of the parent level."""
        offsets, positions = take_runs(self.offsets, parents)
        return Level(self.cells, offsets, self.items[positions])

    def bag_sums(self, by_row: np.ndarray) -> np.ndarray:
        """The sum over each bag, of a number for each row."""
        return np.diff(offsets_of(by_row[self.items])[self.offsets])


def joined_offsets(parts: Sequence[np.ndarray]) -> np.ndarray:
    """The offsets of several sets of runs, end to end."""
    return offsets_of(np.concatenate([np.diff(part) for part in parts]))
