"""Puts a table into the database: the keys and the time of each row, and where its JSON text is.

The database never sees a user's names. Its own are `row` (the start of the text), `length`, `key`, `dmy`,
`mdy`, and `link0`, `link1` and so on for the keys of the tables below.
"""

from collections.abc import Collection
from functools import partial
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from hmilkit.chunks.chunk import Chunk
from hmilkit.chunks.skipped import Skipped
from hmilkit.display import closest
from hmilkit.errors import ReadError
from hmilkit.inputs.dates import ORDERS
from hmilkit.sources.reader import Documents
from hmilkit.sources.tables.bodies import Bodies
from hmilkit.sources.tables.columns import KeyColumn, TimeColumn, are_times
from hmilkit.sources.tables.spec import Table
from hmilkit.tree.plain import KIND_OF, plain_value

KEY_SEPARATOR = "\x1f"
_ENCODER = msgspec.json.Encoder(enc_hook=partial(plain_value, path=()), decimal_format="number")
_CHUNKS_AT_ONCE = 16
_SAMPLE = 200


class LoadedTable:
    """A table in the database under `name`, and what was seen of it on the way."""

    def __init__(
        self, table: Table, documents: Documents, bodies: Bodies, name: str, times_elsewhere: Collection[str]
    ) -> None:
        self.table = table
        self._documents = documents
        self.bodies = bodies
        self.name = name
        self.rows = 0
        self.bad_rows: list[tuple[int, str]] = []
        """For each skipped row of the first table, how many good ones precede it, and its message."""
        names = [*table.own, *(name for child in table.children for name in child.parent)]
        self.keys = {name: KeyColumn(name, table.title) for name in names}
        self.time = TimeColumn(table.time, table.title) if table.time else None
        self._times_elsewhere = times_elsewhere
        self._columns: set[str] = set()

    @property
    def is_csv(self) -> bool:
        """Known once it is loaded."""
        return self._documents.options.format in ("csv", "tsv")

    def load(self, database: Any, skipped: Skipped | None) -> None:
        """Read all of the table. Bad rows of the first are counted later, among the documents."""
        if skipped is not None and not self.table.own:
            skipped = Skipped()
        links = "".join(f", link{at} VARCHAR" for at in range(len(self.table.children)))
        times = "".join(f", {order} DOUBLE" for order in ORDERS) if self.time else ""
        key = ", key VARCHAR" if self.table.own else ""
        database.execute(f"CREATE TABLE {self.name} (row BIGINT, length BIGINT{key}{times}{links})")
        waiting: list[pa.RecordBatch] = []
        for chunk in self._documents.counted_chunks(skipped):
            if batch := self._batch(chunk):
                waiting.append(batch)
            if len(waiting) == _CHUNKS_AT_ONCE:
                self._insert(database, waiting)
        self._insert(database, waiting)
        self._check_columns()

    def _insert(self, database: Any, waiting: list[pa.RecordBatch]) -> None:
        if waiting:
            database.from_arrow(pa.Table.from_batches(waiting)).insert_into(self.name)
            waiting.clear()

    def _batch(self, chunk: Chunk) -> pa.RecordBatch | None:
        rows = chunk.documents
        if not self.table.own:
            self.bad_rows += [
                (self.rows + position - at, message) for at, (position, message) in enumerate(chunk.errors)
            ]
        if not rows:
            return None
        self._look_at(rows, chunk)
        keys = {name: column.texts(_values(rows, name)) for name, column in self.keys.items()}
        columns = {"key": _joined(keys, self.table.own)} if self.table.own else {}
        if self.time:
            columns |= self.time.readings(_values(rows, self.time.name))
        for at, child in enumerate(self.table.children):
            columns[f"link{at}"] = _joined(keys, child.parent)
        starts, lengths = self.bodies.add(self._as_json(rows, chunk))
        self.rows += len(rows)
        return pa.record_batch({"row": starts, "length": lengths, **columns})

    def _look_at(self, rows: list[Any], chunk: Chunk) -> None:
        if chunk.table is None and (strays := [row for row in rows if not isinstance(row, dict)]):
            raise ReadError(f"{self.table.title} holds {strays[0]!r:.40}, but a row must be an object")
        self._columns.update(*(rows if chunk.table is None else rows[:1]))
        if self.rows or self.table.time is not None or not self._times_elsewhere:
            return
        sample = rows[:: len(rows) // _SAMPLE + 1]
        for name in sorted(self._columns - set(self.table.own), key=str):
            if name in self._times_elsewhere or are_times(_values(sample, name)):
                raise ReadError(
                    f"{self.table.title} has no time, though other tables have one and its column '{name}' "
                    f'could be it: say time = "{name}", so that nothing from the future is attached, '
                    "or time = false"
                )

    def _as_json(self, rows: list[Any], chunk: Chunk) -> bytes:
        """A row loses the keys that it repeats from its parent."""
        if self.table.own and chunk.table is None and chunk.lines is None:
            rows = list(map(dict, rows))  # they may be the caller's own
        for name in self.table.own:
            for row in rows:
                row.pop(name, None)
        try:
            return _ENCODER.encode_lines(rows)
        except (TypeError, ValueError, RecursionError) as error:
            raise ReadError(f"{self.table.title} has a value that JSON cannot hold: {error}") from None

    def _check_columns(self) -> None:
        for name in (*self.keys, *([self.time.name] if self.time else [])):
            if self.rows and name not in self._columns:
                near = closest(name, sorted(map(str, self._columns)))
                raise ReadError(f"{self.table.title} has no column '{name}'; closest: {near}")
        for child in self.table.children:
            if child.key in self._columns - set(self.table.own):
                raise ReadError(
                    f"{child.title} would replace the column '{child.key}' of {self.table.title}: "
                    "give it another name"
                )


def _values(rows: list[Any], name: str) -> list[Any]:
    values = [row.get(name) for row in rows]
    if set(map(type, values)) <= KIND_OF.keys():
        return values
    return [value if type(value) in KIND_OF else plain_value(value, (name,)) for value in values]


def _joined(keys: dict[str, pa.Array], names: tuple[str, ...]) -> pa.Array:
    return pc.binary_join_element_wise(*(keys[name] for name in names), KEY_SEPARATOR)
