"""How often each value occurs, in bounded memory."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hmilkit.inputs.coercions import LONGEST_KEY, shortened
from hmilkit.tree.hashing import value_hashes

_CAPACITY = {"number": 20_000, "string": 50_000, "bigint": 20_000, "bytes": 5000, "vector": 1024}
_OTHER_CAPACITY = 5000
_SMALL_BYTES = 16_384
_MOST_PIECES = 64
NO_DOCUMENT = np.iinfo(np.int64).max


class Table(NamedTuple):
    """Distinct values, their counts, and the least and greatest fingerprint of a document that had each."""

    values: pa.Array
    counts: np.ndarray
    first: np.ndarray
    last: np.ndarray


class ValueCounts:
    """Counts for one kind of value at one path.

    They are exact up to a capacity. Past it the commonest values stay, and a hash chooses among the
    rarest, which makes those a fair sample. Long text and bytes are held by digest.
    """

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.total = 0
        self._text_bytes = 0
        self._tables: list[Table] = []
        self._pieces: list[tuple[pa.Array, np.ndarray]] = []
        """Values and their documents, waiting to be grouped: a chunk of wide documents has few at a path."""
        self._waiting_bytes = 0

    @property
    def text_bytes(self) -> int:
        """The total length of strings or bytes."""
        self._group_pieces()
        return self._text_bytes

    def add(self, values: pa.Array, documents: np.ndarray) -> None:
        """Count `values`, given the fingerprint of the document of each."""
        self.total += len(values)
        self._hold(values, documents)

    def add_table(self, table: Table, total: int, text_bytes: int) -> None:
        """Count values that are already grouped."""
        self.total += total
        self._text_bytes += text_bytes
        self._append(table._replace(values=self._shorten(table.values)))

    def absorb(self, other: "ValueCounts") -> None:
        """Add `other`."""
        self.total += other.total
        self._text_bytes += other._text_bytes
        for values, documents in other._pieces:
            self._hold(values, documents)
        for table in other._tables:
            self._append(table)

    def table(self) -> Table:
        """The kept values, in no particular order."""
        self._group_pieces()
        capacity = _CAPACITY.get(self.kind, _OTHER_CAPACITY)
        if len(self._tables) > 1:
            values, *numbers = zip(*self._tables, strict=True)
            self._tables = [_grouped(Table(pa.concat_arrays(values), *map(np.concatenate, numbers)))]
        table = self._tables[0]
        if len(table.counts) > capacity:
            rank = (table.counts << 32) | (value_hashes(table.values) >> 32).astype(np.int64)
            kept = np.argpartition(rank, -capacity)[-capacity:]
            table = self._tables[0] = Table(table.values.take(kept), *(part[kept] for part in table[1:]))
        return table

    def _hold(self, values: pa.Array, documents: np.ndarray) -> None:
        self._pieces.append((values, documents))
        self._waiting_bytes += values.get_total_buffer_size() + documents.nbytes
        if self._waiting_bytes > _SMALL_BYTES or len(self._pieces) > _MOST_PIECES:
            self._group_pieces()

    def _group_pieces(self) -> None:
        if not self._pieces:
            return
        arrays, owners = zip(*self._pieces, strict=True)
        values = pa.concat_arrays(arrays) if arrays[1:] else arrays[0]
        documents = np.concatenate(owners)
        self._pieces = []
        self._waiting_bytes = 0
        if self.kind in ("string", "bytes"):
            self._text_bytes += int(_byte_lengths(values).sum())
        table = _grouped(Table(values, np.ones(0), documents, documents))
        self._append(table._replace(values=self._shorten(table.values)))

    def _append(self, table: Table) -> None:
        self._tables.append(table)
        waiting = sum(len(each.counts) + 64 for each in self._tables)
        if waiting > 2 * _CAPACITY.get(self.kind, _OTHER_CAPACITY) or len(self._tables) > 32:
            self.table()

    def _shorten(self, values: pa.Array) -> pa.Array:
        if self.kind not in ("string", "bytes") or not len(values):
            return values
        if _byte_lengths(values).max() <= LONGEST_KEY:
            return values
        plain = values.to_numpy(zero_copy_only=False).tolist()
        if self.kind == "string":
            return pa.array(list(map(shortened, plain)), values.type)
        return pa.array(
            [shortened(v.hex()).encode() if len(v) > LONGEST_KEY else v for v in plain], values.type
        )


def _grouped(table: Table) -> Table:
    """One row per distinct value. Empty counts stand for ones."""
    encoded = table.values.dictionary_encode()
    codes, size = encoded.indices.to_numpy().astype(np.intp), len(encoded.dictionary)
    first, last = np.full(size, NO_DOCUMENT), np.full(size, -1)
    np.minimum.at(first, codes, table.first)
    np.maximum.at(last, codes, table.last)
    counts = np.bincount(codes, table.counts if len(table.counts) else None, size)
    return Table(encoded.dictionary, counts.astype(np.int64, copy=False), first, last)


def _byte_lengths(values: pa.Array) -> np.ndarray:
    offsets = np.frombuffer(values.buffers()[1], np.int64)[values.offset :][: len(values) + 1]
    return offsets[1:] - offsets[:-1]
