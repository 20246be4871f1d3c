"""A run of consecutive records: the unit in which sources are read."""

from typing import TYPE_CHECKING, Any, Self

from hmilkit.chunks.skipped import Skipped
from hmilkit.display import printable
from hmilkit.errors import LimitError, ReadError
from hmilkit.formats.contract import REST_UNREAD, BadRecord, JsonLines
from hmilkit.formats.json.text import parse_lines
from hmilkit.tree.documents import Document

if TYPE_CHECKING:
    import pyarrow as pa


def in_source(bad: BadRecord, label: str) -> BadRecord:
    """`bad`, with the name of its source before its place."""
    return BadRecord(f"{label}, {bad.where}", bad.cause, bad.past_limit)


def _message(bad: BadRecord) -> str:
    return printable(f"{bad.where}: {bad.cause}")


class Chunk:
    """About 1 MB of records, as unparsed JSON `lines`, an Arrow `table` or documents. It can be pickled.

    `documents` is always available. A reader that decodes `lines` itself must fall back on
    `documents` if that fails, which reads NaN, locates errors and applies `on_error`.
    """

    lines: bytes | None = None
    table: "pa.RecordBatch | None" = None
    file: str | None = None
    """The file of `lines` or `table`."""
    skipped: Skipped | None = None
    """Where bad records are counted. If there is none, a bad record is an error."""

    _records: list[Any]
    _all_good = True
    _label = ""
    _first_line = 1
    _files: list[str | None] | None = None
    _documents: list[Document] | None = None
    _errors: list[tuple[int, str]] | None = None

    @classmethod
    def of_lines(cls, lines: bytes, first_line: int, label: str, file: str | None) -> Self:
        """Unparsed JSON values from the source that messages call `label`."""
        chunk = cls()
        chunk.lines = lines
        chunk.file = file
        chunk._first_line = first_line
        chunk._label = label
        return chunk

    @classmethod
    def of_table(cls, table: "pa.RecordBatch", file: str | None) -> Self:
        """Rows, each of which is a document."""
        chunk = cls()
        chunk.table = table
        chunk.file = file
        return chunk

    @classmethod
    def of_records(cls, records: list[Any], files: list[str | None] | None, all_good: bool) -> Self:
        """Documents and, unless `all_good`, `BadRecord`s that already name their source."""
        chunk = cls()
        chunk._records = records
        chunk._files = files
        chunk._all_good = all_good
        return chunk

    @property
    def documents(self) -> list[Document]:
        """The good records."""
        if self._documents is None:
            self._documents = self._parse()
        return self._documents

    @property
    def errors(self) -> list[tuple[int, str]]:
        """Each skipped record's position among all records, and its message. Empty before `documents`."""
        return self._errors or []

    @property
    def unread(self) -> list[str]:
        """A message for each file whose rest could not be read. Nothing is parsed to tell."""
        bad = [] if self._all_good else [record for record in self._records if type(record) is BadRecord]
        return [_message(record) for record in bad if record.ends_file]

    @property
    def files(self) -> list[str | None]:
        """The file name of each of `documents`."""
        count = len(self.documents)
        return [self.file] * count if self._files is None else self._files

    def _parse(self) -> list[Document]:
        if self.table is not None:
            from hmilkit.formats.arrow.values import table_documents

            return table_documents(self.table)
        if self.lines is None:
            return self._records if self._all_good else self._without_bad(self._records)
        records, all_good = parse_lines(JsonLines(self.lines, self._first_line))
        if all_good:
            return records
        return self._without_bad([in_source(r, self._label) if type(r) is BadRecord else r for r in records])

    def _without_bad(self, records: list[Any]) -> list[Document]:
        self._errors = []
        for position, record in enumerate(records):
            if type(record) is BadRecord:
                message = _message(record)
                if self.skipped is None:
                    raise (LimitError if record.past_limit else ReadError)(message.removesuffix(REST_UNREAD))
                self.skipped.add(message)
                self._errors.append((position, message))
        if self._files is not None:
            pairs = zip(self._files, records, strict=True)
            self._files = [file for file, record in pairs if type(record) is not BadRecord]
        return [record for record in records if type(record) is not BadRecord]
