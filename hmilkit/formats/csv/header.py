"""Finds a table's separator and header among its first rows, where people also put titles and units."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise, takewhile
from typing import Any, NamedTuple

PLACEHOLDERS = (
    *("NA", "N/A", "n/a", "n.a.", "NaN", "nan", "NULL", "null", "None", "\\N", "?", "-", "--", "–", "—"),
    *("#N/A", "#VALUE!", "#DIV/0!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
)
"""What stands for a missing value among numbers or booleans. Among words, `NA` may be a region."""

_SEPARATORS = ",;\t|"
_NUMBER = re.compile(r"[+−-]?\.?\d[\d.,'’\s]*([eE][+-]\d+)?|-?(?i:inf|infinity)")
_BRACKETED = re.compile(r"\(.*\)|\[.*\]")
_MOST_ROWS = 200


class Row(NamedTuple):
    """The stripped cells of a row that is not blank, from its first line to its last."""

    line: int
    last_line: int
    cells: list[str]


class Heading(NamedTuple):
    """The rows above the data."""

    titles: list[Row]
    header: Row
    units: Row | None
    doubtful: Row | None
    """A first row with words above each column of numbers, which may be units or data."""


def is_number(cell: str) -> bool:
    """Whether a cell looks like a number in some spelling."""
    return bool(_NUMBER.fullmatch(cell))


def dialect_of(lines: list[str], separator: str | None) -> tuple[dict[str, Any], list[Row]]:
    """The options of `csv.reader` under which `lines` are most like a table, and the rows that they give."""
    dialects: list[dict[str, Any]] = [
        {"delimiter": each, "skipinitialspace": True, "strict": True} for each in separator or _SEPARATORS
    ]
    if separator is None:
        dialects.append({"delimiter": "\t", "quoting": csv.QUOTE_NONE})  # many tools write TSV unquoted
    readings = [(dialect, list(islice(_rows(lines, dialect), _MOST_ROWS))) for dialect in dialects]
    return max(readings, key=lambda reading: _likeness(reading[1]))


def _rows(lines: list[str], dialect: dict[str, Any]) -> Iterator[Row]:
    reader = csv.reader(lines, **dialect)
    while (line := reader.line_num + 1) <= len(lines):
        with suppress(csv.Error):
            if any(cells := [cell.strip() for cell in next(reader)]):
                yield Row(line, reader.line_num, cells)


def _likeness(rows: list[Row]) -> tuple[Any, ...]:
    width = _usual_width(rows)
    first_width = len(rows[0].cells) if rows else 0
    if width < 2:
        return False, False, first_width > 1
    lines = sum(row.last_line - row.line + 1 for row in rows if len(row.cells) == width)
    return True, first_width == width, lines, width


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def heading_of(rows: list[Row]) -> Heading:
    """The header is the fullest row above the numbers or, where there are none, the first full row."""
    width = _usual_width(rows)
    body = [row.cells for row in rows[len(rows) // 2 :] if len(row.cells) == width]
    used = max((at + 1 for cells in body for at, cell in enumerate(cells) if cell), default=1)
    numeric = [at for at in range(width) if _mostly_numbers([cells[at] for cells in body])]
    full = [row for row in rows if 2 * _names_in(row) > used] or rows
    above = list(takewhile(lambda row: _has_words_at(row, numeric), full))
    header = _fullest(above) if above else full[0]
    titles = rows[: rows.index(header)]
    below = [row for row in rows[len(titles) + 1 :] if len(row.cells) == len(header.cells)]
    if len(below) < 3 or not _stands_out(below, numeric) or below[0].cells == header.cells:
        return Heading(titles, header, None, None)
    if _is_units(below[0], numeric):
        return Heading(titles, header, below[0], None)
    return Heading(titles, header, None, below[0])


def _mostly_numbers(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell and cell not in PLACEHOLDERS]
    return 2 * sum(map(is_number, filled)) > len(filled)


def _names_in(row: Row) -> int:
    """The first column counts even without a name, since pandas and R leave it so."""
    return len({row.cells[0], *filter(None, row.cells)})


def _has_words_at(row: Row, columns: list[int]) -> bool:
    """Whether the row has words in some of `columns`, and nothing else in them but gaps."""
    cells = [cell for at, cell in enumerate(row.cells) if at in columns and cell not in ("", *PLACEHOLDERS)]
    return bool(cells) and not any(is_number(cell) or cell[0].isdigit() for cell in cells)


def _fullest(rows: list[Row]) -> Row:
    """Of equals the first, but for those that a blank line sets apart, as it does an export's details."""
    most = max(map(_names_in, rows))
    equals = [row for row in rows if _names_in(row) == most]
    starts = [row for before, row in pairwise(equals) if row.line > before.last_line + 1]
    return starts[0] if starts else equals[0]


def _stands_out(rows: list[Row], numeric: list[int]) -> bool:
    """Whether only the first of `rows` has words where the others have numbers."""
    return _has_words_at(rows[0], numeric) and not any(_has_words_at(row, numeric) for row in rows[1:-1])


def _is_units(row: Row, numeric: list[int]) -> bool:
    filled = {at: cell for at, cell in enumerate(row.cells) if cell and cell not in PLACEHOLDERS}
    only_above_numbers = filled.keys() <= set(numeric) and len(row.cells) > 1
    return only_above_numbers or all(map(_BRACKETED.fullmatch, filled.values()))
