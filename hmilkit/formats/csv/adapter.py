"""CSV and TSV files. Each row below the header is a document."""

import pickle
import re
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar

from hmilkit.formats.contract import Format, Notice, ReadOptions
from hmilkit.formats.streams import BLOCK_BYTES, text_start

if TYPE_CHECKING:
    from hmilkit.formats.csv.columns import Columns
    from hmilkit.formats.csv.rows import Block

_NAME = r'(?:"[^"\n]*"|[\w .@#$%()/-]{0,40})'
_START = re.compile(rf"\ufeff?(sep=.\r?\n|{_NAME}(?P<gap>[,;\t|])({_NAME}(?P=gap))*{_NAME}\r?\n.*(?P=gap))")
_FEW_ROWS = 64


class CsvFormat(Format):
    """A column's type is that of all its cells, so rows wait in a temporary file until all are read."""

    name = "csv"
    suffixes: ClassVar[tuple[str, ...]] = (".csv",)

    @classmethod
    def recognises(cls, head: bytes, options: ReadOptions) -> bool:
        return bool(_START.match(text_start(head)))

    def read(self, stream: BinaryIO, options: ReadOptions) -> Iterator[Any]:
        from hmilkit.formats.csv.columns import Columns
        from hmilkit.formats.csv.rows import Rows

        rows = Rows(stream)
        yield from map(Notice, rows.notes)
        columns = Columns(rows, options.expected.text_keys if options.expected else ())
        failure = None
        with SpooledTemporaryFile(8 * BLOCK_BYTES) as waiting:
            blocks = 0
            try:
                for block in rows:
                    columns.add(block.cells)
                    pickle.dump(block, waiting, pickle.HIGHEST_PROTOCOL)
                    blocks += 1
                    if block.bad and options.on_error == "fail":
                        break
            except Exception as error:  # the rows before a broken archive's end still count
                failure = error
            yield from map(Notice, columns.decide())
            waiting.seek(0)
            for _ in range(blocks):
                yield from _items(pickle.load(waiting), columns)
        if failure:
            raise failure


class TsvFormat(CsvFormat):
    """The same under another name, since a file's content tells its separator."""

    name = "tsv"
    suffixes = (".tsv", ".tab")


def _items(block: "Block", columns: "Columns") -> list[Any]:
    from hmilkit.formats.arrow.values import table_documents

    table = columns.typed(block.cells)
    if len(block.lines) > _FEW_ROWS and not block.bad:
        return [table]
    by_line = dict(zip(block.lines.tolist(), table_documents(table), strict=True)) | block.bad
    return [by_line[line] for line in sorted(by_line)]
