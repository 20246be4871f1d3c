"""Decides how each source is read, from the caller's options and a model's remembered ones."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby
from typing import Any, BinaryIO, cast

from hmilkit.chunks.chunk import Chunk
from hmilkit.chunks.chunker import Chunker, is_table
from hmilkit.chunks.skipped import KEPT_MESSAGES, log
from hmilkit.display import printable
from hmilkit.errors import HmilkitError, LimitError, ReadError
from hmilkit.files import Identity
from hmilkit.formats.contract import REST_UNREAD, BadRecord, Format, JsonLines, Notice, ReadOptions
from hmilkit.formats.json.text import count_lines
from hmilkit.formats.streams import Watched, decompressed, suffix_of
from hmilkit.plugin.registry import default_registry
from hmilkit.sources.archives import is_archive, is_damage
from hmilkit.sources.file_names import names_of
from hmilkit.sources.known_plugins import lacks_plugin, plugin_advice
from hmilkit.sources.partitions import typed, with_partition
from hmilkit.sources.places import Source, failure_of, unpacked
from hmilkit.sources.records import pick_records


def _formats() -> list[type[Format]]:
    return [entry.component for entry in default_registry().entries("format")]


@dataclass(frozen=True)
class Plan:
    """The caller's `options`, and the `remembered` ones that fill in for them where they fit."""

    options: ReadOptions
    remembered: ReadOptions

    @property
    def forced(self) -> type[Format] | None:
        """The format that the caller asked for."""
        return default_registry().get("format", self.options.format) if self.options.format else None

    @property
    def remembered_format(self) -> type[Format] | None:
        """The format that the model was trained on, if it is installed."""
        return next((known for known in _formats() if known.name == self.remembered.format), None)

    @cached_property
    def path_records(self) -> str | None:
        """The `records` that applies to documents that are already parsed."""
        return self.records_for(None)

    def records_for(self, syntax: str | None) -> str | None:
        """The `records` that applies to a format with this `records_syntax`."""
        if self.options.records or not self.remembered.records:
            return self.options.records
        fits = syntax == getattr(self.remembered_format, "records_syntax", None)
        same_type = self.options.message == self.remembered.message
        return self.remembered.records if fits and same_type else None

    def suffixes(self) -> dict[str, type[Format]]:
        """The format of each suffix that a folder is searched for."""
        forced = self.forced or Format
        formats = [known for known in _formats() if issubclass(known, forced)]
        return {suffix: known for known in reversed(formats) for suffix in known.suffixes}

    def format_by_content(self, head: bytes) -> type[Format]:
        """The format of input whose name does not tell."""
        entries = default_registry().entries("format")
        for entry in entries:
            if entry.distribution == "hmilkit" and entry.component.recognises(head, self.options):
                return entry.component
        if self.remembered_format:
            return self.remembered_format
        for entry in entries:
            with suppress(Exception):  # one plugin's fault must not stop the others
                if entry.component.recognises(head, self.options):
                    return entry.component
        if not head.strip():
            return default_registry().get("format", "json")
        names = ", ".join(sorted(known.name for known in _formats()))
        raise ReadError(f"cannot tell the format; give it with format= or --format: {names}")

    def chunker(self, *, several_files: bool = False) -> Chunker:
        """A chunker for one pass."""
        return Chunker(several_files=several_files, stop_at_bad=self.options.on_error == "fail")

    def chunks_of(self, items: Iterable[Any], label: str) -> Iterator[Chunk]:
        """One pass over documents or record batches that are already in memory."""
        if self.path_records:
            items = pick_records(items, self.path_records, optional=not self.options.records)
        chunker = self.chunker()
        yield from chunker.add(items, label, None)
        yield from chunker.flush()


class Files:
    """Sources, each read by the adapter of its format."""

    def __init__(self, sources: list[Source], plan: Plan) -> None:
        self._plan = plan
        self._suffixes = plan.suffixes()
        self.sources = unpacked(sources, self._suffixes)
        self._names = names_of([source.file for source in self.sources])
        self._options: dict[type[Format], ReadOptions] = {}
        self._warnings: set[str] = set()
        self._seen = dict.fromkeys(filter(None, map(self._format_by_name, self.sources)))

    def options(self) -> ReadOptions:
        """The options in force, with the format that `records` is meant for."""
        main = min(self._seen, key=lambda known: known.records_syntax is None, default=None)
        return self._options_for(main) if main else self._plan.options

    def local_paths(self) -> list[str] | None:
        """The path of each file or archive, if all have one."""
        files = {source.archive or index: source.path for index, source in enumerate(self.sources)}
        paths = list(filter(None, files.values()))
        return paths if len(paths) == len(files) else None

    def identities(self) -> set[Identity | None]:
        """Those of the local files that are read."""
        return {source.identity for source in self.sources}

    def chunks(self) -> Iterator[Chunk]:
        """One pass."""
        chunker = self._plan.chunker(several_files=len(self.sources) > 1)
        partitions = typed([source.partition for source in self.sources])
        for source, partition, name in zip(self.sources, partitions, self._names, strict=True):
            items = with_partition(self._items(source), partition) if partition else self._items(source)
            yield from chunker.add(items, source.label, name)
        yield from chunker.flush()

    def _format_by_name(self, source: Source) -> type[Format] | None:
        return self._plan.forced or self._suffixes.get(suffix_of(source.file))

    def _format_by_content(self, source: Source, head: bytes) -> type[Format]:
        if lacks_plugin(suffix := suffix_of(source.file)):
            raise ReadError(plugin_advice(suffix))
        if is_archive(source.file):
            raise ReadError("an archive inside an archive is not opened; unpack the outer one")
        return self._plan.format_by_content(head)

    def _options_for(self, adapter: type[Format]) -> ReadOptions:
        if adapter not in self._options:
            records = self._plan.records_for(adapter.records_syntax)
            self._options[adapter] = replace(self._plan.options, format=adapter.name, records=records)
        return self._options[adapter]

    def _warn(self, source: Source, notice: Notice) -> None:
        """Each warning comes once, however many passes there are, and a folder does not flood the log."""
        message = printable(f"{source.label}: {notice.text}")
        if message not in self._warnings and len(self._warnings) < KEPT_MESSAGES:
            self._warnings.add(message)
            last = len(self._warnings) == KEPT_MESSAGES
            log.warning("%s%s", message, "; no more such warnings are shown" if last else "")

    def _items(self, source: Source) -> Iterator[Any]:
        """Bytes that fail to arrive are an error, whatever the adapter made of their absence."""
        if source.damage:
            yield BadRecord("its list of members", f"the archive is damaged ({source.damage}){REST_UNREAD}")
            return
        try:
            raw = source.open()
        except Exception as error:  # each file system has errors of its own
            raise _failed("open", source, error) from None
        with raw:
            watched = Watched(raw, is_damage if source.archive else None)
            try:
                for item in self._records(source, cast(BinaryIO, watched)):
                    if watched.failure and type(item) is BadRecord:
                        break
                    yield item
            except HmilkitError:
                if not watched.failure:
                    raise
        if watched.failure:
            raise _failed("read", source, watched.failure) from None

    def _records(self, source: Source, raw: BinaryIO) -> Iterator[Any]:
        progress = _Progress(partial(self._warn, source))
        try:
            head, stream = decompressed(raw)
            adapter = self._format_by_name(source) or self._format_by_content(source, head)
            self._seen[adapter] = None
            options = self._options_for(adapter)
            items = adapter().read(stream, options)
            items = progress.follow(items if _is_built_in(adapter) else _with_bounded_tables(items))
            if options.records and adapter.records_syntax is None:
                meant_for_others = any(known.records_syntax for known in self._seen)
                items = pick_records(
                    items, options.records, meant_for_others or not self._plan.options.records
                )
            yield from items
        except HmilkitError as error:
            raise type(error)(printable(f"{source.label}: {error}")) from None
        except MemoryError:
            raise LimitError(printable(f"{source.label}, {progress.where()}: out of memory")) from None
        except RecursionError:
            deep = BadRecord.too_deep(progress.where())
            yield replace(deep, cause=deep.cause + REST_UNREAD)
        except Exception as error:
            cause = " ".join(str(error).split())[:300] or type(error).__name__
            yield BadRecord(progress.where(), f"cannot be read ({cause}){REST_UNREAD}")


def _is_built_in(adapter: type[Format]) -> bool:
    return adapter.__module__.startswith("hmilkit.")


def _with_bounded_tables(items: Iterable[Any]) -> Iterator[Any]:
    """A plugin's record batches, decoded a bounded piece at a time as those of Arrow files are."""
    for are_tables, run in groupby(items, is_table):
        if are_tables:
            from hmilkit.formats.arrow.batches import bounded

            yield from bounded(run)
        else:
            yield from run


def _failed(action: str, source: Source, error: Exception) -> ReadError:
    return ReadError(f"cannot {action} {printable(source.label)}: {failure_of(error, source.label)}")


class _Progress:
    """How far an adapter got, to locate an error that it did not locate itself."""

    def __init__(self, warn: Callable[[Notice], None]) -> None:
        self._warn = warn
        self._records = 0
        self._lines: JsonLines | None = None

    def follow(self, items: Iterable[Any]) -> Iterator[Any]:
        for item in items:
            self._records += 1
            if type(item) is not dict:
                if type(item) is Notice:
                    self._records -= 1
                    self._warn(item)
                    continue
                if type(item) is JsonLines:
                    self._lines = item
                elif is_table(item):
                    self._records += item.num_rows - 1
            yield item

    def where(self) -> str:
        if self._lines:
            return f"line {self._lines.first_line + count_lines(self._lines.data)}"
        return f"record {self._records + 1}"
