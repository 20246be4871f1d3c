"""One run of expat, from the start of the file or from a place after damage."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any
from xml.parsers import expat

from hmilkit import limits
from hmilkit.formats.contract import BadRecord
from hmilkit.formats.xml.shape import SEPARATOR, shape_element
from hmilkit.formats.xml.window import START_TAG, Window, tag_pattern

# Unless a document stands alone, expat drops the entities of an unread DTD from attributes in silence.
_STANDALONE = b'<?xml version="1.0" standalone="yes"?>'
_LONG_NAMESPACE = 400
_KEPT_NAMES = 1000
_STUDIED_RECORDS = 1000
_ELEMENT_BYTES = 64
"""What an element counts for, beside its text."""


class ExpansionError(Exception):
    """Entities, defaults or namespaces make far more text than the file holds."""


class RecordSizeError(Exception):
    """The record that is being read is past the size limit."""


class UnclosedError(Exception):
    """The record that starts here is known to have no end tag."""


@dataclass
class Context:
    """What has been learned of a file, and outlasts a run."""

    wanted: str | None
    """The records' local name. If there is none, each root is a record."""
    done: list[Any] = field(default_factory=list)
    count: int = 0
    prolog: bytes | None = None
    """What precedes the root, once that has started."""
    root_follows: bool = True
    """Whether the next run starts before a root. Otherwise it starts inside one or after one."""
    ancestors: list[bytes] = field(default_factory=list)
    """The start tag of each open element around the records."""
    other_names: dict[str, None] = field(default_factory=dict)
    entities: set[str] = field(default_factory=lambda: {"amp", "lt", "gt", "quot", "apos"})
    has_namespaces: bool = False
    record_name: str = ""
    nests: bool = False
    """Whether one of the first whole records has held another."""
    doubtful_until: int = 0
    """A record that starts before this offset was met inside a damaged one."""


class Run:
    """Looks for record elements, and lets xmltodict's handlers see only what is inside them."""

    def __init__(
        self, window: Window, start: int, context: Context, is_closed: Callable[[int], bool]
    ) -> None:
        import xmltodict

        self._window = window
        self._context = context
        self._is_closed = is_closed
        self._start = start
        self.fed = start
        self.record_start: int | None = None
        self._open: list[int] = []
        """The parser's index of each open element that is not yet among the context's ancestors."""
        self._expands = False
        self._decoded = 0
        self._decoded_before_record = 0
        self._allowed = limits.FREE_EXPANSION_BYTES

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
        self._parser.EntityDeclHandler = self._note_entity
        self._parser.AttlistDeclHandler = self._note_attribute
        self._parser.ExternalEntityRefHandler = lambda *_: 0
        elements = context.ancestors or ([] if context.root_follows else [b"<ended/>"])
        self.preamble = b"".join([_STANDALONE, context.prolog or b"", *elements])
        self._origin = start - len(self.preamble)

    def begin(self) -> None:
        """Bring the parser to where the last one was: in the same elements, with the same declarations."""
        self._parser.Parse(self.preamble, False)
        self._seek_record()

    def feed(self, block: bytes) -> None:
        """Parse the next bytes. An empty block ends the file."""
        self.fed += len(block)
        unparsed = self.fed - self.position
        self._allowed = self._decoded + limits.FREE_EXPANSION_BYTES + limits.MAX_EXPANSION * unparsed
        try:
            self._parser.Parse(block, not block)
        finally:
            for index in self._open:
                tag = self._window.match(START_TAG, self._origin + index)  # none if an entity holds it
                self._context.ancestors.append(bytes(tag[0]) if tag else b"")
            self._open.clear()
        if self.fed - self.needed_from > limits.MAX_RECORD_BYTES:
            raise RecordSizeError

    @property
    def position(self) -> int:
        """The offset of the present event or error, or after a feed of what is not parsed yet."""
        return max(self._origin + self._parser.CurrentByteIndex, self._start)

    @property
    def needed_from(self) -> int:
        """The first offset that may have to be read again."""
        if self.record_start is not None:
            return self.record_start
        return self._start if self._context.prolog is None else self.position

    def _note_namespace(self, prefix: str | None, uri: str | None) -> None:
        self._context.has_namespaces = True
        if uri and len(uri) > _LONG_NAMESPACE and not self._expands:
            self._expands = True
            if self.record_start is not None:
                self._enter_record()

    def _note_entity(self, name: str, *_: Any) -> None:
        self._context.entities.add(name)
        self._expands = True

    def _note_attribute(self, element: str, name: str, kind: str, default: str | None, required: int) -> None:
        self._expands |= default is not None

    def _seek_record(self) -> None:
        self.record_start = None
        self._parser.StartElementHandler = self._start_outside
        self._parser.EndElementHandler = self._end_outside
        self._parser.CharacterDataHandler = self._count_text if self._expands else None

    def _enter_record(self) -> None:
        handlers = self._handlers
        self._parser.StartElementHandler = (
            self._start_counted if self._expands else handlers.StartElementHandler
        )
        self._parser.CharacterDataHandler = (
            self._text_counted if self._expands else handlers.CharacterDataHandler
        )
        self._parser.EndElementHandler = handlers.EndElementHandler

    def _start_outside(self, name: str, attributes: dict[str, str]) -> None:
        context = self._context
        if context.prolog is None:
            prolog = self._window.read(self._start, self.position)
            context.prolog = prolog if b"<!DOCTYPE" in prolog else b""
        if self._expands:
            self._parser.CharacterDataHandler = self._count_text
            self._decoded_before_record = self._decoded
            self._count_element(name, attributes)
        local = name.rpartition(SEPARATOR)[2]
        if context.wanted and local != context.wanted:
            self._open.append(self._parser.CurrentByteIndex)
            if len(context.other_names) < _KEPT_NAMES:
                context.other_names[local] = None
            return
        position = self.position
        self.record_start = position
        context.record_name = local
        if position < context.doubtful_until and not self._is_closed(position):
            raise UnclosedError
        self._enter_record()
        self._handlers.StartElementHandler(name, attributes)

    def _end_outside(self, name: str) -> None:
        (self._open or self._context.ancestors).pop()

    def _end_record(self, path: list[tuple[str, Any]], element: Any) -> bool:
        context = self._context
        start = self.record_start or 0
        home = path[0][0].rpartition(SEPARATOR)[0] if context.has_namespaces else None
        try:
            context.done.append(shape_element(element, home))
        except RecursionError:
            context.done.append(BadRecord.too_deep(f"line {self._window.line_at(start)}"))
        if context.count < _STUDIED_RECORDS and context.wanted:
            inner = re.compile(tag_pattern(context.wanted.encode()))
            context.nests |= self._window.search(inner, start + 1, self.position) is not None
        context.count += 1
        self._seek_record()
        return True

    def _start_counted(self, name: str, attributes: dict[str, str]) -> None:
        self._count_element(name, attributes)
        self._handlers.StartElementHandler(name, attributes)

    def _text_counted(self, text: str) -> None:
        self._count_text(text)
        self._handlers.CharacterDataHandler(text)

    def _count_element(self, name: str, attributes: dict[str, str]) -> None:
        self._count(
            len(name) + sum(map(len, attributes)) + sum(map(len, attributes.values())) + _ELEMENT_BYTES
        )

    def _count_text(self, text: str) -> None:
        self._count(len(text))

    def _count(self, size: int) -> None:
        self._decoded += size
        if self._decoded > self._allowed:
            raise ExpansionError
        if (
            self.record_start is not None
            and self._decoded - self._decoded_before_record > limits.MAX_RECORD_BYTES
        ):
            raise RecordSizeError
