"""MessagePack: values back to back, or a top-level array."""

import gc
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, pairwise
from typing import Any, BinaryIO

from hmilkit import limits
from hmilkit.formats.collector import uncollected
from hmilkit.formats.contract import REST_UNREAD, BadRecord, Format, ReadOptions
from hmilkit.formats.cuts import cut_short
from hmilkit.formats.streams import read_blocks, text_start
from hmilkit.tree.plain import instant, key_text

_ARRAY = re.compile(rb"[\x90-\x9f]|\xdc..|\xdd....", re.DOTALL)
_MAP = re.compile(rb"[\x80-\x8f\xde\xdf]")
_FIRST_KEY = re.compile(rb"(?:[\x80-\x8f]|\xde..)([\xa1-\xbf])", re.DOTALL)
_DAMAGED_LENGTH = "or a length in it is damaged" + REST_UNREAD


class MessagePackFormat(Format):
    """Each top-level value is a record. If the only one is an array, its items are."""

    name = "msgpack"
    suffixes = (".msgpack", ".mpk", ".mpack")

    @classmethod
    def recognises(cls, head: bytes, options: ReadOptions) -> bool:
        return bool(_MAP.match(head) or _ARRAY.match(head))

    def read(self, stream: BinaryIO, options: ReadOptions) -> Iterator[Any]:
        blocks = read_blocks(stream)
        head = next(blocks, b"")
        # Every ASCII character is also a small integer.
        if re.match(r"[ -~][ -~\t\r\n]", text_start(head[:64])) and not self.recognises(head, options):
            yield BadRecord("byte 0", "this is text, such as JSON, and not MessagePack" + REST_UNREAD)
        elif (header := _ARRAY.match(head)) and not _has_several_values(head):
            count = int.from_bytes(header[0][1:]) if header.end() > 1 else head[0] & 0x0F
            yield from _read_values(chain([head[header.end() :]], blocks), header.end(), count)
        else:
            yield from _read_values(chain([head], blocks), 0, None)


def _has_several_values(head: bytes) -> bool:
    import msgpack

    unpacker = msgpack.Unpacker()
    unpacker.feed(head)
    with suppress(msgpack.UnpackException, ValueError):
        unpacker.skip()
        return unpacker.tell() < len(head)
    return False


def _read_values(blocks: Iterator[bytes], origin: int, expected: int | None) -> Iterator[Any]:
    """Records are first only delimited, so that a bad one has a place and spares the rest."""
    import msgpack

    unpacker = msgpack.Unpacker(max_buffer_size=0)
    skip = unpacker.skip
    tell = unpacker.tell
    held = bytearray()
    start = count = 0
    where = f"record 1 at byte {origin}"
    for block in blocks:
        unpacker.feed(block)
        held += block
        ends: list[int] = []
        failure = None
        try:
            while count + len(ends) != expected:
                skip()
                ends.append(tell() - start)
        except msgpack.OutOfData:
            pass
        except ValueError as error:
            failure = error
        if ends:
            records = _unpack_run(held, ends, count, origin + start)
            yield from records
            if _ends_file(records[-1]):
                return
            del held[: ends[-1]]
            start += ends[-1]
            count += len(ends)
        where = f"record {count + 1} at byte {origin + start}"
        if isinstance(failure, msgpack.StackError):
            yield BadRecord(where, BadRecord.too_deep(where).cause + REST_UNREAD, past_limit=True)
        elif failure:
            yield BadRecord(where, "invalid MessagePack" + REST_UNREAD)
        elif count == expected and held:
            yield BadRecord(where, "more follows the top-level array" + REST_UNREAD)
        elif len(held) > limits.MAX_RECORD_BYTES:
            yield BadRecord.too_large(where)
        else:
            continue
        return
    if expected and expected > (count + 1 if held else count):
        yield BadRecord(where, f"the MessagePack is cut short, {_DAMAGED_LENGTH}")
    elif held or expected not in (None, count):
        yield cut_short(where, "the MessagePack", len(held), start, count)


def _unpack_run(data: bytearray, ends: list[int], count: int, offset: int) -> list[Any]:
    import msgpack

    run = b"".join([b"\xdd", len(ends).to_bytes(4), memoryview(data)[: ends[-1]]])
    # The library refuses keys other than text and bytes. With no bytes anywhere, no map needs a look.
    for checks in ({"max_bin_len": 0}, {"object_hook": _require_text_keys}):
        with suppress(ValueError, TypeError, OverflowError, RecursionError):
            return _within_depth(uncollected(msgpack.unpackb, run, timestamp=3, ext_hook=_opaque, **checks))
    records = []
    for number, (start, end) in enumerate(pairwise([0, *ends]), count + 1):
        where = f"record {number} at byte {offset + start}"
        records.append(_unpack_any(data[start:end], data[end : end + 5], where))
        if _ends_file(records[-1]):
            break
    return records


def _ends_file(record: Any) -> bool:
    return type(record) is BadRecord and record.ends_file


def _within_depth(documents: list[Any]) -> list[Any]:
    """`documents`, or `RecursionError` if one is too deep. The library's own limit cannot be set.

    The collector lists what containers hold several times faster than a loop in Python does.
    """
    level = documents
    for _ in range(limits.MAX_DEPTH + 1):
        if not (level := gc.get_referents(*level)):
            return documents
    raise RecursionError


def _opaque(code: int, data: bytes) -> bytes:
    return data


def _require_text_keys(mapping: dict[Any, Any]) -> dict[str, Any]:
    "".join(mapping)
    return mapping


def _unpack_any(data: bytearray, following: bytearray, where: str) -> Any:
    """One record, with keys of any kind and times of any size."""
    import msgpack

    def plain(value: Any) -> Any:
        return instant(value.seconds, value.nanoseconds) if type(value) is msgpack.Timestamp else value

    try:
        record = plain(
            msgpack.unpackb(
                data,
                strict_map_key=False,
                ext_hook=_opaque,
                list_hook=lambda items: list(map(plain, items)),
                object_pairs_hook=lambda pairs: {key_text(plain(key)): plain(value) for key, value in pairs},
            )
        )
        return _within_depth([record])[0]
    except RecursionError:
        return BadRecord.too_deep(where)
    except UnicodeDecodeError as error:
        if _overruns(error.object, data, following):
            return BadRecord(where, f"a string is not UTF-8, {_DAMAGED_LENGTH}")
        return BadRecord(where, "a string is not UTF-8")
    except ValueError as error:
        return BadRecord(where, f"invalid MessagePack: {error}")


def _overruns(string: bytes, record: bytearray, following: bytearray) -> bool:
    """Whether a record has run on into later ones: it holds their start, or no record follows it."""
    if key := _FIRST_KEY.match(record):
        opening = record[: key.end() + (key[1][0] & 0x1F)]
        if record.count(opening) > 1 or opening[key.start(1) :] in string:
            return True
    same_kind = all(bool(kind.match(following)) == bool(kind.match(record)) for kind in (_MAP, _ARRAY))
    return bool(following) and not same_kind
