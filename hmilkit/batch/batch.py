"""Documents as plain arrays: groups of distinct values, and for each level cells that point into them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hmilkit.batch.drift import Drift, Findings
from hmilkit.batch.layout import Layout
from hmilkit.batch.names import named, parts_of
from hmilkit.batch.parts import Array, Group, Level, joined_offsets
from hmilkit.batch.selection import select, take_values
from hmilkit.batch.sharing import with_shared_rows, with_shared_values
from hmilkit.batch.sizes import document_sizes
from hmilkit.errors import HmilkitError
from hmilkit.tree.columns import offsets_of


class Batch:
    """What an extractor makes of documents, and what a network takes.

    `batch[rows]` is a view, so that what a network computes once for the whole batch serves every part of it.
    A batch is also a map-style data set for a torch `DataLoader` with `collate_fn=Batch.concat`.

    Attributes:
        levels: The documents, and then the items of each list, of the whole batch.
        groups: The values that the levels' cells point to.
        rows: The documents that are in view, or None for all.
    """

    def __init__(
        self, layout: Layout, levels: list[Level], groups: list[Group], findings: Findings | None = None
    ) -> None:
        self.layout = layout
        self.levels = levels
        self.groups = groups
        self.findings = findings or []
        self.rows: np.ndarray | None = None
        self.cache: dict[Any, Any] = {}
        """What has been computed from the whole batch. Its views share it."""

    def __len__(self) -> int:
        return len(self.levels[0].cells if self.rows is None else self.rows)

    def __getitem__(self, rows: Any) -> "Batch":
        """The documents at an index, a slice, a sequence or tensor of indices, or a mask."""
        chosen = _indices(rows, len(self))
        return self._view(chosen if self.rows is None else self.rows[chosen])

    def take(self, rows: Any = None) -> "Batch":
        """The documents at `rows`, or all that are in view, as a batch that holds nothing else."""
        documents = self.rows if rows is None else self[rows].rows
        if documents is None:
            return self
        selected = select(self.layout, self.levels, documents)
        levels = [Level(self.levels[0].cells[documents])]
        for index, (level, shape) in enumerate(zip(self.levels[1:], self.layout.levels[1:], strict=True), 1):
            if own := selected.get(index):
                levels.append(Level(level.cells[own.rows], own.offsets, own.items))
            else:
                offsets = np.zeros(len(levels[shape.parent].cells) + 1, np.int64)
                levels.append(Level(level.cells[:0], offsets, level.items[:0]))
        cells = {index: levels[index].cells for index in selected}
        groups = take_values(self.layout, self.groups, cells, range(len(self.groups)))
        return Batch(self.layout, levels, list(groups.values()))

    @staticmethod
    def concat(batches: Sequence["Batch"]) -> "Batch":
        """The documents of several batches of one extractor, in order. What they share is stored once."""
        first = batches[0]
        if len(batches) == 1:
            return first
        if all(batch.levels is first.levels for batch in batches):
            return first._view(np.concatenate([batch[:].rows for batch in batches]))
        if any(batch.layout.digest != first.layout.digest for batch in batches):
            raise HmilkitError("only batches of one extractor can be joined")
        findings = [finding for batch in batches for finding in batch.findings]
        return Batch(first.layout, *_joined(first.layout, [batch.take() for batch in batches]), findings)

    def sizes(self) -> np.ndarray:
        """For each document, about how much memory it costs a model."""
        if document_sizes not in self.cache:
            self.cache[document_sizes] = document_sizes(self.layout, self.levels, self.groups)
        return self.cache[document_sizes][slice(None) if self.rows is None else self.rows]

    def to(self, device: Any) -> "Batch":
        """Copy the whole batch to a torch device, where networks then find it. Returns the batch."""
        from hmilkit.devices import chosen_device

        own = chosen_device(device)
        self.cache[own] = self._view(None).tensors(own)
        return self

    def tensors(self, device: Any) -> "Batch":
        """The documents in view, with torch tensors on `device` in place of the arrays."""
        import torch

        if self.rows is None and device in self.cache:
            return self.cache[device]

        def moved(array: np.ndarray | None) -> Any:
            return None if array is None else torch.from_numpy(array).to(device)

        own = self.take()
        levels = [Level(*map(moved, level)) for level in own.levels]
        return Batch(self.layout, levels, [group.converted(moved) for group in own.groups])

    @property
    def drift(self) -> Drift:
        """What extraction could not use, over the whole batch."""
        drift = Drift()
        drift.add(len(self.levels[0].cells), self.findings)
        return drift

    @property
    def arrays(self) -> dict[str, Array]:
        """The named arrays of the documents in view, which are the inputs of an exported model."""
        own = self.take()
        return named(own.levels, own.groups)

    @classmethod
    def from_arrays(cls, layout: Layout, arrays: Mapping[str, Array]) -> "Batch":
        """The batch that has these `arrays`, or tensors."""
        return cls(layout, *parts_of(layout, arrays))

    def save(self, **beside: np.ndarray) -> bytes:
        """The documents in view and any arrays `beside` them, as safetensors."""
        from safetensors.numpy import save

        return save({name: _narrowed(array) for name, array in (self.arrays | beside).items()})

    @classmethod
    def load(cls, layout: Layout, content: bytes) -> tuple["Batch", dict[str, np.ndarray]]:
        """The batch that `save` stored, and every array by name."""
        from safetensors.numpy import load

        arrays = {name: _widened(array) for name, array in load(content).items()}
        return cls.from_arrays(layout, arrays), arrays

    def __reduce__(self) -> tuple[Any, ...]:
        own = self.take()
        return Batch, (self.layout, own.levels, own.groups, self.findings)

    def __repr__(self) -> str:
        return f"Batch({len(self)} documents)"

    def _view(self, rows: np.ndarray | None) -> "Batch":
        view = Batch(self.layout, self.levels, self.groups, self.findings)
        view.rows = rows
        view.cache = self.cache
        return view


def _indices(rows: Any, size: int) -> np.ndarray:
    if isinstance(rows, slice):
        return np.arange(*rows.indices(size))
    chosen = np.atleast_1d(np.asarray(rows.cpu() if hasattr(rows, "cpu") else rows))
    if chosen.ndim > 1 or (len(chosen) and chosen.dtype.kind not in "biu"):
        raise IndexError("a batch takes an index, a slice, or a flat sequence of integers or booleans")
    if chosen.dtype == bool or (len(chosen) and not (chosen.min() >= 0 and chosen.max() < size)):
        return np.arange(size)[chosen]  # counts from the end, or raises IndexError
    return chosen.astype(np.int64, copy=False)


def _joined(layout: Layout, batches: list[Batch]) -> tuple[list[Level], list[Group]]:
    levels: list[Level] = []
    for parts in zip(*(batch.levels for batch in batches), strict=True):
        level = Level(np.concatenate([part.cells for part in parts]))
        if levels:
            starts = offsets_of(np.array([len(part.cells) for part in parts]))
            items = np.concatenate([part.items + start for part, start in zip(parts, starts, strict=False)])
            level = Level(level.cells, joined_offsets([part.offsets for part in parts]), items)
        levels.append(level)
    groups = []
    for index, uses in enumerate(layout.uses):
        own = [batch.groups[index] for batch in batches]
        group, new_rows = with_shared_values(Group.concat(own))
        groups.append(group)
        new_cells = np.append(0, new_rows + 1)
        starts = offsets_of(np.array([len(each.members) for each in own]))[:-1]
        for at, columns in uses:
            shifts = starts.repeat([len(batch.levels[at].cells) for batch in batches])[:, None]
            cells = levels[at].cells[:, columns]
            levels[at].cells[:, columns] = new_cells[np.where(cells, cells + shifts, 0)]
    return with_shared_rows(layout, levels), groups


def _narrowed(array: np.ndarray) -> np.ndarray:
    is_small = array.dtype == np.int64 and np.abs(array).max(initial=0) < 2**31
    return np.ascontiguousarray(array, np.int32 if is_small else None)


def _widened(array: np.ndarray) -> np.ndarray:
    return array.astype(np.int64) if array.dtype == np.int32 else array
