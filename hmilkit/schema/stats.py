"""The statistics of one path and everything below it."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from hmilkit.schema.counts import NO_DOCUMENT, Table, ValueCounts
from hmilkit.tree.columns import Column, Lists, Maps
from hmilkit.tree.data_keys import EARLY_KEYS, RARE, has_scarce_keys, keys_are_data
from hmilkit.tree.documents import READING
from hmilkit.tree.paths import ROOT, Path, Step, Wild, advance
from hmilkit.tree.pruning import taken
from hmilkit.tree.reshape import AS_IT_IS, Reshape

LONGEST_VECTOR = 4096
_FEWEST_COMMON = 10
_MOST_COMMON = 128
_MOST_PATHS_APART = 4096
"""How many paths the keys of one map, and of the maps inside it, may add while a chunk is counted."""


@dataclass
class PathStats:
    """What was seen at a path. An object has `fields`. Those that are folded are in `keys` and `values`."""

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
    pooled: bool = False
    """A map in which no key may have a path of its own."""
    is_apart: bool = False
    """A field that an option names, and that is therefore never folded."""
    reshape: Reshape = AS_IT_IS
    """What turns the documents' values into the ones described here."""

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

    def add(
        self,
        column: Column,
        documents: np.ndarray,
        apart: frozenset[Path] = frozenset(),
        room: int = _MOST_PATHS_APART,
    ) -> None:
        """Count a column, given the fingerprint of the document of each row of its level.

        The keys of maps that `apart` names are counted on their own, and so are the commonest while there
        is `room` for their paths.
        """
        for kind, (rows, values) in column.scalars.items():
            own = self._seen(rows, documents)
            self._counts(kind).add(values, own)
        if column.nulls is not None:
            self.nulls += len(self._seen(column.nulls, documents))
        if column.lists:
            self._add_lists(column.lists, self._seen(column.lists.rows, documents), apart, room)
        if column.objects:
            self.objects += len(self._seen(column.objects.rows, documents))
            self.empty_objects += column.objects.empty
            for key, child in column.objects.fields.items():
                self._add_field(key, child, documents, apart, room)
        if column.maps:
            self._add_maps(column.maps, self._seen(column.maps.rows, documents), apart, room)
        self._fold_early()

    def _add_field(
        self, key: str, column: Column, documents: np.ndarray, apart: frozenset[Path], room: int
    ) -> None:
        child = self._field(key)
        if apart and not key.startswith(READING):
            apart = advance(apart, key)
            child.is_apart |= ROOT in apart
        child.add(column, documents, apart, room)

    def _add_maps(self, maps: Maps, documents: np.ndarray, apart: frozenset[Path], room: int) -> None:
        self.objects += len(maps.rows)
        self.empty_objects += int(np.count_nonzero(maps.lengths == 0))
        self.pooled |= maps.pooled
        self.keys = self.keys or PathStats()
        self.values = self.values or PathStats()
        if not len(maps.keys):
            return
        owners = documents.repeat(maps.lengths)
        encoded = maps.keys.dictionary_encode()
        codes = encoded.indices.to_numpy()
        keys = encoded.dictionary.to_pylist()
        own_codes = _counted_apart(maps, keys, np.bincount(codes), apart, room)
        is_own = np.isin(codes, own_codes)
        if own_codes:
            values = taken(maps.values, is_own)
            for code in own_codes:
                has_key = codes[is_own] == code
                own = taken(values, has_key)
                self._add_field(keys[code], own, owners[is_own][has_key], apart, room // len(own_codes))
        if not is_own.all():
            owners = owners[~is_own]
            self.keys._counts("string").add(maps.keys.filter(~is_own), self.keys._seen(owners, owners))
            self.values.add(taken(maps.values, ~is_own), owners, advance(apart, Wild.VALUES), room // 2)

    def absorb(self, other: "PathStats") -> "PathStats":
        """Add `other`. Shares nothing with it."""
        self.nulls += other.nulls
        self.objects += other.objects
        self.empty_objects += other.empty_objects
        self.texts += other.texts
        self.explicit_lists |= other.explicit_lists
        self.pooled |= other.pooled
        self.is_apart |= other.is_apart
        if other.reshape is not AS_IT_IS:
            self.reshape = self.reshape.merged(other.reshape)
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

    def common_keys(self) -> list[str]:
        """The fields that are worth their own leaves even in a map."""
        least = max(_FEWEST_COMMON, int(RARE * self.objects) + 1)
        return [
            key
            for key in self._commonest(_MOST_COMMON)
            if (child := self.fields[key]).present + child.nulls >= least and child.first != child.last
        ]

    def fold_scarce(self) -> None:
        """Fold the keys that are too scarce for leaves of their own, if there are many."""
        counts = {key: child.present + child.nulls for key, child in self.fields.items()}
        scarce = {key: count for key, count in counts.items() if count < _FEWEST_COMMON}
        if has_scarce_keys(np.array(list(scarce.values())), self.objects):
            self.fold(counts.keys() - scarce.keys())

    def fold(self, kept: Collection[str] = ()) -> None:
        """Turn the fields into a bag of key and value, but for those that are `kept` or apart."""
        self.keys = self.keys or PathStats()
        self.values = self.values or PathStats()
        staying = set(kept).union(
            key for key, own in self.fields.items() if own.is_apart or key.startswith(READING)
        )
        folded = {key: child for key, child in self.fields.items() if key not in staying}
        if not folded:
            return
        children = folded.values()
        counts = np.array([child.present + child.nulls for child in children])
        first, last = np.array([[child.first, child.last] for child in children]).T
        text_bytes = int(counts @ [len(key.encode()) for key in folded])
        table = Table(pa.array(list(folded), pa.large_string()), counts, first, last)
        self.keys._counts("string").add_table(table, int(counts.sum()), text_bytes)
        self.keys._widen(first.min(), last.max())
        for child in children:
            self.values.absorb(child)
        self.fields = {key: child for key, child in self.fields.items() if key in staying}

    def _fold_early(self) -> None:
        if self.pooled:
            self.fold()
        elif len(self.fields) > EARLY_KEYS and (self.keys or self.has_data_keys()):
            self.fold(self._commonest(EARLY_KEYS))

    def _commonest(self, count: int) -> list[str]:
        counts = {key: child.present + child.nulls for key, child in self.fields.items()}
        return sorted(counts, key=lambda key: (-counts[key], key))[:count]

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

    def _add_lists(self, lists: Lists, documents: np.ndarray, apart: frozenset[Path], room: int) -> None:
        lengths, counts = np.unique(lists.lengths, return_counts=True)
        for length, count in zip(lengths.tolist(), counts.tolist(), strict=True):
            dropped_bits = length.bit_length() - 8 if length > LONGEST_VECTOR else 0
            self.lengths[-(-length >> dropped_bits) << dropped_bits] += count
        self.explicit_lists |= not lists.implied
        if lists.items.size:
            self.items = self.items or PathStats()
            self.items.add(lists.items, documents.repeat(lists.lengths), apart, room)
        size, numbers = self.fixed_length, lists.items.scalars.get("number")
        if size is None:
            self.vectors = None
        elif numbers is not None:
            matrix = np.full(lists.items.size, np.nan)
            matrix[numbers.rows] = numbers.values.to_numpy()
            packed = pa.array(matrix.view(f"V{8 * size}").tolist(), pa.large_binary())
            self.vectors = self.vectors or ValueCounts("vector")
            self.vectors.add(packed, documents[lists.lengths > 0])


def _counted_apart(
    maps: Maps, keys: list[str], counts: np.ndarray, apart: frozenset[Path], room: int
) -> list[int]:
    """The positions of the `keys` that may turn out to be common, or that must be counted on their own."""
    most = 0 if maps.pooled else min(EARLY_KEYS, room // len(maps.values.walk()))
    commonest = np.argsort(-counts, kind="stable")[:most]
    if len(keys) > most:
        commonest = commonest[counts[commonest] >= RARE / 5 * len(maps.rows)]
    asked = (
        at
        for at, key in enumerate(keys)
        if key.startswith(READING) or (apart and ROOT in advance(apart, key))
    )
    return sorted({*commonest.tolist(), *asked})
