"""Gives each column of a CSV file the one type that all its cells have."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from hmilkit.formats.csv.header import PLACEHOLDERS
from hmilkit.formats.csv.rows import Rows

_BOOLEAN, _INTEGER, _POINT, _COMMA = "boolean", "integer", "point", "comma"
_GAPS = "'’\u00a0\u202f"
_GROUPING = {_POINT: f"[,{_GAPS}]", _COMMA: f"[.{_GAPS}]"}


def _decimal(mark: str, grouping: str) -> str:
    whole = rf"0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}({grouping}\d{{3}}){{1,4}}"
    return rf"[-−]?(({whole})({mark}\d+)?|{mark}\d+)([eE][+-]\d{{1,3}})?"


_SPELLINGS = {
    _BOOLEAN: "(?i:true|false)",
    _INTEGER: r"0|-?[1-9]\d{0,17}",
    _POINT: _decimal(r"\.", _GROUPING[_POINT]) + "|-?(?i:inf|infinity)",
    _COMMA: _decimal(",", _GROUPING[_COMMA]),
}
"""A code such as 007, +420 or 3e402 is none of them."""
_PLACEHOLDERS = pa.array(PLACEHOLDERS)
ARROW_FROM = 50
"""Arrow compiles a pattern at each call, which takes longer than `re` needs for fewer cells."""
_NO_TEXT = pa.scalar(None, pa.string())


class _Column:
    """What the cells of one column have had in common so far."""

    def __init__(self, name: str, is_text: bool) -> None:
        self.name = name
        self.spellings = [] if is_text else list(_SPELLINGS)
        self.is_empty = True
        self.stray: str | None = None
        """A cell that makes text of what are otherwise numbers."""
        self.with_comma: str | None = None
        self._has_numbers = False
        self._decimals: set[int] = set()
        self._ends_in_zero = False

    def add(self, cells: pa.Array) -> None:
        self.is_empty = self.is_empty and cells.null_count == len(cells)
        if not self.spellings or not len(cells := _without_placeholders(cells.unique()).drop_null()):
            return
        if _INTEGER in self.spellings and not _matches(cells, _INTEGER).false_count:
            too_long = pc.max(pc.binary_length(cells)).as_py() > 15  # to be exact among fractions
            self.spellings = [_INTEGER] if too_long else [own for own in self.spellings if own != _BOOLEAN]
            self._has_numbers = True
            return
        others = {own: _matches(cells, own) for own in self.spellings}
        self.spellings = [own for own, fits in others.items() if not fits.false_count]
        if not self.spellings:
            self._find_stray(cells, list(others.values()))
        elif self.spellings != [_BOOLEAN]:
            self._has_numbers = True
            self._note_marks(cells)

    def _find_stray(self, cells: pa.Array, fits: list[pa.Array]) -> None:
        best = max(fits, key=lambda own: own.true_count)
        stray = cells.filter(pc.invert(best))[0].as_py()
        is_code = stray.lstrip("+").isascii() and stray.lstrip("+").isdigit()
        if not is_code and (self._has_numbers or 2 * best.true_count > len(cells)):
            self.stray = stray

    def _note_marks(self, cells: pa.Array) -> None:
        if self.with_comma is None and len(commas := cells.filter(pc.match_substring(cells, ","))):
            self.with_comma = commas[0].as_py()
        fractions = cells.filter(pc.match_substring_regex(cells, r"^\d+\.\d+$"))
        decimals = pc.subtract(pc.binary_length(fractions), pc.find_substring(fractions, "."))
        self._decimals.update(decimals.unique().to_pylist())
        padded = pc.match_substring_regex(fractions, r"\.\d+0$")
        self._ends_in_zero = self._ends_in_zero or padded.true_count > 0

    def spelling(self, mark: str | None) -> str | None:
        """How the cells are read, or None for text. `mark` is the decimal mark of the rest of the file."""
        if self.spellings != [_POINT, _COMMA]:
            chosen = next(iter(self.spellings), None)
        else:
            chosen = mark or (None if self.with_comma else _POINT)
        are_versions = self._ends_in_zero and len(self._decimals) > 1  # such as 1.9 and 1.10
        return None if chosen == _POINT and are_versions else chosen


class Columns:
    """`add` all cells, `decide`, and then have them `typed`. The columns named in `text` stay text."""

    def __init__(self, rows: Rows, text: Collection[str]) -> None:
        self._rows = rows
        self._columns = [_Column(name, name in text) for name in rows.names]
        self._chosen: dict[str, tuple[int, str | None]] = {}

    def add(self, cells: list[pa.Array]) -> None:
        """Look at a block of each column."""
        for column, own in zip(self._columns, cells, strict=True):
            column.add(own)

    def decide(self) -> Iterator[str]:
        """Settle the names and types, and yield what the user should know about them."""
        mark = self._decimal_mark()
        for at, column in enumerate(self._columns):
            name = column.name
            if not name:
                if column.is_empty:
                    continue
                name = f"column {at + 1}" if at or "index" in self._rows.names else "index"
                yield f"column {at + 1} has no name, so it is called '{name}'"
            spelling = column.spelling(mark)
            self._chosen[name] = (at, spelling)
            if column.stray:
                yield f"the column '{name}' is text and not numbers, because of '{column.stray[:40]}'"
            elif spelling is None and column.spellings == [_POINT, _COMMA] and column.with_comma:
                yield (
                    f"the column '{name}' is text, because '{column.with_comma}' may have a decimal comma "
                    "or a thousands separator: write numbers like 1234.5"
                )

    def _decimal_mark(self) -> str | None:
        """For columns such as 1,250 and 3,500: the mark that the other columns or the separator show."""
        shown = {column.spellings[0] for column in self._columns if len(column.spellings) == 1}
        marks = shown & {_POINT, _COMMA}
        if len(marks) == 1:
            return marks.pop()
        return _POINT if self._rows.separator == "," else None

    def typed(self, cells: list[pa.Array]) -> pa.RecordBatch:
        """A block as a table."""
        return pa.record_batch({name: _cast(cells[at], how) for name, (at, how) in self._chosen.items()})


def _matches(cells: pa.Array, spelling: str) -> pa.Array:
    pattern = _SPELLINGS[spelling]
    if len(cells) < ARROW_FROM:
        return pa.array(
            [bool(re.fullmatch(pattern, cell, re.ASCII)) for cell in cells.to_pylist()], pa.bool_()
        )
    return pc.match_substring_regex(cells, f"^({pattern})$")


def _without_placeholders(cells: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(cells, _PLACEHOLDERS), _NO_TEXT, cells)


def _cast(cells: pa.Array, spelling: str | None) -> pa.Array:
    if spelling is None:
        return cells
    cells = _without_placeholders(cells)
    if spelling in (_BOOLEAN, _INTEGER):
        return cells.cast(pa.bool_() if spelling == _BOOLEAN else pa.int64())
    if spelling == _POINT:
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.float64())
    cells = pc.replace_substring_regex(cells, _GROUPING[spelling], "")
    return pc.replace_substring(pc.replace_substring(cells, ",", "."), "−", "-").cast(pa.float64())
