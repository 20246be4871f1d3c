"""JSON: one value a line, values back to back, or a top-level array."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, BinaryIO, ClassVar

from hmilkit import limits
from hmilkit.formats.contract import BadRecord, Format, JsonLines, ReadOptions
from hmilkit.formats.encodings import as_utf8, first_characters
from hmilkit.formats.json.array import read_array
from hmilkit.formats.json.text import EXPECTS_MORE, Scanner, count_lines, parse_value
from hmilkit.formats.streams import read_blocks

_ARRAY_START = re.compile(rb"\s*\[")
_RUN_TOGETHER = re.compile(rb"\}\s*\{")
_CONTINUES = (b"", b",", b":", b"]", b"}")


class JsonFormat(Format):
    """Each top-level value is a record. If the only one is an array, its items are."""

    name = "json"
    suffixes: ClassVar[tuple[str, ...]] = (".json", ".geojson")

    @classmethod
    def recognises(cls, head: bytes, options: ReadOptions) -> bool:
        return (
            re.match(r'\{\s*("|\}|$)|\[\s*([-\d"{\[\]tfnNI]|$)', first_characters(head, options)) is not None
        )

    def read(self, stream: BinaryIO, options: ReadOptions) -> Iterator[Any]:
        raw = read_blocks(stream)
        first = next(raw, b"")
        blocks = as_utf8(chain([first], raw), json.detect_encoding(first))
        head = next(blocks, b"")
        if self._starts_list_of_records(head) and not _has_several_values(head):
            return read_array(head, blocks)
        return _read_values(chain([head], blocks))

    def _starts_list_of_records(self, head: bytes) -> bool:
        return _ARRAY_START.match(head) is not None


class JsonLinesFormat(JsonFormat):
    """As JSON, but an array on one line is always one record."""

    name = "jsonl"
    suffixes = (".jsonl", ".ndjson", ".jsonlines", ".ldjson")

    def _starts_list_of_records(self, head: bytes) -> bool:
        return re.match(rb"\s*\[\s*\n", head) is not None


def _has_several_values(head: bytes) -> bool:
    ends = Scanner().feed(head)[1]
    rest = head[ends[0] + 1 :] if ends else b""
    if rest.lstrip()[:1] in _CONTINUES:
        return False
    # After a stray closing bracket, the array goes on with an item and then a comma or its own end.
    commas, closings = Scanner().feed(b"[" + rest)
    marks = commas[:1] + closings[:1]
    return not marks or isinstance(parse_value(rest[: min(marks) - 1], 1), BadRecord)


def _read_values(blocks: Iterator[bytes]) -> Iterator[JsonLines | BadRecord]:
    """Blocks cut between values. One block is held back, so that a small file stays whole."""
    held: list[bytes] = []
    line = 1
    scanner = Scanner()
    scanned = 0
    try:
        for block in blocks:
            cut = _last_boundary(held[-1]) if held else 0
            if held and not cut and _RUN_TOGETHER.search(held[-1]):  # perhaps only inside a string
                ends = [scanner.feed(part)[1] for part in held[scanned:]][-1]
                cut = ends[-1] + 1 if ends else 0
                scanned = len(held)
            if cut:
                scanner = Scanner()
                scanned = 0
                data = b"".join([*held[:-1], memoryview(held[-1])[:cut]])
                held = [held[-1][cut:]]
                yield JsonLines(data, line)
                line += count_lines(data)
            held.append(block)
            if sum(map(len, held[:-1])) > limits.MAX_RECORD_BYTES:
                yield BadRecord.too_large(f"line {line}")
                return
    except Exception:  # the stream broke: the whole records before that still count
        data = b"".join(held)
        yield JsonLines(data[: _last_boundary(data)], line)
        raise
    data = b"".join(held)
    held.clear()
    yield JsonLines(data, line)


def _last_boundary(text: bytes) -> int:
    """The start of the last line that begins a top-level value, or 0.

    No string holds a line break, and inside a container two values never meet without punctuation.
    """
    end = len(text)
    while (end := text.rfind(b"\n", 0, end)) > 0:
        before = text[max(end - 64, 0) : end].rstrip()[-1:]
        if before and before not in EXPECTS_MORE and text[end : end + 64].lstrip()[:1] not in _CONTINUES:
            return end + 1
    return 0
