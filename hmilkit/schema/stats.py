"""The statistics of one path and everything below it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from hmilkit.schema.counts import NO_DOCUMENT, Table, ValueCounts
from hmilkit.tree.columns import Column, Lists
from hmilkit.tree.data_keys import EARLY_KEYS, keys_are_data
from hmilkit.tree.paths import Path, Step, Wild

LONGEST_VECTOR = 4096


@dataclass
class PathStats:
    """What was seen at a path. An object is described by `fields`, or once folded by `keys` and `values`."""

    nulls: int = 0
    scalars: dict[str, ValueCounts] = field(default_factory=dict)
    lengths: Counter[int] = field(default_factory=Counter)
    """Lists by length. Lengths past `LONGEST_VECTOR` keep their 8 leading bits."""
    explicit_lists: bool = False
    """Some list came from a format that tells a list of one from its item."""
    vectors: ValueCounts | None = None
    """A sample of the lists, as float64 bytes, while they are all numbers and of one length."""
    objects: int = 0
    empty_objects: int = 0
    texts: int = 0
    """How many of the scalars are the text of one of the objects."""
    fields: dict[str, "PathStats"] = field(default_factory=dict)
    items: "PathStats | None" = None
    keys: "PathStats | None" = None
    values: "PathStats | None" = None
    first: int = NO_DOCUMENT
    last: int = -1
    """The least and the greatest fingerprint of a document with the path. They differ if two documents do."""

    @property
    def lists(self) -> int:
        """How many values are lists."""
        return sum(self.lengths.values())

    @property
    def present(self) -> int:
        """How many values are not null."""
        return sum(counts.total for counts in self.scalars.values()) + self.lists + self.objects

    @property
    def kinds(self) -> dict[str, int]:
        """How many values there are of each kind, commonest first."""
        kinds = Counter({"list": self.lists, "object": self.objects})
        for kind, counts in self.scalars.items():
            kinds["number" if kind == "bigint" else kind] += counts.total
        return dict(sorted((+kinds).items(), key=lambda entry: (-entry[1], entry[0])))

    @property
    def fixed_length(self) -> int | None:
        """The length of the lists, if all that are not empty have the same, of two or more."""
        lengths = [length for length in self.lengths if length]
        return lengths[0] if len(lengths) == 1 and 2 <= lengths[0] <= LONGEST_VECTOR else None

    def children(self) -> Iterator[tuple[Step, "PathStats"]]:
        """The steps that lead on from here, in an order that does not depend on the documents'."""
        yield from sorted(self.fields.items(), key=lambda entry: entry[0])
        for step, child in ((Wild.ITEMS, self.items), (Wild.KEYS, self.keys), (Wild.VALUES, self.values)):
            if child is not None:
                yield step, child

    def walk(self, path: Path = ()) -> Iterator[tuple[Path, "PathStats"]]:
        """This path and all below it, parents first."""
        stack = [(path, self)]
        while stack:
            path, stats = stack.pop()
            yield path, stats
            stack += reversed([((*path, step), child) for step, child in stats.children()])

    def add(self, column: Column, documents: np.ndarray) -> None:
        """Count a column, given the fingerprint of the document of each row of its level."""
        for kind, (rows, values) in column.scalars.items():
            own = self._seen(rows, documents)
            self._counts(kind).add(values, own)
        if column.nulls is not None:
            self.nulls += len(self._seen(column.nulls, documents))
        if column.lists:
            self._add_lists(column.lists, self._seen(column.lists.rows, documents))
        if column.objects:
            self.objects += len(self._seen(column.objects.rows, documents))
            self.empty_objects += column.objects.empty
            for key, child in column.objects.fields.items():
                self._field(key).add(child, documents)
        if column.maps:
            rows, lengths, keys, values = column.maps
            self.objects += len(rows)
            self.empty_objects += int(np.count_nonzero(lengths == 0))
            owners = self._seen(rows, documents).repeat(lengths)
            self.keys, self.values = self.keys or PathStats(), self.values or PathStats()
            if len(keys):
                self.keys._counts("string").add(keys, self.keys._seen(np.arange(len(keys)), owners))
                self.values.add(values, owners)
        self._fold_early()

    def absorb(self, other: "PathStats") -> "PathStats":
        """Add `other`. Shares nothing with it."""
        self.nulls += other.nulls
        self.objects += other.objects
        self.empty_objects += other.empty_objects
        self.texts += other.texts
        self.explicit_lists |= other.explicit_lists
        if other.lengths:
            self.lengths += other.lengths
        self._widen(other.first, other.last)
        for kind, counts in other.scalars.items():
            self._counts(kind).absorb(counts)
        if other.vectors:
            self.vectors = self.vectors or ValueCounts("vector")
            self.vectors.absorb(other.vectors)
        if self.vectors and self.fixed_length is None:
            self.vectors = None
        for key, child in other.fields.items():
            self._field(key).absorb(child)
        for name in ("items", "keys", "values"):
            if (child := getattr(other, name)) is not None:
                setattr(self, name, (getattr(self, name) or PathStats()).absorb(child))
        self._fold_early()
        return self

    def has_data_keys(self) -> bool:
        """Whether the fields are better seen as a bag of key and value."""
        counts = np.array([child.present + child.nulls for child in self.fields.values()])
        if not keys_are_data(counts, self.objects, one_kind=True):
            return False
        kinds = {kind for child in self.fields.values() for kind in child.kinds}
        return keys_are_data(counts, self.objects, one_kind=len(kinds) == 1)

    def fold(self) -> None:
        """Turn the fields into a bag of key and value."""
        self.keys, self.values = self.keys or PathStats(), self.values or PathStats()
        children = self.fields.values()
        counts = np.array([child.present + child.nulls for child in children])
        first, last = np.array([[child.first, child.last] for child in children]).T
        text_bytes = int(counts @ [len(key.encode()) for key in self.fields])
        table = Table(pa.array(list(self.fields), pa.large_string()), counts, first, last)
        self.keys._counts("string").add_table(table, int(counts.sum()), text_bytes)
        self.keys._widen(first.min(), last.max())
        for child in children:
            self.values.absorb(child)
        self.fields = {}

    def _fold_early(self) -> None:
        if self.fields and (self.keys or (len(self.fields) > EARLY_KEYS and self.has_data_keys())):
            self.fold()

    def _field(self, key: str) -> "PathStats":
        if key not in self.fields:
            self.fields[key] = PathStats()
        return self.fields[key]

    def _counts(self, kind: str) -> ValueCounts:
        if kind not in self.scalars:
            self.scalars[kind] = ValueCounts(kind)
        return self.scalars[kind]

    def _seen(self, rows: np.ndarray, documents: np.ndarray) -> np.ndarray:
        own = documents if len(rows) == len(documents) else documents[rows]
        self._widen(int(own.min()), int(own.max()))
        return own

    def _widen(self, first: int, last: int) -> None:
        self.first = min(self.first, first)
        self.last = max(self.last, last)

    def _add_lists(self, lists: Lists, documents: np.ndarray) -> None:
        lengths, counts = np.unique(lists.lengths, return_counts=True)
        for length, count in zip(lengths.tolist(), counts.tolist(), strict=True):
            dropped_bits = length.bit_length() - 8 if length > LONGEST_VECTOR else 0
            self.lengths[-(-length >> dropped_bits) << dropped_bits] += count
        self.explicit_lists |= not lists.implied
        if lists.items.size:
            self.items = self.items or PathStats()
            self.items.add(lists.items, documents.repeat(lists.lengths))
        size, numbers = self.fixed_length, lists.items.scalars.get("number")
        if size is None:
            self.vectors = None
        elif numbers is not None:
            matrix = np.full(lists.items.size, np.nan)
            matrix[numbers.rows] = numbers.values.to_numpy()
            packed = pa.array(matrix.view(f"V{8 * size}").tolist(), pa.large_binary())
            self.vectors = self.vectors or ValueCounts("vector")
            self.vectors.add(packed, documents[lists.lengths > 0])
