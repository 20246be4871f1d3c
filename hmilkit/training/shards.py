"""A run of labelled documents, and how it is stored so that any stretch of it can be read alone."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from hmilkit.labels.source import Label
from hmilkit.training.packing import Packed, Packer, Place
from hmilkit.tree.columns import Column, Lists, Maps, Objects, Scalars


@dataclass
class Shard:
    """The labelled documents of one chunk, or some of them."""

    column: Column
    labels: list[Label]
    weights: np.ndarray
    keys: np.ndarray
    """Each document's origins, from which `SplitKeys` makes its key."""

    def nbytes(self) -> int:
        """The memory that the shard takes, roughly."""
        return self.column.nbytes() + 32 * len(self.labels)

    def record(self) -> pa.RecordBatch:
        """The shard as `StoredShard` reads it."""
        packer, columns = Packer(), self.column.walk()
        numbers = {id(column): number for number, column in enumerate(columns)}
        return packer.record(
            {
                "labels": packer.put(np.frombuffer(json.dumps(self.labels).encode(), np.uint8)),
                "weights": packer.put(self.weights),
                "keys": packer.put(self.keys),
                "columns": [_stored(column, packer, numbers) for column in columns],
            }
        )


def _stored(column: Column, packer: Packer, numbers: dict[int, int]) -> dict[str, Any]:
    def rows(array: np.ndarray) -> Place | None:
        return None if len(array) == column.size else packer.put_integers(array)

    stored: dict[str, Any] = {
        "scalars": {kind: [rows(own), packer.put(values)] for kind, (own, values) in column.scalars.items()}
    }
    if column.nulls is not None:
        stored["nulls"] = rows(column.nulls)
    if lists := column.lists:
        stored["lists"] = [rows(lists.rows), packer.put_integers(lists.lengths), numbers[id(lists.items)]]
    if objects := column.objects:
        stored["objects"] = [rows(objects.rows), {k: numbers[id(own)] for k, own in objects.fields.items()}]
    if maps := column.maps:
        lengths = packer.put_integers(maps.lengths)
        stored["maps"] = [rows(maps.rows), lengths, numbers[id(maps.values)], packer.put(maps.keys)]
    return stored


class StoredShard:
    """A shard in a mapped file. It keeps what extraction reads, and not what only the schema counts."""

    def __init__(self, record: pa.RecordBatch) -> None:
        self._packed = packed = Packed(record)
        self.keys = packed.numpy(packed.header["keys"])

    def labels(self, rows: slice | np.ndarray = slice(None)) -> list[Label]:
        """The labels of some documents."""
        every = json.loads(self._packed.numpy(self._packed.header["labels"]).tobytes())
        labels = every[rows] if isinstance(rows, slice) else [every[row] for row in rows.tolist()]
        return [tuple(label) if type(label) is list else label for label in labels]

    def part(self, index: int = 0, parts: int = 1) -> Shard:
        """One of `parts` stretches of the documents."""
        rows = slice(len(self.keys) * index // parts, len(self.keys) * (index + 1) // parts)
        root = Column(rows.stop - rows.start)
        waiting = [(root, 0, rows.start)]
        while waiting:
            waiting += self._fill(*waiting.pop())
        weights = self._packed.numpy(self._packed.header["weights"])
        return Shard(root, self.labels(rows), weights[rows], self.keys[rows])

    def _fill(self, column: Column, number: int, start: int) -> list[tuple[Column, int, int]]:
        """Fill `column` from row `start` of a stored one, and return the same task for those below it."""
        packed, stored, below = self._packed, self._packed.header["columns"][number], []

        def within(place: Place | None) -> tuple[np.ndarray, slice]:
            if place is None:
                return np.arange(column.size), slice(start, start + column.size)
            every = packed.numpy(place)
            span = slice(*every.searchsorted([start, start + column.size]).tolist())
            return every[span].astype(np.int64) - start, span

        for kind, (place, values) in stored["scalars"].items():
            rows, span = within(place)
            if len(rows):
                column.scalars[kind] = Scalars(rows, packed.arrow(values)[span])
        if "nulls" in stored and len(rows := within(stored["nulls"])[0]):
            column.nulls = rows
        if "objects" in stored and len(rows := within(stored["objects"][0])[0]):
            fields = stored["objects"][1]
            column.objects = Objects(rows, 0, {key: Column(column.size) for key in fields})
            below += [(column.objects.fields[key], child, start) for key, child in fields.items()]
        for name in (name for name in ("lists", "maps") if name in stored):
            place, all_lengths, child, *keys = stored[name]
            rows, span = within(place)
            if len(rows):
                lengths = packed.numpy(all_lengths)[: span.stop].astype(np.int64)
                first, lengths = int(lengths[: span.start].sum()), lengths[span]
                items = Column(int(lengths.sum()))
                if keys:
                    column.maps = Maps(rows, lengths, packed.arrow(keys[0]).slice(first, items.size), items)
                else:
                    column.lists = Lists(rows, lengths, items)
                below += [(items, child, first)] * bool(items.size)
        return below
