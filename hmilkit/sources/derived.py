"""Documents that are made from the records of others: related tables, and bags of events."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from hmilkit.chunks.chunk import Chunk
from hmilkit.chunks.skipped import Skipped, log
from hmilkit.display import printable
from hmilkit.errors import ReadError
from hmilkit.files import check_input
from hmilkit.formats.contract import Expected, ReadOptions
from hmilkit.sources.bags import RECORDS, Bagger, field_path
from hmilkit.sources.places import from_name, is_url
from hmilkit.sources.plan import Plan
from hmilkit.sources.reader import Documents, read
from hmilkit.sources.tables.spec import Tables, is_tables
from hmilkit.tree.paths import FOLDER, format_path


class _Derived(Documents):
    """Its inputs are those of its `parts`, whose bad records it counts as its own."""

    def __init__(self, parts: Sequence[Documents], options: ReadOptions, label: str) -> None:
        super().__init__(tuple, Plan(options, ReadOptions()), label)
        self._parts = parts
        self._warnings: set[str] = set()

    def local_files(self) -> list[str] | None:
        files = [part.local_files() for part in self._parts]
        return None if None in files else [file for own in files for file in own or ()]

    def _check_inputs(self) -> None:
        for part in self._parts:
            part._check_inputs()

    def _warn(self, text: str) -> None:
        """Once, however many passes there are."""
        if text not in self._warnings:
            self._warnings.add(text)
            log.warning("%s", printable(f"{self._label}: {text}"))


class Chained(_Derived):
    """One source after another, where some are related tables."""

    def __init__(self, parts: Sequence[Documents]) -> None:
        super().__init__(parts, parts[0].options, f"{parts[0].describe()} and {len(parts) - 1:,} more")

    def counted_chunks(self, skipped: Skipped | None, once: bool = False) -> Iterator[Chunk]:
        for part in self._parts:
            yield from part.counted_chunks(skipped, once)

    def _remembering(self, remembered: ReadOptions | None) -> Documents:
        return self._stand_in(Chained([part._remembering(remembered) for part in self._parts]))


class Nested(_Derived):
    """Related tables."""

    def __init__(self, tables: Tables, options: ReadOptions) -> None:
        self._tables = tables
        label = tables.file or "<tables>"
        remembered = ReadOptions(expected=options.expected)
        self._documents = {
            table: read(table.source, on_error=options.on_error, remembered=remembered, **table.reading)
            for table in tables.first.walk()
        }
        super().__init__(list(self._documents.values()), options, label)

    def local_files(self) -> list[str] | None:
        files = super().local_files()
        return [str(self._tables.file), *files] if files and self._tables.is_file_alone else None

    def _check_inputs(self) -> None:
        super()._check_inputs()
        if self._tables.file:
            check_input(self._tables.file)

    def _remembering(self, remembered: ReadOptions | None) -> Documents:
        if not (remembered and remembered.expected):
            return self
        return self._stand_in(Nested(self._tables, replace(self.options, expected=remembered.expected)))

    def counted_chunks(self, skipped: Skipped | None, once: bool = False) -> Iterator[Chunk]:
        from hmilkit.sources.tables.nesting import nested_rows

        strict = not self.options.expected
        rows = nested_rows(self._tables.first, self._documents, skipped, self._warn, strict)
        chunks = self.plan.chunks_of(self._named_errors(rows), self._label)
        return self._counting(chunks, skipped)

    def _named_errors(self, rows: Iterator[Any]) -> Iterator[Any]:
        try:
            yield from rows
        except ReadError as error:
            raise type(error)(printable(f"{self._label}: {error}")) from None


class Bagged(_Derived):
    """The records of another source, in bags."""

    def __init__(
        self, records: Documents, bag_by: str, fields: tuple[str, ...], expected: Expected | None
    ) -> None:
        options = replace(records.options, bag_by=bag_by, bag_fields=fields, expected=expected)
        super().__init__([records], options, records._label)
        self._records = records
        self._bagger = Bagger(options, self._label, self._warn)

    @property
    def options(self) -> ReadOptions:
        own = self.plan.options
        fields = tuple(path for path in own.bag_fields if path != FOLDER)  # predicting needs no folder
        return replace(self._records.options, bag_by=own.bag_by, bag_fields=fields)

    def with_fields(self, *paths: Any) -> Documents:
        own = self.plan.options
        key = field_path(str(own.bag_by))
        found = [field_path(path) for path in (*own.bag_fields, *paths) if isinstance(path, str)]
        fields = dict.fromkeys(
            format_path(path) for path in found if path and path != key and path[0] != RECORDS
        )
        if FOLDER in (*own.bag_fields, *paths):
            fields[FOLDER] = None
        return self._stand_in(Bagged(self._records, str(own.bag_by), tuple(fields), own.expected))

    def _remembering(self, remembered: ReadOptions | None) -> Documents:
        if not remembered:
            return self
        own = self.plan.options
        bagged = Bagged(
            self._records._remembering(remembered), str(own.bag_by), own.bag_fields, remembered.expected
        )
        return self._stand_in(bagged).with_fields(*remembered.bag_fields)

    def counted_chunks(self, skipped: Skipped | None, once: bool = False) -> Iterator[Chunk]:
        return self._bagger.chunks(self._records.counted_chunks(skipped, once), skipped)


def bagged(documents: Documents, bag_by: str | None, remembered: ReadOptions | None) -> Documents:
    """`documents` in bags by `bag_by`, or else as a model remembers."""
    if isinstance(documents, Bagged):
        if bag_by not in (None, documents.options.bag_by):
            raise ReadError(f"{documents!r} already has its options: give bag_by to the read that made it")
        return documents
    if not isinstance(bag_by, str | None):
        raise ReadError(f"bag_by must be one path, not {printable(repr(bag_by))}")
    remembered = remembered or ReadOptions()
    path = str(bag_by or remembered.bag_by)
    return documents._stand_in(Bagged(documents, path, remembered.bag_fields, remembered.expected))


def with_tables(sources: Sequence[Any], plan: Plan, read_other: Callable[[Any], Documents]) -> Documents:
    """Sources of which some or all are related tables."""
    given = plan.options
    if (given.format or given.records) and all(map(is_tables, sources)):
        raise ReadError("related tables take format and records in their description, beside each file")
    options = ReadOptions(on_error=given.on_error, expected=given.expected)
    parts: list[Documents] = []
    for source in sources:
        if is_tables(source):
            parts += [Nested(tables, options) for tables in _tables_of(source)]
        else:
            parts.append(read_other(source))
    return parts[0] if len(parts) == 1 else Chained(parts)


def _tables_of(source: Any) -> list[Tables]:
    """`new.csv::shop.tables.toml` names the tables of that description, with another first one."""
    if isinstance(source, Tables):
        return [source]
    name = os.fsdecode(source)
    first, _, described = ("", "", name) if os.path.exists(name) else name.rpartition("::")
    files = [] if is_url(described) else [found.path for found in from_name(described, ())]
    if not (files and all(files)):
        raise ReadError("a description of tables must be a local file, though its tables may be anywhere")
    return [Tables(file, **({"file": first} if first else {})) for file in files]
