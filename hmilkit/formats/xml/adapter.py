"""XML: a file per document, or records chosen by element name at any depth."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, BinaryIO

from hmilkit.formats.contract import Format, ReadOptions
from hmilkit.formats.encodings import as_utf8, first_characters
from hmilkit.formats.streams import read_blocks
from hmilkit.formats.xml.entities import with_html_characters
from hmilkit.formats.xml.records import RecordReader
from hmilkit.formats.xml.window import Window

_ENCODING = re.compile(rb"""\s*<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]+)""")


class XmlFormat(Format):
    """Attributes are `@name`, text is `#text`, and children are `Elements` lists. No DTD is opened."""

    name = "xml"
    suffixes = (".xml",)
    records_syntax = "element"

    @classmethod
    def recognises(cls, head: bytes, options: ReadOptions) -> bool:
        return re.match(r"<[?!\w]", first_characters(head, options)) is not None

    def read(self, stream: BinaryIO, options: ReadOptions) -> Iterator[Any]:
        raw = read_blocks(stream)
        first = next(raw, b"")
        blocks = as_utf8(chain([first], raw), _encoding_of(first))
        return RecordReader(Window(with_html_characters(blocks)), options.records).records()


def _encoding_of(head: bytes) -> str:
    """A byte order mark outranks the declaration, which an editor leaves as it was."""
    marked, declared = json.detect_encoding(head), _ENCODING.match(head)
    if marked != "utf-8" or not declared or declared[1].lower().startswith((b"utf", b"ucs")):
        return marked
    "".encode(name := declared[1].decode())  # refuses what is no text encoding
    return name
