"""Groups what adapters yield into chunks of bounded size."""

import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from hmilkit.chunks.chunk import Chunk, in_source
from hmilkit.formats.contract import BadRecord, JsonLines
from hmilkit.formats.json.text import parse_lines
from hmilkit.formats.streams import BLOCK_BYTES
from hmilkit.tree.documents import Document

CHUNK_DOCUMENTS = 4096
CHUNK_ROWS = 65_536
_SMALL_FILE_BYTES = BLOCK_BYTES // 16
_MAX_UNMEASURED = 64


def is_table(item: Any) -> bool:
    """Whether `item` is an Arrow record batch, asked without importing pyarrow."""
    return isinstance(item, getattr(sys.modules.get("pyarrow"), "RecordBatch", ()))


def rough_size(document: Document) -> int:
    """About how many bytes `document` would take as JSON, from a bounded sample of its values."""
    size = 0.0
    queue: list[tuple[Any, float]] = [(document, 1.0)]
    for value, weight in islice(queue, 256):
        size += weight * (len(value) + 4 if isinstance(value, str | bytes) else 6)
        if isinstance(value, dict | list | tuple) and value:
            sample = list(islice(value.values(), 32)) if isinstance(value, dict) else value[:1]
            size += weight * len(value) * (8 if isinstance(value, dict) else 0)
            share = weight * len(value) / len(sample)
            queue += [(child, share) for child in sample]
    return int(size + 8 * sum(weight for _, weight in queue[256:]))


class Chunker:
    """Takes the items of one source after another. Small files share a chunk."""

    def __init__(self, *, several_files: bool, stop_at_bad: bool) -> None:
        self._several_files = several_files
        self._stop_at_bad = stop_at_bad
        self._records: list[Any] = []
        self._files: list[str | None] = []
        self._size = 0
        self._all_good = True

    def add(self, items: Iterable[Any], label: str, file: str | None) -> Iterator[Chunk]:
        """The chunks that fill up while `items` are added."""
        unmeasured = 0
        append = self._records.append
        for item in items:
            if unmeasured and type(item) is dict:
                unmeasured -= 1
                append(item)
                continue
            unmeasured = 0
            if type(item) is JsonLines and self._several_files and len(item.data) < _SMALL_FILE_BYTES:
                self._add_parsed(*parse_lines(item), label)
                self._size += len(item.data)
            elif type(item) is JsonLines or is_table(item):
                yield from self.flush(file)
                yield from _whole_chunks(item, label, file)
            elif type(item) is BadRecord:
                self._add_parsed([item], False, label)
            else:
                append(item)
                size = rough_size(item)
                self._size += size
                room = min(CHUNK_DOCUMENTS - len(self._records), (BLOCK_BYTES - self._size) // size)
                unmeasured = max(0, min(room - 1, len(self._records) - len(self._files) - 1, _MAX_UNMEASURED))
                self._size += size * unmeasured
            if self._is_full():
                unmeasured = 0
                yield from self.flush(file)
            append = self._records.append
        self._note_file(file)

    def flush(self, file: str | None = None) -> Iterator[Chunk]:
        """The chunk of what is held, if anything is. The latest records came from `file`."""
        if self._records:
            self._note_file(file)
            chunk = Chunk.of_records(self._records, self._files, self._all_good)
            self._records, self._files, self._size, self._all_good = [], [], 0, True
            yield chunk

    def _is_full(self) -> bool:
        failed = self._stop_at_bad and not self._all_good
        return failed or self._size >= BLOCK_BYTES or len(self._records) >= CHUNK_DOCUMENTS

    def _note_file(self, file: str | None) -> None:
        self._files += [file] * (len(self._records) - len(self._files))

    def _add_parsed(self, records: list[Any], all_good: bool, label: str) -> None:
        if not all_good and any(type(record) is BadRecord for record in records):
            records = [in_source(r, label) if type(r) is BadRecord else r for r in records]
            self._all_good = False
        self._records += records


def _whole_chunks(item: Any, label: str, file: str | None) -> Iterator[Chunk]:
    if type(item) is JsonLines:
        if item.data and not item.data.isspace():
            yield Chunk.of_lines(item.data, item.first_line, label, file)
        return
    rows = max(1, min(CHUNK_ROWS, item.num_rows * BLOCK_BYTES // max(item.nbytes, 1)))
    for start in range(0, item.num_rows, rows):
        yield Chunk.of_table(item.slice(start, rows), file)
