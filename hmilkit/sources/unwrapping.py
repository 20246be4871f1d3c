"""Reads the records inside wrapping documents, where no `records` was given."""

import shlex
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from itertools import chain

from hmilkit.chunks.chunk import Chunk
from hmilkit.chunks.skipped import Skipped, log
from hmilkit.display import printable
from hmilkit.errors import ReadError
from hmilkit.formats.contract import ReadOptions
from hmilkit.plugin.registry import default_registry
from hmilkit.sources.reader import Documents, read
from hmilkit.sources.records import pick_records
from hmilkit.sources.wrappers import Place, has_value, own_field, places_in
from hmilkit.tree.documents import Document
from hmilkit.tree.paths import FILE, FOLDER, format_path, parse_path

_SAMPLED_DOCUMENTS = 200
_LISTED = 8


class Unwrapping(Documents):
    """Another source's documents or, if the path `wanted` lies only in records that they wrap, those.

    With no such path the documents stay as they are, and `note` only advises. It is known after a pass.
    Unless `one_will_do`, a single document is nothing to learn from, so the records in it come first.
    """

    def __init__(self, documents: Documents, wanted: str | None, one_will_do: bool = False) -> None:
        super().__init__(tuple, documents.plan, documents.describe())
        self.dataset = documents.dataset
        self.note = ""
        self._documents = documents
        self._wanted = None if wanted is None or wanted in (FILE, FOLDER) else parse_path(wanted)
        self._records: str | None = None
        self.one_will_do = one_will_do

    @property
    def options(self) -> ReadOptions:
        own = self._documents.options
        return replace(own, records=self._records or own.records)

    @property
    def skipped(self) -> Skipped:
        return self._documents.skipped

    def chunks(self, once: bool = False) -> Iterator[Chunk]:
        chunks = self._documents.chunks(once)
        if self._documents.options.records or type(self._documents) is not Documents:
            return chunks
        return self._unwrapped(chunks)

    def _unwrapped(self, rest: Iterator[Chunk]) -> Iterator[Chunk]:
        head, sample = _peeked(rest)
        chunks = chain(_popped(head), rest)
        if self._wanted is None:
            self._advise(sample)
        elif places := self._places(sample):
            return self._inside(places, sample, chunks)
        return chunks

    def _advise(self, sample: list[Document]) -> None:
        if len(sample) == 1 and (places := places_in(sample, None)):
            self.note = (
                f"{self.describe()} is one document; if it wraps the records, give {self._listed(places)}"
            )

    def _places(self, sample: list[Document]) -> list[Place]:
        is_too_few = len(sample) == 1 and not self.one_will_do
        if has_value(sample, self._wanted or ()):
            return places_in(sample, self._wanted) if is_too_few else []
        return places_in(sample, self._wanted) or (places_in(sample, None) if is_too_few else [])

    def _inside(
        self, places: list[Place], sample: list[Document], chunks: Iterator[Chunk]
    ) -> Iterator[Chunk]:
        options = {place.option(self._syntax()) for place in places}
        question = f"the records may lie in several places: give {self._listed(places)}"
        if len(sample) == 1 and len(options) > 1:
            raise ReadError(f"{self.describe()} is one document, in which {question}")
        if len(options) > 1:
            return self._unless_found(chunks, question)
        if len(sample) > 1 and (key := own_field(sample, places[0])):
            question = f"each document has its own '{key}' too. To learn from each record, give "
            return self._unless_found(chunks, f"{question}{self._listed(places)}; {self._as_list(places[0])}")
        self._records = options.pop()
        self.note = f"{self.describe()} wraps its records, so it is read with {self._listed(places)}"
        log.warning("%s", self.note)
        again = read(self._documents, remembered=replace(self.options, on_error="fail"))
        if again is not self._documents:
            return again.chunks()
        if len(places) > 1 or (self._syntax() == "element" and ":" in format_path(places[0].path)):
            raise ReadError(f"{self.describe()} cannot be read again: give {self._listed(places)}")
        return self._picked(chunks, format_path(places[0].path))

    def _picked(self, chunks: Iterator[Chunk], path: str) -> Iterator[Chunk]:
        """For a source that cannot be read again."""
        chunker = self.plan.chunker()
        for chunk in chunks:
            for document, file in zip(chunk.documents, chunk.files, strict=True):
                yield from chunker.add(pick_records([document], path, optional=True), self.describe(), file)
        yield from chunker.flush()

    def _unless_found(self, chunks: Iterator[Chunk], question: str) -> Iterator[Chunk]:
        """The documents as they are, since a later one may have the path. If none has, it asks."""
        wanted = self._wanted or ()
        found = False
        for chunk in chunks:
            found = found or has_value(_documents_of(chunk), wanted)
            yield chunk
        if not found:
            where = f"'{format_path(wanted)}' lies only inside a list in {self.describe()}"
            raise ReadError(printable(f"{where}, and {question}"))

    def _as_list(self, place: Place) -> str:
        path = f"{format_path(place.path)}[*].{format_path(self._wanted or ())}"
        return f"to give each document the list of its labels, write the path as '{path}'"

    def _syntax(self) -> str | None:
        name = self._documents.options.format
        return default_registry().get("format", name).records_syntax if name else None

    def _listed(self, places: list[Place]) -> str:
        options = list(dict.fromkeys(place.option(self._syntax()) for place in places))
        flags = [f"--records {shlex.quote(printable(option))}" for option in options[:_LISTED]]
        return " or ".join(flags) + (" or another" if len(options) > _LISTED else "")


def _peeked(chunks: Iterator[Chunk]) -> tuple[list[Chunk], list[Document]]:
    """The chunks that it takes to see two documents, and the first documents."""
    head: list[Chunk] = []
    sample: list[Document] = []
    for chunk in chunks:
        head.append(chunk)
        sample += _documents_of(chunk, _SAMPLED_DOCUMENTS)[:_SAMPLED_DOCUMENTS]
        if len(sample) > 1:
            break
    return head, sample


def _documents_of(chunk: Chunk, rows: int | None = None) -> list[Document]:
    """The chunk itself stays unparsed, so that its bad records are counted once, where it is used."""
    own = copy(chunk)
    own.skipped = None if chunk.skipped is None else Skipped()
    if own.table is not None:
        own.table = own.table.slice(0, rows)
    return own.documents


def _popped(chunks: list[Chunk]) -> Iterator[Chunk]:
    while chunks:
        yield chunks.pop(0)
