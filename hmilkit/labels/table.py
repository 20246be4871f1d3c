"""Labels from a CSV file or a data frame, joined to documents by a key."""

import json
import os
from typing import Any

from hmilkit.chunks.skipped import log
from hmilkit.display import printable
from hmilkit.errors import LabelError
from hmilkit.files import FilePath, check_input, identity_of
from hmilkit.formats.contract import REST_UNREAD
from hmilkit.formats.streams import decompressed
from hmilkit.inputs.amounts import amount_of
from hmilkit.inputs.coercions import looks_numeric, parse_number, to_text
from hmilkit.labels.amounts import decimal_mark, unit_of
from hmilkit.labels.file_keys import FileKeys
from hmilkit.labels.spellings import is_boolean, is_placeholder, without_zero_fraction
from hmilkit.sources.places import failure_of
from hmilkit.sources.reader import Documents, read_once
from hmilkit.tree.paths import FILE, parse_path, without_list_steps

_Rows = list[tuple[int, list[Any]]]
"""The number of each line or row, and its cells."""


def is_label_table(labels: Any, on: str | None) -> bool:
    """Whether `labels` is a table to join on the path `on`, and not a sequence matched by position."""
    if isinstance(labels, str | os.PathLike) or _is_indexed_by(labels, on):
        return True
    if hasattr(labels, "collect_schema"):
        return len(labels.collect_schema()) > 1
    return len(getattr(labels, "columns", getattr(labels, "schema", ()))) > 1


def check_apart(labels: Any, documents: Documents) -> None:
    """Refuse a file of labels that is among the documents, whose features would then hold the labels."""
    identity = identity_of(labels) if isinstance(labels, str | os.PathLike) else None
    if identity and identity in map(identity_of, documents.local_files() or ()):
        raise LabelError(
            f"{printable(str(labels))} is also read as documents: move it, name the documents with a glob, "
            "or give its column of labels as the target and no table"
        )


class LabelTable:
    """The key column is named like `on`, or comes first. The labels are in `column`, or the other one."""

    def __init__(self, table: Any, on: str, column: str | None) -> None:
        is_file = isinstance(table, str | os.PathLike)
        self._name = str(table) if is_file else "the table of labels"
        (_, header), *rows = _rows(table) if is_file else _frame_rows(table, on)
        key, label = self._columns([name.casefold() for name in header], on, column)
        cells: dict[str, Any] = {}
        for line, row in rows:
            where = f"{self._name}, {'line' if is_file else 'row'} {line}"
            text = (to_text(row[key]) or "").strip()
            own = None if row[label] != row[label] else row[label]  # NaN
            if text and cells.setdefault(text, own) != own:
                raise LabelError(f"{where}: the key '{printable(text)}' already has another label")
        try:
            self._labels = _typed(list(cells.values())) if is_file else list(cells.values())
        except LabelError as error:
            raise LabelError(f"{self._name}: {error}") from None
        numbers = {cell: number for number, cell in enumerate(cells)}
        self._rows = {without_zero_fraction(cell): number for cell, number in numbers.items()} | numbers
        self._files = FileKeys(self._rows, self._name) if on == FILE else None
        self.first_key = next(iter(cells), None)
        self._numeric_keys = not any(isinstance(row[key], str) for _, row in rows)

    def label_of(self, key: Any) -> Any:
        """The label for a document's key, or None."""
        row = self.row_of(key)
        return None if row is None else self._labels[row]

    def row_of(self, key: Any) -> int | None:
        """The row for a document's key, or None."""
        if self._files and key is not None:
            return self._files.row_of(key)
        text = (to_text(key) or "").strip()
        spellings = [text]
        if self._numeric_keys:  # a data frame reads the key 007 as 7
            spellings.append(to_text(parse_number(text)) or "")
        return next((self._rows[each] for each in spellings if each and each in self._rows), None)

    def _columns(self, names: list[str], on: str, column: str | None) -> tuple[int, int]:
        listing = printable(", ".join(names))
        if column is not None and column.casefold() not in names:
            raise LabelError(f"{self._name} has no column '{printable(column)}'; it has {listing}")
        labels = range(len(names)) if column is None else [names.index(column.casefold())]
        keys = [at for at in range(len(names)) if column is None or at not in labels]
        named = [at for at in keys if names[at] in _key_names(on)]
        others = [at for at in labels if at not in (named or keys)[:1]]
        others = [at for at in others if names[at] == "label"] or others
        if len(others) != 1 or not keys:
            raise LabelError(
                f"{self._name} has the columns {listing}: name the one with the labels as the target"
            )
        return (named or keys)[0], others[0]


def _key_names(on: str) -> tuple[str, str]:
    """What a column that holds the values at `on` may be called."""
    last_key = str(["", *without_list_steps(parse_path(on))][-1]).lstrip("@$")
    return on.casefold(), last_key.casefold()


def _is_indexed_by(labels: Any, on: str | None) -> bool:
    """Whether it is a pandas frame or series whose index holds the keys."""
    name = getattr(getattr(labels, "index", None), "name", None)
    return on is not None and isinstance(name, str) and name.casefold() in _key_names(on)


def _frame_rows(frame: Any, on: str) -> _Rows:
    """The header, and then the rows."""
    if hasattr(frame, "reset_index"):
        frame = frame if hasattr(frame, "columns") else frame.to_frame()
        frame = frame.reset_index(drop=not _is_indexed_by(frame, on) or frame.index.name in frame.columns)
    records: list[Any] = list(read_once(frame))
    if not records:
        raise LabelError("the table of labels has no rows")
    names = list(map(str, frame.columns)) if hasattr(frame, "reset_index") else list(records[0])
    return list(enumerate([names, *([record[name] for name in names] for record in records)]))


def _rows(path: FilePath) -> _Rows:
    """The header, and then each row's line and cells."""
    from hmilkit.formats.csv.rows import Rows

    check_input(path)
    try:
        with open(path, "rb") as file:
            reader = Rows(decompressed(file)[1])
            blocks = list(reader)
    except Exception as error:  # each compression has errors of its own
        raise LabelError(f"cannot read the labels in {path}: {failure_of(error, str(path))}") from None
    if bad := {line: record for block in blocks for line, record in block.bad.items()}:
        first = bad[min(bad)]
        raise LabelError(printable(f"{path}, {first.where}: {first.cause.removesuffix(REST_UNREAD)}"))
    for note in reader.notes:
        log.warning("%s", printable(f"{path}: {note}"))
    used = [
        at
        for at, name in enumerate(reader.names)
        if name or any(block.cells[at].null_count < len(block.lines) for block in blocks)
    ]
    rows = [(0, [reader.names[at] for at in used])]
    for block in blocks:
        columns = [block.cells[at].fill_null("").to_pylist() for at in used]
        rows += zip(block.lines.tolist(), map(list, zip(*columns, strict=True)), strict=True)
    if len(rows) < 2:
        raise LabelError(f"{path} needs a header row and at least one label")
    if len(used) < 2:
        found = printable(rows[0][1][0][:40])
        raise LabelError(f"{path} must start with a header for the key and the label, not '{found}'")
    return rows


def _typed(cells: list[str]) -> list[Any]:
    """Numbers, booleans or JSON lists where the whole column is such, but for `n/a` and its like."""
    filled = [cell for cell in dict.fromkeys(cells) if cell and not is_placeholder(cell)]
    typed = dict(zip(filled, _typed_values(filled), strict=True))
    return [typed.get(cell, cell) for cell in cells]


def _typed_values(cells: list[str]) -> list[Any]:
    if all(map(looks_numeric, cells)):
        return list(map(parse_number, cells))
    if all(unit_of(cell) == "" for cell in cells):
        mark = decimal_mark(cells)
        return [own.readings[mark] if (own := amount_of(cell)) else parse_number(cell) for cell in cells]
    if all(map(is_boolean, cells)):
        return [cell.lower() == "true" for cell in cells]
    if all(cell.startswith("[") and cell.endswith("]") for cell in cells):
        try:
            return list(map(json.loads, cells))
        except ValueError as error:
            raise LabelError(f'a list of labels must be JSON, such as ["a", "b"]: {error}') from None
    return cells
