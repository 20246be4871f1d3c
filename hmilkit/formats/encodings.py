"""Text in any encoding as UTF-8."""

import codecs
import json
from collections.abc import Iterable, Iterator

from hmilkit.formats.contract import ReadOptions
from hmilkit.formats.streams import text_start

_MARK_DAMAGE = "hmilkit-mark-damage"
# What cannot be decoded becomes the byte 0xFF. That is never UTF-8, so the parser refuses just its record.
codecs.register_error(_MARK_DAMAGE, lambda error: ("\udcff", error.end))


def first_characters(head: bytes, options: ReadOptions) -> str:
    """The text after any white space.

    A control character is damage, unless the input may be Protocol Buffers.
    """
    if options.descriptor is not None:
        return text_start(head)
    return head.decode(json.detect_encoding(head), "replace").lstrip()


def as_utf8(blocks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    """Blocks of text in `encoding`, as UTF-8 with no byte order mark."""
    if encoding not in ("utf-8", "utf-8-sig"):
        texts = codecs.iterdecode(blocks, encoding, _MARK_DAMAGE)
        return (text.encode(errors="surrogateescape") for text in texts)
    # The parser checks UTF-8, and can name the line of a bad byte.
    return (block if index else block.removeprefix(codecs.BOM_UTF8) for index, block in enumerate(blocks))
