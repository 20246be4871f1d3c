"""Documents as plain tensors: tables of distinct values, and for each level cells that point into them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hmilkit.errors import HmilkitError
from hmilkit.extraction.drift import Drift, Findings
from hmilkit.extraction.layout import Layout
from hmilkit.extraction.value_tables import Arrays
from hmilkit.tree.columns import offsets_of, take_runs


class Batch:
    """What an extractor makes of documents, and what a network takes.

    `batch[rows]` is a view, so that what a network computes once for the whole batch serves every part of it.
    A batch is also a map-style data set for a torch `DataLoader` with `collate_fn=Batch.concat`.
    """

    def __init__(self, layout: Layout, arrays: Arrays, findings: Findings | None = None) -> None:
        self.layout = layout
        self.whole = arrays
        """The arrays of the batch that this one is a view of."""
        self.rows: np.ndarray | None = None
        """The documents of `whole` that are in view, or None for all."""
        self.findings = findings or []
        self.device: Any = None
        self.cache: dict[Any, Any] = {}
        """What networks have computed from `whole`."""

    def __len__(self) -> int:
        return len(self.whole["level0.cells"] if self.rows is None else self.rows)

    def __getitem__(self, rows: Any) -> "Batch":
        """The documents at an index, a slice, a sequence or tensor of indices, or a mask."""
        if isinstance(rows, slice):
            chosen = np.arange(*rows.indices(len(self)))
        else:
            chosen = np.atleast_1d(np.asarray(rows.cpu() if hasattr(rows, "cpu") else rows))
            if chosen.ndim > 1 or (len(chosen) and chosen.dtype.kind not in "biu"):
                raise IndexError(
                    "a batch takes an index, a slice, or a flat sequence of integers or booleans"
                )
            if chosen.dtype == bool:
                chosen = np.arange(len(self))[chosen]
            elif len(chosen) and not (chosen.min() >= 0 and chosen.max() < len(self)):
                chosen = np.arange(len(self))[chosen]  # counts from the end, or raises IndexError
            chosen = chosen.astype(np.int64, copy=False)
        return self._view(chosen if self.rows is None else self.rows[chosen], self.device)

    def to(self, device: Any) -> "Batch":
        """The batch for a network on `device`. Its features move there once, at first use, and stay."""
        return self._view(self.rows, device)

    @property
    def drift(self) -> Drift:
        """What extraction could not use, over the whole batch."""
        drift = Drift()
        drift.add(len(self.whole["level0.cells"]), self.findings)
        return drift

    @property
    def arrays(self) -> Arrays:
        """The named arrays of the documents in view, which are the inputs of an exported model."""
        return self.whole if self.rows is None else _take(self.layout, self.whole, self.rows)

    @staticmethod
    def concat(batches: Sequence["Batch"]) -> "Batch":
        """The documents of several batches of one extractor, in order."""
        first = batches[0]
        if all(batch.whole is first.whole for batch in batches):
            rows = [np.arange(len(batch)) if batch.rows is None else batch.rows for batch in batches]
            return first._view(np.concatenate(rows), first.device)
        if any(batch.layout.digest != first.layout.digest for batch in batches):
            raise HmilkitError("only batches of one extractor can be joined")
        findings = [finding for batch in batches for finding in batch.findings]
        return Batch(first.layout, _join(first.layout, [b.arrays for b in batches]), findings).to(
            first.device
        )

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"whole": self.arrays, "rows": None, "cache": {}}

    def __repr__(self) -> str:
        return f"Batch({len(self)} documents)"

    def _view(self, rows: np.ndarray | None, device: Any) -> "Batch":
        view = object.__new__(Batch)
        view.__dict__ = self.__dict__ | {"rows": rows, "device": device}
        return view


def _take(layout: Layout, arrays: Arrays, documents: np.ndarray) -> Arrays:
    taken, rows = {}, {0: documents}
    for index, level in enumerate(layout.levels):
        name = f"level{index}"
        if index:
            taken[f"{name}.offsets"], positions = take_runs(arrays[f"{name}.offsets"], rows[level.parent])
            rows[index], taken[f"{name}.items"] = np.unique(
                arrays[f"{name}.items"][positions], return_inverse=True
            )
        taken[f"{name}.cells"] = arrays[f"{name}.cells"][rows[index]]
    uses: list[list[tuple[np.ndarray, list[int]]]] = [[] for _ in layout.groups]
    for index, level in enumerate(layout.levels):
        for group, columns in level.columns.items():
            uses[group].append((taken[f"level{index}.cells"], columns))
    kept = {}
    for group, own in enumerate(uses):
        used = np.unique(np.concatenate([[0], *(cells[:, columns].ravel() for cells, columns in own)]))
        for cells, columns in own:
            cells[:, columns] = used.searchsorted(cells[:, columns])
        kept[f"group{group}"] = used[1:] - 1
    for name, array in arrays.items():
        if (values := kept.get(name.partition(".")[0])) is None or name.endswith(".offsets"):
            continue
        if f"{name}.offsets" in arrays:
            taken[f"{name}.offsets"], values = take_runs(arrays[f"{name}.offsets"], values)
        taken[name] = array[values]
    return taken


def _join(layout: Layout, parts: list[Arrays]) -> Arrays:
    def starts(name: str) -> np.ndarray:
        return offsets_of(np.array([len(part[name]) for part in parts]))[:-1]

    value_starts = np.array(
        [starts(f"group{group}.members") for group in range(len(layout.groups))], np.int64
    )
    joined = {}
    for name in parts[0]:
        pieces = [part[name] for part in parts]
        owner, _, role = name.rpartition(".")
        if role == "offsets":
            joined[name] = offsets_of(np.concatenate([np.diff(piece) for piece in pieces]))
            continue
        if role == "items":
            pieces = [piece + start for piece, start in zip(pieces, starts(f"{owner}.cells"), strict=True)]
        elif role == "cells" and (groups := layout.levels[int(owner.removeprefix("level"))].groups):
            pieces = [np.where(piece, piece + value_starts[groups, at], 0) for at, piece in enumerate(pieces)]
        joined[name] = np.concatenate(pieces)
    return joined
