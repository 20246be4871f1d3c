"""`read`: any source as a re-iterable stream of documents."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain, islice
from typing import Any

from hmilkit.chunks.chunk import Chunk
from hmilkit.chunks.skipped import Skipped, log
from hmilkit.display import printable
from hmilkit.errors import ReadError
from hmilkit.files import Identity, check_inputs, identity_of
from hmilkit.formats.contract import ReadOptions
from hmilkit.formats.streams import BLOCK_BYTES
from hmilkit.sources import datasets, places
from hmilkit.sources.frames import frame_items
from hmilkit.sources.plan import Files, Plan
from hmilkit.sources.spool import Spool
from hmilkit.sources.tables.spec import Tables, is_tables
from hmilkit.tree.documents import Document

_NAME = str | os.PathLike
_RAW = bytes | bytearray | memoryview
_DOCUMENTS = "<documents>"


class Documents:
    """The documents of a source. Each iteration reads the source again, a chunk at a time."""

    dataset: Any = None
    """The Ray dataset, if the source is one. The Ray engine works on its blocks where they lie."""

    _skipped: Skipped | None = None
    _reported: Skipped | None = None
    _spool: Spool | None = None
    _files: Files | None = None
    _single_use = False
    _descriptor: Identity | None = None
    _original: "Documents | None" = None
    """What a caller holds, if this is the same files with a model's remembered options."""

    def __init__(
        self, one_pass: Callable[[], Iterable[Chunk]], plan: Plan, label: str, one_shot: bool = False
    ) -> None:
        self._one_pass = one_pass
        self.plan = plan
        self._label = label
        if one_shot:
            self._spool = Spool(iter(one_pass()), self.describe())

    @property
    def options(self) -> ReadOptions:
        """The options in force. A format that is told from the content is known once reading has begun."""
        if self._files:
            return self._files.options()
        return replace(self.plan.options, records=self.plan.path_records)

    @property
    def skipped(self) -> Skipped:
        """What the last pass skipped."""
        return Skipped() if self._skipped is None else self._skipped

    def describe(self) -> str:
        """A short name for the source."""
        return printable(self._label)

    def local_files(self) -> list[str] | None:
        """The paths in reading order, if the source is nothing but regular local files given by name."""
        return self._files.local_paths() if self._files else None

    def chunks(self, once: bool = False) -> Iterator[Chunk]:
        """One pass. `once` promises that no other follows, so that a one-shot source is not spooled."""
        return (
            self._skipping(once) if self.plan.options.on_error == "skip" else self.counted_chunks(None, once)
        )

    def with_fields(self, *paths: Any) -> "Documents":
        """If these are bags, the same with their records' values at `paths` moved up into the bag."""
        return self

    def counted_chunks(self, skipped: Skipped | None, once: bool = False) -> Iterator[Chunk]:
        """One pass, whose bad records are counted in `skipped`, or else are errors."""
        chunks = self._spool.chunks(once or self._single_use) if self._spool else iter(self._one_pass())
        return self._counting(chunks, skipped)

    @staticmethod
    def _counting(chunks: Iterator[Chunk], skipped: Skipped | None) -> Iterator[Chunk]:
        return chunks if skipped is None else map(partial(_counted_in, skipped), chunks)

    def _stand_in(self, other: "Documents") -> "Documents":
        other._original = self._original or self
        return other

    def _skipping(self, once: bool) -> Iterator[Chunk]:
        skipped = self._skipped = Skipped()
        if self._original:
            self._original._skipped = skipped
        yield from self.counted_chunks(skipped, once)
        if skipped and skipped != self._reported:
            self._reported = skipped
            log.warning("%s", skipped)

    def _check_inputs(self) -> None:
        check_inputs({self._descriptor, *(self._files.identities() if self._files else ())})

    def _remembering(self, remembered: ReadOptions | None) -> "Documents":
        """Files that can be read again get a model's options, as if the model had been given their names."""
        if (
            remembered in (None, ReadOptions())
            or not self._files
            or self._spool
            or self.plan.remembered != ReadOptions()
        ):
            return self
        own = self.plan.options
        plan = _plan(own.format, own.records, own.descriptor, own.message, own.on_error, remembered)
        return self._stand_in(_of_sources(self._files.sources, plan))

    def __iter__(self) -> Iterator[Document]:
        for chunk in self.chunks():
            yield from chunk.documents

    def __repr__(self) -> str:
        return f"Documents({self.describe()})"


def _counted_in(skipped: Skipped, chunk: Chunk) -> Chunk:
    chunk.skipped = skipped
    for message in chunk.unread:
        skipped.add_unread(message)
    return chunk


def read(
    source: Any,
    *,
    format: str | None = None,
    records: str | None = None,
    descriptor: Any = None,
    message: Any = None,
    on_error: str | None = None,
    bag_by: str | None = None,
    remembered: ReadOptions | None = None,
) -> Documents:
    """The documents of `source`, streamed and re-iterable.

    Args:
        source: A path, glob, folder, URL or "-", or a list of them; raw bytes or a binary file; Python
            documents, or one dict; an Arrow table, a pandas or Polars frame or series, or a Ray dataset;
            or related `Tables`, or the name of their `.tables.toml` file.
        format: A format's name. By default the suffix tells, or else the first bytes.
        records: Where the records are: an XML element's name, a Protocol Buffers field, or else a path.
        descriptor: For Protocol Buffers, a descriptor set, a `.proto` file or a generated class.
        message: The message type's name, or its generated class.
        on_error: "fail" (the default) at the first bad record, or "skip" and count them.
        bag_by: A path, or `$file`. The records with an equal value there become one document.
        remembered: A saved model's options. They fill in what is left out here, where they fit.
    """
    documents = _read(source, True, format, records, descriptor, message, on_error, remembered)
    return in_bags(documents, bag_by, remembered)


def read_once(source: Any, str_is_place: bool = True, /, **options: Any) -> Documents:
    """`read` for a caller that makes one pass. `Documents` that a user holds stay readable.

    Unless `str_is_place`, a `str` that would be opened is an error.
    """
    bag_by = options.pop("bag_by", None)
    documents = _read(source, str_is_place, **options)
    if documents is not source:
        documents._single_use = True
    return in_bags(documents, bag_by, options.get("remembered"))


def in_bags(documents: Documents, bag_by: str | None, remembered: ReadOptions | None) -> Documents:
    """`documents`, bagged if the caller asks for it or a model remembers it."""
    if not (bag_by or (remembered and remembered.bag_by)):
        return documents
    from hmilkit.sources.derived import bagged

    return bagged(documents, bag_by, remembered)


def str_as_place(what: str, instead: str) -> ReadError:
    """The refusal of a `str`, which a request may have chosen, as the name of a file."""
    return ReadError(
        f"a Predictor never opens a str as {what}, since a request could name any file: {instead}"
    )


def _read(
    source: Any,
    str_is_place: bool,
    /,
    format: str | None = None,
    records: str | None = None,
    descriptor: Any = None,
    message: Any = None,
    on_error: str | None = None,
    remembered: ReadOptions | None = None,
) -> Documents:
    if isinstance(descriptor, str) and not str_is_place:
        raise str_as_place("a descriptor", "pass a pathlib.Path")
    descriptor_file = None
    if descriptor is not None or not (message is None or isinstance(message, str)):
        from hmilkit.formats.protobuf.types import load_descriptor

        descriptor_file = identity_of(descriptor) if isinstance(descriptor, _NAME) else None
        check_inputs([descriptor_file])
        descriptor, message = load_descriptor(descriptor, message)
    if isinstance(source, Documents):
        given = {"format": format, "records": records, "descriptor": descriptor, "message": message}
        for name, value in (given | {"on_error": on_error}).items():
            if value is not None and value != getattr(source.options, name):
                raise ReadError(f"{source!r} already has its options: give {name} to the read that made it")
        source._check_inputs()
        return source._remembering(remembered)
    plan = _plan(format, records, descriptor, message, on_error or "fail", remembered)
    if not plan.path_records:  # one document to a prediction: nothing to open, detect or measure
        if type(source) is bytes and _is_small_json(source, plan.options):
            return Documents(lambda: (Chunk.of_lines(source, 1, "<bytes>", None),), plan, "<bytes>")
        document = source[0] if type(source) is list and len(source) == 1 else source
        if type(document) is dict:
            return Documents(lambda: (Chunk.of_records([document], None, True),), plan, _DOCUMENTS)
    documents = _read_any(source, plan, str_is_place)
    documents._descriptor = descriptor_file
    documents._check_inputs()
    return documents


@lru_cache(maxsize=64)
def _plan(
    format: str | None,
    records: str | None,
    descriptor: bytes | None,
    message: str | None,
    on_error: str,
    remembered: ReadOptions | None,
) -> Plan:
    remembered = remembered or ReadOptions()
    descriptor = descriptor or remembered.descriptor
    message = message or remembered.message
    return Plan(
        ReadOptions(format, records, descriptor, message, on_error, expected=remembered.expected), remembered
    )


def _is_small_json(data: bytes, options: ReadOptions) -> bool:
    is_json = options.format in ("json", "jsonl") or (options.format is None and options.descriptor is None)
    return is_json and data.startswith(b'{"') and len(data) <= BLOCK_BYTES


def _read_any(source: Any, plan: Plan, str_is_place: bool) -> Documents:
    if isinstance(source, _NAME | _RAW | Tables) or callable(getattr(source, "read", None)):
        return _read_files([source], plan, str_is_place)
    if datasets.is_dataset(source):
        documents = Documents(lambda: datasets.chunks_of_dataset(source, plan), plan, datasets.LABEL)
        documents.dataset = source
        return documents
    if isinstance(source, Mapping):
        return _read_items([dict(source)], plan, _DOCUMENTS)
    if not isinstance(source, list | tuple) and (items := frame_items(source)) is not None:
        return _read_items(items, plan, f"<{type(source).__name__}>")
    if not isinstance(source, Iterable):
        raise ReadError(f"cannot read {type(source).__name__}: give a path, bytes, documents or a table")
    if not isinstance(source, list | tuple | Set | Iterator):
        first = list(islice(source, 1)) if hasattr(source, "__len__") else []
        if not (first and isinstance(first[0], _NAME | _RAW)):
            return _read_items(source if first else iter(source), plan, _DOCUMENTS)
        source = list(source)
    elif isinstance(source, Iterator | Set):
        rest = iter(source)
        first = list(islice(rest, 1))
        if not (first and isinstance(first[0], _NAME | _RAW)):
            return _read_items(chain(first, rest), plan, _DOCUMENTS)
        source = [*first, *rest]
        if all(isinstance(item, _NAME) for item in source):
            source.sort(key=os.fspath)  # Path.glob and sets have no fixed order
    if source and all(isinstance(item, _NAME | _RAW | Tables) for item in source):
        return _read_files(source, plan, str_is_place)
    return _read_items(source, plan, _DOCUMENTS)


def _read_items(items: Iterable[Any], plan: Plan, label: str) -> Documents:
    return Documents(lambda: plan.chunks_of(items, label), plan, label, isinstance(items, Iterator))


def _read_files(given: Sequence[Any], plan: Plan, str_is_place: bool) -> Documents:
    if not str_is_place and any(isinstance(item, str) for item in given):
        raise str_as_place(
            "a source", "pass a pathlib.Path or hk.read(...) for files, and bytes for raw text"
        )
    if any(map(is_tables, given)):
        from hmilkit.sources.derived import with_tables

        return with_tables(given, plan, lambda item: _read_files([item], plan, str_is_place))
    found: list[places.Source] = []
    suffixes = plan.suffixes()
    for index, item in enumerate(given):
        if isinstance(item, _NAME):
            found += places.from_name(os.fsdecode(item), suffixes)
        elif isinstance(item, _RAW):
            found.append(places.from_bytes(item, f"<bytes {index + 1}>" if index else "<bytes>"))
        else:
            found.append(places.from_stream(item))
    return _of_sources(found, plan)


def _of_sources(found: list[places.Source], plan: Plan) -> Documents:
    files = Files(found, plan)
    label = found[0].label + (f" and {len(found) - 1:,} more" if len(found) > 1 else "")
    documents = Documents(files.chunks, plan, label, any(source.one_shot for source in found))
    documents._files = files
    return documents
