"""Labels from a CSV table, joined to documents by a key."""

import csv
import io
import json
import os
import re
import unicodedata
from pathlib import Path, PurePath
from typing import Any

from hmilkit.display import printable
from hmilkit.errors import LabelError
from hmilkit.files import FilePath
from hmilkit.inputs.coercions import looks_numeric, parse_number, to_text
from hmilkit.tree.paths import FILE, parse_path, without_list_steps

_DELIMITERS = ",;\t|"
_SPELLINGS = {
    mark: re.compile(rf"[+-]?(0|[1-9]\d*|[1-9]\d{{0,2}}([{gaps}]\d{{3}})+)([{mark}]\d+)?", re.ASCII)
    for mark, gaps in ((".", ", '"), (",", ". '"))
}
"""Numbers as spreadsheets write them, by their decimal mark."""
_WHOLE = re.compile(r"(-?\d+)\.0+")


def is_label_table(labels: Any, on: str | None) -> bool:
    """Whether `labels` is a table to join on the path `on`, and not a sequence matched by position."""
    return isinstance(labels, str | os.PathLike)


class LabelTable:
    """The key column is named like `on`, or comes first. The labels are in `column`, or the other one."""

    def __init__(self, path: FilePath, on: str, column: str | None) -> None:
        self._path, self._by_file = path, on == FILE
        header, *rows = _rows(path)
        key, label = self._columns([name.casefold() for name in header[1]], on, column)
        cells: dict[str, str] = {}
        for line, row in rows:
            if len(row) != len(header[1]):
                raise LabelError(
                    f"{path}, line {line}: {len(row)} cells, but the header has {len(header[1])}"
                )
            if cells.setdefault(row[key], row[label]) != row[label]:
                raise LabelError(
                    f"{path}, line {line}: the key '{printable(row[key])}' already has another label"
                )
        try:
            self._labels = _typed(list(cells.values()))
        except LabelError as error:
            raise LabelError(f"{path}: {error}") from None
        numbers = {cell: number for number, cell in enumerate(cells)}
        whole = {match[1]: number for cell, number in numbers.items() if (match := _WHOLE.fullmatch(cell))}
        self._rows = whole | numbers  # a data frame writes the key 7 as 7.0

    def label_of(self, key: Any) -> Any:
        """The label for a document's key, or None."""
        row = self.row_of(key)
        return None if row is None else self._labels[row]

    def row_of(self, key: Any) -> int | None:
        """The row for a document's key, or None. A file is found by path, name or name without suffixes."""
        text = (to_text(key) or "").strip()
        spellings = [text]
        if self._by_file:
            file = PurePath(text)
            spellings += ["/".join(file.parts[at:]) for at in range(len(file.parts))]
            spellings += [file.stem, file.name.partition(".")[0]]
        return next((self._rows[each] for each in spellings if each and each in self._rows), None)

    def _columns(self, names: list[str], on: str, column: str | None) -> tuple[int, int]:
        listing = printable(", ".join(names))
        if column is not None and column.casefold() not in names:
            raise LabelError(f"{self._path} has no column '{printable(column)}'; it has {listing}")
        labels = range(len(names)) if column is None else [names.index(column.casefold())]
        keys = [at for at in range(len(names)) if column is None or at not in labels]
        last_key = "file" if on == FILE else str(["", *without_list_steps(parse_path(on))][-1]).lstrip("@")
        named = [at for at in keys if names[at] in (on.casefold(), last_key.casefold())]
        others = [at for at in labels if at not in (named or keys)[:1]]
        others = [at for at in others if names[at] == "label"] or others
        if len(others) != 1 or not keys:
            raise LabelError(
                f"{self._path} has the columns {listing}: name the one with the labels as the target"
            )
        return (named or keys)[0], others[0]


def _rows(path: FilePath) -> list[tuple[int, list[str]]]:
    """Line numbers and cells, without blank rows."""
    try:
        text = Path(path).read_text("utf-8-sig")
        first_line = text.lstrip().partition("\n")[0]
        reader = csv.reader(
            io.StringIO(text), delimiter=max(_DELIMITERS, key=first_line.count), skipinitialspace=True
        )
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()]
    except UnicodeDecodeError as error:
        raise LabelError(f"{path} is not UTF-8 (byte {error.start}): save it as CSV UTF-8") from None
    except (OSError, csv.Error) as error:
        raise LabelError(f"cannot read the labels in {path}: {getattr(error, 'strerror', error)}") from None
    if len(rows) < 2:
        raise LabelError(f"{path} needs a header row and at least one label")
    if len(rows[0][1]) < 2:
        found = printable(rows[0][1][0][:40])
        raise LabelError(f"{path} must start with a header for the key and the label, not '{found}'")
    return rows


def _typed(cells: list[str]) -> list[Any]:
    """Numbers, booleans or JSON lists where the whole column is such, and text otherwise."""
    filled = set(cells) - {""}
    if all(map(looks_numeric, filled)):
        return list(map(parse_number, cells))
    if (numbers := _spelled_numbers(cells)) is not None:
        return numbers
    if {cell.lower() for cell in filled} <= {"true", "false"}:
        return [cell.lower() == "true" if cell else None for cell in cells]
    if all(cell.startswith("[") and cell.endswith("]") for cell in filled):
        try:
            return [json.loads(cell or "null") for cell in cells]
        except ValueError as error:
            raise LabelError(f'a list of labels must be JSON, such as ["a", "b"]: {error}') from None
    return cells


def _spelled_numbers(cells: list[str]) -> list[Any] | None:
    """The column as numbers with a decimal comma or thousands separators, if it is all such."""
    cells = [unicodedata.normalize("NFKC", cell).replace("−", "-") for cell in cells]
    readings = [
        [parse_number(re.sub(rf"[^\d{mark}-]", "", cell).replace(mark, ".")) for cell in cells]
        for mark, spelling in _SPELLINGS.items()
        if all(map(spelling.fullmatch, filter(None, cells)))
    ]
    for cell, one, other in zip(cells, readings[0], readings[-1], strict=True) if readings else ():
        if one != other:
            raise LabelError(
                f"'{cell}' may have a decimal comma or a thousands separator: write numbers like 1234.5"
            )
    return readings[0] if readings else None
