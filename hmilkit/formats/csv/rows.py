"""The cells of a CSV file as text, for documents and for tables of labels."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import reduce
from itertools import chain
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hmilkit.formats.collector import uncollected
from hmilkit.formats.contract import REST_UNREAD, BadRecord
from hmilkit.formats.csv.header import Row, dialect_of, heading_of, is_number
from hmilkit.formats.streams import BLOCK_BYTES, look_ahead
from hmilkit.limits import MAX_PATHS, MAX_RECORD_BYTES

_SEPARATOR_LINE = re.compile(r'"?sep=([^"\n])"?[,;\t]*\n', re.IGNORECASE)
_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)
_UNDECODED = re.compile("[\udc80-\udcff]")
_NOT_UTF8 = "bytes that are not UTF-8; save the file as CSV UTF-8"
_SAMPLE_CHARACTERS = 1 << 16
_CHARACTERS_PER_COLUMN = 4096
"""A block costs some time for each column, however few rows it has."""
SPLIT_FROM = 16_384
"""Arrow takes longer to start than `csv` takes for fewer characters."""
_EMPTY = pa.scalar("")
_NO_TEXT = pa.scalar(None, pa.string())


class Block(NamedTuple):
    """Consecutive rows, without blank ones."""

    lines: np.ndarray
    """The line on which each good row starts."""
    cells: list[pa.Array]
    """For each column, the stripped text of the good rows. An empty cell is null."""
    bad: dict[int, BadRecord]
    """By their first line."""


class Rows:
    """Finds the header at once, and gives the rows below it in blocks."""

    def __init__(self, stream: BinaryIO) -> None:
        csv.field_size_limit(MAX_RECORD_BYTES - 1)
        head, stream = look_ahead(stream)
        self._text = io.TextIOWrapper(stream, json.detect_encoding(head), "surrogateescape")
        self.names: list[str] = []
        """Those in the header. A column may have none."""
        self.notes: list[str] = []
        """What the user should know about the rows that were passed over."""
        self._bad: dict[int, BadRecord] = {}
        sample = self._text.readlines(_SAMPLE_CHARACTERS)
        stated = _SEPARATOR_LINE.fullmatch(sample[0]) if sample else None
        if stated:
            sample[0] = "\n"
        self._dialect, rows = dialect_of(sample, stated[1] if stated else None)
        self.separator: str = self._dialect["delimiter"]
        self._lines_read = self._take_heading(rows) if rows else 0
        self._ahead = "".join(sample[self._lines_read :])
        if not rows and self._ahead.strip(f" \t\n{self.separator}"):
            self._bad[1] = BadRecord("line 1", f"a quote in the header is not closed{REST_UNREAD}")

    def _take_heading(self, rows: list[Row]) -> int:
        """Returns how many lines lie above the data."""
        titles, header, units, doubtful = heading_of(rows)
        if cause := _fault_in(header.cells):
            self._bad[header.line] = BadRecord(f"line {header.line}", cause + REST_UNREAD)
            return 0
        self.names = header.cells
        if titles:
            self.notes.append(f"the header is line {header.line}; the lines above it are left out")
        if any(map(is_number, header.cells)):
            self.notes.append(f"line {header.line} is read as the names of the columns, but holds numbers")
        if units:
            self.notes.append(f"line {units.line} is left out as a row of units: {_shown(units.cells)}")
        if doubtful:
            self._bad[doubtful.line] = BadRecord(
                f"line {doubtful.line}",
                f"'{_shown(doubtful.cells)}' has words above numbers, like units or a second header: "
                "remove the row, or move it further down if it is data",
            )
        return (units or header).last_line

    def __iter__(self) -> Iterator[Block]:
        if not self.names:
            yield Block(np.zeros(0, int), [], self._bad)
            return
        block = self._block(self._ahead + self._read())
        block = _marked(block, self._bad)
        while text := self._read():
            following = self._block(text)
            if len(following.lines) or following.bad:
                yield block
                block = following
        yield _marked(block, _totals_in(block))

    def _read(self) -> str:
        size = max(BLOCK_BYTES, _CHARACTERS_PER_COLUMN * len(self.names))
        return self._text.read(size) + self._text.readline()

    def _block(self, text: str) -> Block:
        lines, cells, bad = self._split(text) or uncollected(self._parse, text)
        cells = [pc.utf8_trim_whitespace(column) for column in cells]
        filled = [pc.not_equal(column, _EMPTY) for column in cells]
        differs = (pc.not_equal(column, name) for column, name in zip(cells, self.names, strict=True))
        is_data = pc.and_(reduce(pc.or_, filled), reduce(pc.or_, differs))  # joined files repeat the header
        cells = [pc.if_else(own, column, _NO_TEXT) for own, column in zip(filled, cells, strict=True)]
        return _filtered(Block(lines, cells, bad), is_data.to_numpy(zero_copy_only=False))

    def _split(self, text: str) -> Block | None:
        """Whole rows with no quotes, which Arrow splits several times faster. None for any other text."""
        if len(text) < SPLIT_FROM or '"' in text or text.startswith("\ufeff"):
            return None
        names = list(map(str, range(len(self.names))))
        try:
            data = text.encode()
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
                pyarrow.csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
        except (ValueError, OverflowError):
            return None
        lines = np.arange(len(table)) + self._lines_read + 1
        self._lines_read += len(table)
        return Block(lines, [column.combine_chunks() for column in table.columns], {})

    def _parse(self, text: str) -> Block:
        """The rows that start in `text`. The last may go on past it."""
        own_lines = io.StringIO(text).readlines()
        reader = csv.reader(chain(own_lines, self._text), **self._dialect)
        width = len(self.names)
        undecoded = not text.isascii() and _UNDECODED.search(text)
        good: dict[int, list[str]] = {}
        bad = {}
        while reader.line_num < len(own_lines):
            line = self._lines_read + reader.line_num + 1
            try:
                row = next(reader)
                if (undecoded or reader.line_num > len(own_lines)) and _UNDECODED.search("".join(row)):
                    raise ValueError(_NOT_UTF8)
                good[line] = row if len(row) == width else self._fitted(row)
            except (csv.Error, ValueError) as error:
                bad[line] = _bad_row(error, line, self._lines_read + reader.line_num)
        self._lines_read += reader.line_num
        columns: Any = zip(*good.values(), strict=True) if good else [()] * width
        return Block(np.fromiter(good, int), [pa.array(column, pa.string()) for column in columns], bad)

    def _fitted(self, row: list[str]) -> list[str]:
        """A row of another width than the header, if it is blank or only separators make the difference."""
        width = len(self.names)
        if "".join(row).strip() and "".join([*row[width:], *self.names[len(row) :]]).strip():
            cells = f"{len(row)} cell{'s' if len(row) > 1 else ''}"
            raise ValueError(f"{cells}, but the header has {width}: {_shown(row)}")
        return (row + [""] * width)[:width]


def _fault_in(names: list[str]) -> str | None:
    if _UNDECODED.search("".join(names)):
        return _NOT_UTF8
    if len(names) > MAX_PATHS:
        return f"there are more columns than the limit of {MAX_PATHS:,}"
    repeated = [name for name, count in Counter(filter(None, names)).items() if count > 1]
    if repeated:
        return f"several columns are named '{repeated[0][:60]}'; the header must give each its own name"
    return None


def _bad_row(error: Exception, line: int, last_line: int) -> BadRecord:
    where = f"line {line}" if last_line == line else f"line {line} to {last_line}"
    if not isinstance(error, csv.Error):
        return BadRecord(where, str(error))
    if "field limit" in str(error):
        return BadRecord.too_large(where)
    if "end of data" in str(error):
        return BadRecord(f"line {line}", "a quote is not closed" + (REST_UNREAD if last_line > line else ""))
    return BadRecord(where, 'text follows a closing quote; inside quotes, write a quote as ""')


def _totals_in(block: Block) -> dict[int, BadRecord]:
    """The last row, if it alone starts with a word such as Total, and goes on with a number."""
    if len(block.lines) < 3:
        return {}
    filled = [(column, column[-1].as_py()) for column in block.cells if column[-1].is_valid]
    column, word = filled[0]
    has_number = any(is_number(cell) for _, cell in filled)
    if not (has_number and _TOTAL.fullmatch(word) and pc.sum(pc.equal(column, word)).as_py() == 1):
        return {}
    line = int(block.lines[-1])
    cause = f"'{word}' starts a row of totals: remove the row, or move it further up if it is data"
    return {line: BadRecord(f"line {line}", cause)}


def _marked(block: Block, bad: dict[int, BadRecord]) -> Block:
    if not bad:
        return block
    return _filtered(block._replace(bad=block.bad | bad), ~np.isin(block.lines, list(bad)))


def _filtered(block: Block, kept: np.ndarray) -> Block:
    if kept.all():
        return block
    return Block(block.lines[kept], [column.filter(kept) for column in block.cells], block.bad)


def _shown(cells: list[str]) -> str:
    return ", ".join(cells)[:60]
