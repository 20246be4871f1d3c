"""Writes joined tables as JSON documents, so that a model sees just what a client would send."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, islice
from tempfile import TemporaryFile
from typing import Any

import msgspec
import pyarrow as pa

from hmilkit.chunks.skipped import Skipped
from hmilkit.errors import LimitError
from hmilkit.formats.contract import BadRecord, JsonLines
from hmilkit.formats.streams import BLOCK_BYTES
from hmilkit.limits import MAX_RECORD_BYTES
from hmilkit.sources.reader import Documents
from hmilkit.sources.tables.bodies import Bodies
from hmilkit.sources.tables.joining import Join, temporary_database
from hmilkit.sources.tables.loading import LoadedTable
from hmilkit.sources.tables.spec import Table

_BATCH_ROWS = 2048


def nested_rows(
    first: Table,
    sources: dict[Table, Documents],
    skipped: Skipped | None,
    warn: Callable[[str], None],
    strict: bool,
) -> Iterator[JsonLines | BadRecord]:
    """A document for each row of `first`, in order. `warn` and `strict` are as in `Join`."""
    times = {table.time for table in first.walk() if table.time}
    with ExitStack() as files:
        with temporary_database() as database:
            loaded = {}
            for number, table in enumerate(first.walk()):
                bodies = Bodies(files.enter_context(TemporaryFile()))
                loaded[table] = LoadedTable(table, sources[table], bodies, f"table{number}", times)
                loaded[table].load(database, skipped)
            Join(database, loaded, warn, strict).place_all(first)
            documents = _objects(first, loaded, lambda query: _fetched(database, query, files))
        done = 0
        for good_before, message in loaded[first].bad_rows:
            yield from _as_lines(islice(documents, good_before - done), done)
            done = good_before
            where, _, cause = message.partition(": ")
            yield BadRecord(where, cause)
        yield from _as_lines(documents, done)


def _fetched(database: Any, query: str, files: ExitStack) -> Iterator[Any]:
    """The rows of a query. They wait in a file, so that only one sort runs at a time."""
    file = files.enter_context(TemporaryFile())  # noqa: SIM115
    batches = database.sql(query).to_arrow_reader(_BATCH_ROWS)
    with pa.ipc.new_stream(file, batches.schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
    file.seek(0)
    return chain.from_iterable(
        zip(*(column.to_numpy().tolist() for column in batch.columns), strict=True)
        for batch in pa.ipc.open_stream(file)
    )


def _objects(
    table: Table, loaded: dict[Table, LoadedTable], fetch: Callable[[str], Iterator[Any]]
) -> Iterator[bytes]:
    """The JSON text of each place of `table`."""
    name = loaded[table].name
    objects = loaded[table].bodies.at(fetch(f"SELECT row, length FROM {name}_places ORDER BY place"))
    for child in table.children:
        sizes = fetch(f"SELECT size FROM {loaded[child].name}_runs ORDER BY place")
        objects = _with_field(objects, child, sizes, _objects(child, loaded, fetch))
    return objects


def _with_field(
    parents: Iterator[bytes], child: Table, sizes: Iterator[tuple[int]], children: Iterator[bytes]
) -> Iterator[bytes]:
    key = msgspec.json.encode(child.key)
    for parent, (size,) in zip(parents, sizes, strict=True):
        start = b"{" if parent == b"{}" else parent[:-1] + b","
        if child.many:
            yield b"%b%b:[%b]}" % (start, key, _items(children, size, child))
        else:
            yield b"%b%b:%b}" % (start, key, next(children)) if size else parent


def _items(children: Iterator[bytes], size: int, child: Table) -> bytes:
    items = bytearray()
    for start in range(0, size, _BATCH_ROWS):
        items += b",".join(islice(children, min(_BATCH_ROWS, size - start))) + b","
        if len(items) > MAX_RECORD_BYTES:
            raise LimitError(
                f"the {size:,} rows of {child.title} for one parent pass the limit of {MAX_RECORD_BYTES:,} "
                "bytes for a document: keep the latest with last"
            )
    return bytes(memoryview(items)[:-1])


def _as_lines(documents: Iterable[bytes], before: int) -> Iterator[JsonLines]:
    lines = bytearray()
    first = before + 1
    for number, document in enumerate(documents, first):
        lines += document
        lines += b"\n"
        if len(lines) >= BLOCK_BYTES:
            yield JsonLines(bytes(lines), first)
            lines.clear()
            first = number + 1
    if lines:
        yield JsonLines(bytes(lines), first)
