"""Gives each document its label: from a path, a sequence or a joined table."""

import os
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import islice
from typing import Any

from hmilkit.chunks.chunk import Chunk
from hmilkit.display import printable
from hmilkit.errors import LabelError
from hmilkit.inputs.coercions import parse_number, to_text
from hmilkit.labels.selection import kept_at, labels_at, values_at
from hmilkit.labels.spellings import SPREADSHEET_ERRORS
from hmilkit.labels.table import LabelTable, is_label_table
from hmilkit.tree.paths import FOLDER

Label = Any
"""A string, number or boolean, a tuple of those for several labels, or None for no label."""

HOW_TO_WRITE_ROWS = (
    "A JSON file that stores a table by column holds one document: "
    'write its rows, as pandas does with to_json(orient="records", lines=True)'
)


@dataclass(frozen=True)
class Labelling:
    """How labels are read. A saved model remembers it for `evaluate`."""

    target: str | None = None
    """A path, or with `on` a column of the table."""
    on: str | None = None
    missing_label: Any = None
    unlabelled: Any = None
    """A marker, or a list of markers, for no label."""

    def for_labels(self, labels: Any) -> "Labelling":
        """This labelling for another set's `labels`. A sequence needs no join."""
        if labels is None or is_label_table(labels, self.on):
            return self
        return replace(self, target=None, on=None)


class Alongside:
    """Hands out a sequence that has an entry for each record. A skipped record takes its entry with it."""

    def __init__(self, entries: Any, what: str) -> None:
        if isinstance(entries, Mapping | Set) or not (
            isinstance(entries, Iterable) or hasattr(entries, "to_numpy")
        ):
            raise LabelError(f"the {what} must be a sequence with an entry for each document, in their order")
        for method in ("to_pylist", "to_list", "to_numpy"):
            if hasattr(entries, method):
                entries = getattr(entries, method)()
                break
        if getattr(entries, "shape", ())[1:] == (1,):
            entries = entries[:, 0]
        self._entries = iter(entries.tolist() if hasattr(entries, "tolist") else entries)
        self._what = what
        self._taken = 0

    def take(self, chunk: Chunk) -> list[Any]:
        """The entries of the chunk's good records."""
        records = count_of(chunk) + len(chunk.errors)
        entries = list(islice(self._entries, records))
        self._taken += len(entries)
        if len(entries) < records:
            raise LabelError(f"there are {self._taken:,} {self._what}, but more documents")
        skipped = {position for position, _ in chunk.errors}
        return [entry for at, entry in enumerate(entries) if at not in skipped] if skipped else entries

    def finish(self) -> None:
        """Fail if entries are left over."""
        if left := sum(1 for _ in self._entries):
            raise LabelError(f"there are {self._taken + left:,} {self._what}, but {self._taken:,} documents")


def count_of(chunk: Chunk) -> int:
    """The number of good records."""
    return len(chunk.documents if chunk.table is None else chunk.table)


class LabelSource:
    """Reads the labels of one pass over the documents."""

    def __init__(self, labelling: Labelling, labels: Any = None) -> None:
        self.labelling = labelling
        self.found = 0
        """How many documents had a label of their own, or a marker."""
        self._by_folder = labels is None and labelling.target == FOLDER
        self._table: LabelTable | None = None
        self._sequence: Alongside | None = None
        if is_label_table(labels, labelling.on):
            if labelling.on is None:
                raise LabelError(
                    "a table of labels needs the path to join it on (--on PATH, or on= in Python)"
                )
            self._table = LabelTable(labels, labelling.on, labelling.target)
        elif labels is not None:
            if labelling.on is not None:
                raise LabelError(
                    f"to join on '{labelling.on}', the labels must be a table with a key and a label column; "
                    "a sequence is matched by position, without on="
                )
            self._sequence = Alongside(labels, "labels")
        elif labelling.target is None or labelling.on is not None:
            raise LabelError("no labels: give a target path (--target), or labels (--labels FILE --on PATH)")
        markers = (
            labelling.unlabelled if isinstance(labelling.unlabelled, list | tuple) else [labelling.unlabelled]
        )
        self._markers = {_marker_key(marker) for marker in markers if marker is not None}
        self._fallback = _label(labelling.missing_label)

    def take(self, chunk: Chunk) -> list[Label]:
        """The label of each good record."""
        if self._sequence:
            raw = self._sequence.take(chunk)
        elif self._table:
            raw = list(map(self._table.label_of, values_at(chunk, str(self.labelling.on))))
        else:
            raw = labels_at(chunk, str(self.labelling.target))
            if self._by_folder:
                _refuse_partitions(raw)
        if len(raw) == 1 and isinstance(raw[0], dict):
            raise LabelError(f"{_not_a_label(raw[0])}. {HOW_TO_WRITE_ROWS}")
        labels = raw if set(map(type, raw)) <= {int, bool} else list(map(_label, raw))
        self.found += len(labels) - labels.count(None)
        marked = self._marked(labels)
        if self._fallback is None and not marked:
            return labels
        return [self._fallback if label is None else None if label in marked else label for label in labels]

    def rows_of(self, chunk: Chunk) -> list[int | None]:
        """The number of each good record's row in the table, or None without a table or a match.

        The documents of a file get their folder's name together, so each file counts as a row.
        """
        if self._by_folder:
            numbers = {file: _number_of(str(file)) for file in set(chunk.files)}
            return [numbers[file] for file in chunk.files]
        if self._table is None:
            return [None] * count_of(chunk)
        return list(map(self._table.row_of, values_at(chunk, str(self.labelling.on))))

    def mismatch(self, chunk: Chunk) -> str:
        """A key of the chunk and one of the table, to show why none joins."""
        keys = (
            [key for key in kept_at(chunk, self.labelling.on) if key is not None] if self.labelling.on else []
        )
        if not (keys and self._table):
            return ""
        own, listed = (printable(repr(key)[:200]) for key in (keys[0], self._table.first_key))
        return f"; the documents have keys such as {own}, and the table {listed}"

    def finish(self) -> None:
        """Call it after the last chunk."""
        if self._sequence:
            self._sequence.finish()

    def _marked(self, labels: list[Label]) -> set[Label]:
        distinct = set(labels)
        own = {label for label in distinct if _marker_key(label) in self._markers} if self._markers else set()
        return own | (distinct & SPREADSHEET_ERRORS)


def _number_of(file: str) -> int:
    """The same in every process, and exact as a float."""
    return int.from_bytes(blake2b(os.fsencode(file), digest_size=6).digest())


def _refuse_partitions(folders: list[str | None]) -> None:
    for folder in filter(None, set(folders)):
        key, equals, text = folder.partition("=")
        if key and equals:
            message = f"the folder {folder} gives each document '{text}' at '{key}': use that as the target"
            raise LabelError(printable(message))


def _marker_key(value: Any) -> str | None:
    number = parse_number(value) if type(value) is str else None
    return to_text(value if number is None else number)


def _label(value: Any) -> Label:
    if isinstance(value, str):
        return str(value) if value.strip() else None
    if hasattr(value, "tolist"):
        return _label(value.tolist())
    if isinstance(value, list | tuple | set | frozenset):
        items = [item for item in map(_label, value) if item is not None]
        if not any(isinstance(item, tuple) for item in items):
            return tuple(items)
    elif isinstance(value, int | float):
        return value if to_text(value) is not None else None
    elif value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    elif (text := to_text(value)) is not None:
        return text
    raise LabelError(_not_a_label(value))


def _not_a_label(value: Any) -> str:
    return f"a label must be text, a number, a boolean or a list of those, not {printable(repr(value))[:80]}"
