"""XML: a file per document, or records chosen by element name at any depth."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from types import SimpleNamespace
from typing import Any, BinaryIO
from xml.parsers import expat

from hmilkit import limits
from hmilkit.display import closest
from hmilkit.formats.collector import uncollected
from hmilkit.formats.contract import REST_UNREAD, BadRecord, Format, ReadOptions
from hmilkit.formats.streams import as_utf8, read_blocks, text_start
from hmilkit.formats.xml.shape import SEPARATOR, shape_element

_DECLARATION = re.compile(rb"\s*<\?xml\s[^>]*\?>")
_ENCODING = re.compile(rb"""\s*<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]+)""")
_ENTITY = re.compile(rb"&([^#\s;&]+);")
# Unless a document stands alone, expat drops the entities of an unread DTD from attributes in silence.
_STANDALONE = b'<?xml version="1.0" standalone="yes"?>'


class XmlFormat(Format):
    """Attributes are `@name`, text is `#text`, and children are `Elements` lists. No DTD is opened."""

    name = "xml"
    suffixes = (".xml",)
    records_syntax = "element"

    @classmethod
    def recognises(cls, head: bytes, options: ReadOptions) -> bool:
        return re.match(r"<[?!\w]", text_start(head)) is not None

    def read(self, stream: BinaryIO, options: ReadOptions) -> Iterator[Any]:
        raw = read_blocks(stream)
        first = next(raw, b"")
        encoding = _encoding_of(first)
        blocks = as_utf8(chain([first], raw), encoding)
        head = next(blocks, b"")
        if declaration := _DECLARATION.match(head):
            head = b"\n" * declaration[0].count(b"\n") + head[declaration.end() :]
        parser = _RecordParser(options.records)
        for block in chain([_STANDALONE + head], filter(None, blocks), [b""]):
            yield from uncollected(parser.feed, block)
            if parser.stopped:
                return


def _encoding_of(head: bytes) -> str:
    """A byte order mark outranks the declaration, which an editor leaves as it was."""
    marked, declared = json.detect_encoding(head), _ENCODING.match(head)
    if marked != "utf-8" or not declared or declared[1].lower().startswith((b"utf", b"ucs")):
        return marked
    "".encode(name := declared[1].decode())  # refuses what is no text encoding
    return name


class _RecordParser:
    """Looks for record elements, and lets xmltodict's handlers see only what is inside them."""

    def __init__(self, records: str | None) -> None:
        import xmltodict

        self.stopped = False
        self._wanted = records and records.rpartition(":")[2]
        self._done: list[Any] = []
        self._count = 0
        self._other_names: dict[str, None] = {}
        self._entities = {"amp", "lt", "gt", "quot", "apos"}
        self._has_namespaces = False
        self._record_start: tuple[int, int] | None = None
        self._fed = 0
        self._tail = b""

        # `parse` runs to the end of its input, so a stand-in parser collects its handlers for ours to call.
        self._handlers = SimpleNamespace(Parse=lambda *_: None)
        xmltodict.parse(
            b"",
            expat=SimpleNamespace(ParserCreate=lambda *_: self._handlers),
            item_depth=1,
            item_callback=self._end_record,
            cdata_separator=" ",
        )
        self._parser = expat.ParserCreate("utf-8", SEPARATOR)
        self._parser.buffer_text = True
        self._parser.StartNamespaceDeclHandler = self._note_namespace
        self._parser.EntityDeclHandler = lambda name, *_: self._entities.add(name)
        self._parser.ExternalEntityRefHandler = lambda *_: 0
        self._seek_record()

    def feed(self, block: bytes) -> list[Any]:
        """The records that end in `block`. An empty block ends the file."""
        self._has_namespaces |= b"xml:" in self._tail + block  # the one prefix that needs no declaration
        self._tail = block[-3:]
        try:
            self._parser.Parse(block, not block)
        except expat.ExpatError as error:
            place = f"line {error.lineno}" + (f", record {self._count + 1}" if self._wanted else "")
            self._stop(BadRecord(place, self._explain(error, block) + REST_UNREAD * bool(block)))
        self._fed += len(block)
        line, start = self._record_start or (self._parser.CurrentLineNumber, self._parser.CurrentByteIndex)
        if not self.stopped and self._fed - start > limits.MAX_RECORD_BYTES:
            self._stop(BadRecord.too_large(f"line {line}"))
        if not (block or self.stopped or self._count) and len(self._other_names) > 1:
            near = closest(self._wanted or "", list(self._other_names))
            self._stop(BadRecord("record 1", f"no element is named '{self._wanted}'; closest: {near}"))
        done, self._done = self._done, []
        return done

    def _stop(self, bad: BadRecord) -> None:
        self._done.append(bad)
        self.stopped = True

    def _note_namespace(self, prefix: str | None, uri: str | None) -> None:
        self._has_namespaces = True

    def _seek_record(self) -> None:
        self._record_start = None
        self._parser.StartElementHandler = self._start_element
        self._parser.EndElementHandler = self._parser.CharacterDataHandler = None

    def _start_element(self, name: str, attributes: dict[str, str]) -> None:
        local = name.rpartition(SEPARATOR)[2]
        if self._wanted and local != self._wanted:
            if len(self._other_names) < 1000:
                self._other_names[local] = None
            return
        self._record_start = self._parser.CurrentLineNumber, self._parser.CurrentByteIndex
        self._parser.StartElementHandler = self._handlers.StartElementHandler
        self._parser.EndElementHandler = self._handlers.EndElementHandler
        self._parser.CharacterDataHandler = self._handlers.CharacterDataHandler
        self._handlers.StartElementHandler(name, attributes)

    def _end_record(self, path: list[tuple[str, Any]], element: Any) -> bool:
        home = path[0][0].rpartition(SEPARATOR)[0] if self._has_namespaces else None
        try:
            self._done.append(shape_element(element, home))
        except RecursionError:
            self._done.append(BadRecord.too_deep(f"line {(self._record_start or (1,))[0]}"))
        self._count += 1
        self._seek_record()
        return True

    def _explain(self, error: expat.ExpatError, block: bytes) -> str:
        cause = expat.ErrorString(error.code)
        rest = block[max(self._parser.ErrorByteIndex - self._fed, 0) :]
        names = (match[1].decode(errors="replace") for match in _ENTITY.finditer(rest))
        if cause == expat.errors.XML_ERROR_UNDEFINED_ENTITY:
            name = next((name for name in names if name not in self._entities), "")
            return f"the entity &{name}; is not declared in the file, and an external DTD is never opened"
        if cause == expat.errors.XML_ERROR_EXTERNAL_ENTITY_HANDLING:
            return f"the entity &{next(names, '')}; is external, and is never opened"
        if cause == expat.errors.XML_ERROR_JUNK_AFTER_DOC_ELEMENT:
            return "more follows the root element; put the records inside one root"
        if cause == expat.errors.XML_ERROR_INVALID_TOKEN and not rest[:1].isascii():
            return "bytes that are not UTF-8; declare the encoding or save the file as UTF-8"
        return f"invalid XML: {cause}" if block else f"the XML is cut short ({cause})"
