"""`bag_by=`: one document of all the records that have an equal value at a path."""

import pickle
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from typing import Any

from hmilkit.chunks.chunk import Chunk
from hmilkit.chunks.chunker import Chunker, rough_size
from hmilkit.chunks.skipped import Skipped
from hmilkit.display import closest, printable
from hmilkit.errors import LimitError, PathError, ReadError
from hmilkit.formats.collector import uncollected
from hmilkit.formats.contract import ReadOptions
from hmilkit.inputs.coercions import to_text
from hmilkit.limits import MAX_RECORD_BYTES
from hmilkit.tree.documents import Document
from hmilkit.tree.paths import FILE, FOLDER, Path, Wild, format_path, parse_path, select_all
from hmilkit.tree.plain import KIND_OF, plain_value

RECORDS = "records"
MEMORY_BYTES = 32 << 20
"""Records past this, by their size as JSON, wait on disk."""

_Part = tuple[str | None, Document, list[Document] | None]
"""Of some of a bag's records: the first one's file, their value and themselves. Or a file, a bag and None."""


def field_path(text: str) -> Path | None:
    """The keys that lead to one value in each record, or None for any other path."""
    path = parse_path(text)
    return (
        path if path and text not in (FILE, FOLDER) and all(isinstance(step, str) for step in path) else None
    )


class Bagger:
    """Bags come in the order of their first records. A document that is a bag already passes as it is."""

    def __init__(self, options: ReadOptions, label: str, warn: Callable[[str], None]) -> None:
        self._name = str(options.bag_by)
        self._key = field_path(self._name)
        if self._key is None and self._name != FILE:
            raise PathError(
                f"bag_by must lead to one value, as host or net.src does, not '{printable(self._name)}'"
            )
        if self._key and self._key[0] == RECORDS:
            raise PathError(
                f"cannot bag by '{printable(self._name)}': a bag keeps its records under that key"
            )
        self._fields = [path for path in map(field_path, options.bag_fields) if path]
        self._needs_folder = FOLDER in options.bag_fields
        self._own_keys = {RECORDS, *(path[0] for path in (self._key, *self._fields) if path)}
        expected = options.expected
        self._records_may_have_records = not expected or (RECORDS, Wild.ITEMS, RECORDS) in expected.paths
        self._label = label
        self._warn = warn

    def chunks(self, chunks: Iterable[Chunk], skipped: Skipped | None) -> Iterator[Chunk]:
        """One pass. Without `skipped`, a record with no value to bag it by is an error."""
        with closing(_Parts()) as parts:
            records = 0
            keyless = 0
            for chunk in chunks:
                documents = chunk.documents
                if not records and documents and all(map(self._is_bag, documents)):
                    yield chunk
                    continue
                missed = uncollected(self._sort_into, parts, chunk)
                for position in missed:
                    message = self._no_value(documents[position], chunk.files[position], records + position)
                    if skipped is None:
                        raise ReadError(message)
                    skipped.add(message)
                records += len(documents)
                keyless += len(missed)
            if skipped and keyless == records > 0:
                raise ReadError(message)
            chunker = Chunker(several_files=False, stop_at_bad=False)
            for file, bags in groupby(map(self._bag, parts.by_key()), itemgetter(0)):
                yield from chunker.add(map(itemgetter(1), bags), self._label, file)
            yield from chunker.flush()

    def _is_bag(self, document: Document) -> bool:
        if not (isinstance(document, dict) and isinstance(document.get(RECORDS), list)):
            return False
        return document.keys() <= self._own_keys or not self._records_may_have_records

    def _sort_into(self, parts: "_Parts", chunk: Chunk) -> list[int]:
        """Returns the positions of the records that have no value."""
        documents = chunk.documents
        values = select_all(documents, self._key) if self._key else [file or FILE for file in chunk.files]
        held = parts.held
        missed = []
        for position, (record, value, file) in enumerate(zip(documents, values, chunk.files, strict=True)):
            if type(record) is dict and RECORDS in record and self._is_bag(record):
                held[parts.unique_key()] = (file, record, None)
                continue
            key = value if type(value) is str else _text_of(value)
            if not key:
                missed.append(position)
            elif part := held.get(key):
                if self._needs_folder and file is not part[0]:
                    _check_folders(value, part[0], file)
                part[2].append(record)  # type: ignore[union-attr]
            else:
                held[key] = (file, value, [record])
        parts.grow(len(chunk.lines) if chunk.lines else rough_size(documents))
        return missed

    def _no_value(self, record: Document, file: str | None, before: int) -> str:
        where = f"{self._label}, record {before + 1}" + (
            f" (in {file})" if file and file not in self._label else ""
        )
        keys = [format_path((str(key),)) for key in record] if isinstance(record, dict) else []
        hint = f"; closest keys: {closest(self._name, keys)}" if keys and self._name not in keys else ""
        return printable(f"{where}: no text or number at '{self._name}' to bag it by{hint}")

    def _bag(self, parts: Iterator[_Part]) -> tuple[str | None, Document]:
        file, value, records = next(parts)
        if records is None:
            return file, value
        size = 0
        for other_file, _, more in parts:
            if self._needs_folder:
                _check_folders(value, file, other_file)
            records += more or []
            size += rough_size(more)
            if size > MAX_RECORD_BYTES:
                raise LimitError(
                    printable(
                        f"the bag of {value!r:.80} is larger than the limit of {MAX_RECORD_BYTES:,} bytes"
                    )
                )
        bag: dict[str, Any] = {}
        if self._key:
            _put(bag, self._key, value)
            records = [_without(record, self._key) for record in records]
        for path in self._fields:
            if (shared := self._shared(records, path)) is not None:
                _put(bag, path, shared)
            records = [_without(record, path) for record in records]
        return file, bag | {RECORDS: records}

    def _shared(self, records: list[Document], path: Path) -> Document:
        """The one value that the records have at `path`, or else the list of them all."""
        found = [own for own in select_all(records, path) if own is not None and own == own and own != ""]
        items = [item for own in found for item in (own if isinstance(own, list) else [own])]
        distinct = list({_text_of(item) or repr(item): item for item in items}.values())
        if any(isinstance(own, list) for own in found):
            return distinct
        if len(distinct) > 1:
            self._warn(
                f"records of one bag differ at '{format_path(path)}', so the bag has a list of their values"
            )
            return distinct
        return distinct[0] if distinct else None


class _Parts:
    """Bags in the making. Those that outgrow memory go to SQLite, which sorts on disk."""

    def __init__(self) -> None:
        self.held: dict[str | int, _Part] = {}
        self._size = 0
        self._unique = 0
        self._database: sqlite3.Connection | None = None

    def unique_key(self) -> int:
        self._unique += 1
        return self._unique

    def grow(self, size: int) -> None:
        self._size += size
        if self._size > MEMORY_BYTES:
            self._spill()

    def _spill(self) -> None:
        if self._database is None:
            self._database = sqlite3.connect("", check_same_thread=False)  # an unnamed temporary file
            self._database.execute("CREATE TABLE parts (key, part)")
        rows = ((ascii(key), pickle.dumps(part, pickle.HIGHEST_PROTOCOL)) for key, part in self.held.items())
        try:
            self._database.executemany("INSERT INTO parts VALUES (?, ?)", rows)
        except (sqlite3.Error, pickle.PicklingError, TypeError, AttributeError, RecursionError) as error:
            raise _cannot_keep(error) from None
        self.held.clear()
        self._size = 0

    def by_key(self) -> Iterator[Iterator[_Part]]:
        """The parts of each bag."""
        if self._database is None:
            yield from (iter([part]) for part in self.held.values())
            return
        self._spill()
        try:
            self._database.execute("CREATE INDEX by_key ON parts (key)")
            rows = self._database.execute("""
                SELECT (SELECT min(rowid) FROM parts AS same WHERE same.key = parts.key) AS first, part
                FROM parts ORDER BY first, rowid
            """)
        except sqlite3.Error as error:
            raise _cannot_keep(error) from None
        for _, own in groupby(rows, itemgetter(0)):
            yield (uncollected(pickle.loads, part) for _, part in own)

    def close(self) -> None:
        if self._database:
            self._database.close()


def _check_folders(value: Document, *files: str | None) -> None:
    folders = sorted({str(getattr(file, "folder", None)) for file in files})
    if len(folders) > 1:
        raise ReadError(
            printable(
                f"the bag of {value!r:.80} has no one {FOLDER}: its records lie in {' and '.join(folders)}. "
                f"Bag by another path, or by '{FILE}'"
            )
        )


def _cannot_keep(error: Exception) -> ReadError:
    return ReadError(f"cannot keep the records in a temporary file to bag them: {error}")


def _text_of(value: Document) -> str | None:
    """Equal for 7, 7.0 and "7"."""
    return to_text(value if type(value) in KIND_OF else plain_value(value, ()))


def _put(bag: dict[str, Any], path: Path, value: Document) -> None:
    for key in path[:-1]:
        bag = bag.setdefault(str(key), {})
    bag[str(path[-1])] = value


def _without(value: Document, path: Path) -> Document:
    """A copy with nothing at `path`. The original may be the caller's."""
    if isinstance(value, list):
        return type(value)(_without(item, path) for item in value)
    if not isinstance(value, dict) or path[0] not in value:
        return value
    copy = value.copy() if type(value) is dict else type(value)(value)
    if len(path) == 1:
        del copy[path[0]]
    else:
        copy[path[0]] = _without(copy[path[0]], path[1:])
    return copy
