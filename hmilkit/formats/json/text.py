"""Parsing JSON text with jiter, which reads NaN and big integers, limits depth and locates errors."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import filterfalse, pairwise
from typing import Any

import jiter
import msgspec
import numpy as np

from hmilkit.formats.collector import uncollected
from hmilkit.formats.contract import BadRecord, JsonLines
from hmilkit.formats.streams import BLOCK_BYTES
from hmilkit.limits import MAX_DEPTH

CUT_SHORT = "the JSON is cut short"
EXPECTS_MORE = (b",", b":", b"[", b"{")

_DELIMITER = msgspec.json.Decoder(msgspec.Raw)
_PLAINER = {
    "unicode code point": "bytes that are not UTF-8; save the file as UTF-8",
    "hex escape": "an escape that is half of a surrogate pair",
    "expected value": "expected value, not '{found}'",
}
"""Only the text of a message depends on these words of jiter's."""
_POSITION = re.compile(r"(.*) at line (\d+) column (\d+)")
_BETWEEN_OBJECTS = re.compile(rb"(?<=\})(?=\s*\{)")
_MARKS = bytes(byte in b'"[]{},' for byte in range(256))
_DEPTH_CHANGE = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)


class Scanner:
    """Follows nesting through consecutive blocks, without parsing them."""

    def __init__(self) -> None:
        self.depth = 0
        self._quoted = False
        self._escaped = False

    def feed(self, block: bytes) -> tuple[list[int], list[int]]:
        """The offsets of the commas directly inside a top-level value, and of the brackets that end one."""
        if self._escaped:
            block = b"_" + block[1:]
        if b"\\" in block:
            block = block.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        self._escaped = block.endswith(b"\\")
        offsets = np.flatnonzero(np.frombuffer(block.translate(_MARKS), np.bool_))
        if not len(offsets):
            return [], []
        marks = np.frombuffer(block, np.uint8).take(offsets)
        outside = np.logical_xor.accumulate(marks == ord('"')) == self._quoted
        change = _DEPTH_CHANGE.take(marks) * outside
        depth = change.cumsum(dtype=np.int32) + self.depth
        self.depth = int(depth[-1])
        self._quoted = not outside[-1]
        commas = (depth == 1) & outside & (marks == ord(","))
        return offsets[commas].tolist(), offsets[(depth == 0) & (change < 0)].tolist()

    def ends_in(self, text: bytes) -> list[int]:
        """The offset after each top-level object or array, in a text of any size."""
        starts = range(0, len(text), BLOCK_BYTES)
        return [at + end + 1 for at in starts for end in self.feed(text[at : at + BLOCK_BYTES])[1]]


def count_lines(text: bytes) -> int:
    """How many line feeds `text` has."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))


def parse_lines(block: JsonLines) -> tuple[list[Any], bool]:
    """The records of `block`, and whether all are good. A bad one is a `BadRecord`."""
    for texts_of in (_lines, _values):
        with suppress(ValueError, msgspec.DecodeError, RecursionError):
            return uncollected(list, map(jiter.from_json, texts_of(block.data))), True
    return uncollected(list, _parse_by_record(block)), False


def _lines(text: bytes) -> Iterator[bytes]:
    return filterfalse(bytes.isspace, io.BytesIO(text))


def _values(text: bytes) -> Iterator[bytes]:
    return map(bytes, _DELIMITER.decode_lines(text))


def parse_value(text: bytes, line: int) -> Any:
    """The one value in `text`, which starts on `line`, or a `BadRecord`."""
    text = text.rstrip()
    try:
        return jiter.from_json(text)
    except ValueError as error:
        refusal = str(error)
    position = _POSITION.match(refusal)
    cause, inner_line, column = position.groups() if position else (refusal, "1", "1")
    where = f"line {line + int(inner_line) - 1}"
    offset = len(text) - len(text.split(b"\n", int(inner_line) - 1)[-1]) + max(int(column) - 1, 0)
    if offset > MAX_DEPTH and _depth_after(text[:offset]) > MAX_DEPTH:
        return BadRecord.too_deep(where)
    if offset >= len(text) - 1 and _refusal(text + b" ") != refusal:  # a cut moves with the end
        return BadRecord(where, f"{CUT_SHORT} ({cause})")
    found = text[offset : offset + 20].partition(b"\n")[0].rstrip().decode(errors="replace")
    cause = next((own.format(found=found) for words, own in _PLAINER.items() if words in cause), cause)
    return BadRecord(where, f"invalid JSON at column {column}: {cause}")


def _refusal(text: bytes) -> str | None:
    try:
        jiter.from_json(text)
    except ValueError as error:
        return str(error)
    return None


def _depth_after(text: bytes) -> int:
    scanner = Scanner()
    scanner.ends_in(text)
    return scanner.depth


def _parse_by_record(block: JsonLines) -> Iterator[Any]:
    """Records start at lines that are indented no further than the first."""
    text = block.data.lstrip(b"\r\n")
    line = block.first_line + block.data.count(b"\n", 0, len(block.data) - len(text))
    indent = re.match(rb"[ \t]*", text).end()  # type: ignore[union-attr]
    run: list[bytes] = []
    for piece in re.split(rb"\n(?=[ \t]{0,%d}[^\s,:\]}])" % indent, text):
        run.append(piece)
        if not piece.rstrip().endswith(EXPECTS_MORE):
            yield from _parse_run(run, line)
            line += sum(part.count(b"\n") + 1 for part in run)
            run = []
    yield from _parse_run(run, line)


def _parse_run(pieces: list[bytes], line: int) -> Iterator[Any]:
    """One record over several pieces or, failing that, records of which some are cut or stray."""
    records = _parse_piece(b"\n".join(pieces), line)
    if not (records and isinstance(records[0], BadRecord)):
        yield from records
        return
    for piece in pieces:
        first, _, rest = piece.partition(b"\n")
        stands_alone = rest.strip() and not any(isinstance(r, BadRecord) for r in _parse_piece(first, line))
        for part in piece.split(b"\n") if stands_alone else [piece]:
            yield from _parse_piece(part, line)
            line += part.count(b"\n") + 1


def _parse_piece(text: bytes, line: int) -> list[Any]:
    """Every value in `text`. Damage costs one of the objects that run together there, or else all of it."""
    values = _parse_whole(text, line)
    if not (values and isinstance(values[0], BadRecord)):
        return values
    parts = []
    for part in _BETWEEN_OBJECTS.split(text):
        parts.append(parse_value(part, line))
        line += part.count(b"\n")
    good = [not isinstance(part, BadRecord) for part in parts]
    # Inside one record that only lacks commas, the first part and the last are both bad.
    return parts if good[0] or good[-1] or sum(good) > 2 * good.count(False) else values


def _parse_whole(text: bytes, line: int) -> list[Any]:
    """Every value in `text`, or one `BadRecord`."""
    value = parse_value(text, line)
    if not isinstance(value, BadRecord):
        return [value]
    with suppress(ValueError, msgspec.DecodeError, RecursionError):
        return list(map(jiter.from_json, _values(text)))
    values = []
    for start, end in pairwise([0, *Scanner().ends_in(text), len(text)]):
        if part := text[start:end].rstrip():
            values.append(parse_value(part, line))
            if isinstance(values[-1], BadRecord):
                return values[-1:] if start else [value]
        line += text.count(b"\n", start, end)
    return values
