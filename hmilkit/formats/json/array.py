"""The items of a top-level JSON array, parsed a block at a time."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any

import jiter

from hmilkit import limits
from hmilkit.errors import ReadError
from hmilkit.formats.collector import uncollected
from hmilkit.formats.contract import REST_UNREAD, BadRecord
from hmilkit.formats.json.text import CUT_SHORT, Scanner, count_lines, parse_value

_LINE_START = re.compile(rb"[ \t\r\n]*\n([ \t]*)[{\[]")
_BOUNDARY = rb"""\n(?=(?-x:INDENT)\{)  # before an object
    | ,[ \t\r\]}]*\n(?=(?-x:INDENT)[\]}]?[^\s,\]}])  # after a comma, even with a stray bracket near it
    | \n(?-x:INDENT)[\]}],  # after an item's last line
"""
_STRAY_BRACKET = re.compile(rb"\}|\]\s*[,\]}]")
_SAMPLE_BYTES = 65_536


def read_array(head: bytes, blocks: Iterator[bytes]) -> Iterator[Any]:
    """Brackets and quotes tell the items apart. After damage to those, only the indentation can."""
    scanner = Scanner()
    opening = head.index(b"[") + 1
    scanner.feed(b"[")
    line = 1 + head.count(b"\n", 0, opening)
    held: list[bytes] = []
    started = False
    for block in chain([head[opening:]], blocks):
        commas, ends = scanner.feed(block)
        cuts = [*(comma for comma in commas if comma < ends[0]), ends[0]] if ends else commas
        before = sum(map(len, held))
        if not cuts:
            held.append(block)
            if before > limits.MAX_RECORD_BYTES:
                yield BadRecord.too_large(f"line {line}")
                return
            continue
        text = b"".join([*held, block[: cuts[-1]]])
        held = [block[cuts[-1] + 1 :]]
        if started or not ends or text.strip():
            items = _parse_items(text, [before + cut for cut in cuts], line)
            ends_early = ends and _STRAY_BRACKET.match(block, ends[0])
            if (ends_early or BadRecord in map(type, items)) and (boundary := _item_boundary(head, opening)):
                yield from _read_by_lines(chain([text + block[cuts[-1] :]], blocks), boundary, line)
                return
            yield from items
        started = True
        line += count_lines(text)
        if ends:
            yield from _check_end(block[cuts[-1] :], blocks, line)
            return
    if boundary := _item_boundary(head, opening):
        yield from _read_by_lines(iter(held), boundary, line)
    else:
        yield _unclosed(b"".join(held), line)


def _parse_items(text: bytes, ends: list[int], line: int) -> list[Any]:
    try:
        if items := uncollected(jiter.from_json, b"[%b]" % text):
            return items
    except ValueError:
        items = []
    for start, end in pairwise([-1, *ends]):
        item = text[start + 1 : end]
        items.append(
            parse_value(item, line) if item.strip() else BadRecord(f"line {line}", "a comma too many")
        )
        line += item.count(b"\n")
    return items


def _item_boundary(head: bytes, opening: int) -> re.Pattern[bytes] | None:
    """What precedes each item, if items start lines with an indentation that their contents do not share."""
    starts = [opening, *(comma + 1 for comma in Scanner().feed(head[:_SAMPLE_BYTES])[0][:1])]
    found = next(filter(None, (_LINE_START.match(head, start) for start in starts)), None)
    if not found or re.search(rb"\n%b[{\[]\r?\n%b[^\s\]}]" % (found[1], found[1]), head[opening:]):
        return None
    boundary = re.compile(_BOUNDARY.replace(b"INDENT", found[1]), re.VERBOSE)
    return boundary if len(boundary.findall(head)) > 1 else None  # else the damage may be in that indentation


def _read_by_lines(blocks: Iterator[bytes], boundary: re.Pattern[bytes], line: int) -> Iterator[Any]:
    held = bytearray()
    for block in blocks:
        searched = max(len(held) - _SAMPLE_BYTES, 0)
        held += block
        cuts = [found.end() for found in boundary.finditer(held, searched)]
        for start, end in pairwise([0, *cuts]):
            yield from _parse_line(bytes(held[start:end]).rstrip().removesuffix(b","), line)
            line += held.count(b"\n", start, end)
        del held[: cuts[-1] if cuts else 0]
        if len(held) > limits.MAX_RECORD_BYTES:
            yield BadRecord.too_large(f"line {line}")
            return
    last = bytes(held).rstrip()
    if not last.endswith(b"]"):
        yield _unclosed(last, line)
    else:
        yield from _parse_line(last[:-1], line)


def _parse_line(text: bytes, line: int) -> list[Any]:
    """The item that starts a line, or the items that share it."""
    if not text.strip():
        return []
    item = parse_value(text, line)
    if type(item) is not BadRecord:
        return [item]
    commas, ends = Scanner().feed(b"[%b]" % text)
    if ends == [len(text) + 1] and commas and text.lstrip().startswith((b"{", b"[")):
        return _parse_items(text, [cut - 1 for cut in (*commas, *ends)], line)
    return [item]


def _unclosed(rest: bytes, line: int) -> BadRecord:
    """The input has ended inside the array."""
    last = parse_value(rest, line)
    is_cut = not isinstance(last, BadRecord) or last.cause.startswith(CUT_SHORT)
    if not isinstance(last, BadRecord):
        last = BadRecord(f"line {line + count_lines(rest)}", "the array is never closed")
    if is_cut and not rest.rstrip().endswith(b"]"):  # else a stray bracket or quote may hide all later items
        return last
    return BadRecord(last.where, last.cause + REST_UNREAD, last.past_limit)


def _check_end(closing: bytes, blocks: Iterator[bytes], line: int) -> Iterator[BadRecord]:
    for block in chain([closing.removeprefix(b"]")], blocks):
        rest = block.lstrip()
        line += block.count(b"\n", 0, len(block) - len(rest))
        if rest.startswith(b"["):
            raise ReadError(f"line {line}: a second array starts; if each is a record, give the format jsonl")
        if rest:
            yield BadRecord(
                f"line {line}", "invalid JSON: the brackets of the array do not match" + REST_UNREAD
            )
            return
