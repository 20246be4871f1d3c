"""Protocol Buffers: one message a file, or messages that each follow their length as a varint."""

from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar

from hmilkit import limits
from hmilkit.formats.contract import BadRecord, Format, ReadOptions
from hmilkit.formats.streams import BLOCK_BYTES, read_blocks

if TYPE_CHECKING:
    from hmilkit.formats.protobuf.messages import MessageReader

_TRIAL_FRAMES = 16


class ProtobufFormat(Format):
    """Tells the framing from the bytes. `records` names a field of the message."""

    name = "protobuf"
    suffixes: ClassVar[tuple[str, ...]] = (".pb", ".binpb", ".protobuf")
    records_syntax = "field"

    @classmethod
    def recognises(cls, head: bytes, options: ReadOptions) -> bool:
        return options.descriptor is not None

    def read(self, stream: BinaryIO, options: ReadOptions) -> Iterator[Any]:
        from hmilkit.formats.protobuf.messages import MessageReader

        reader = MessageReader(options)
        blocks = read_blocks(stream)
        head = next(blocks, b"")
        read_framing = _read_delimited if self._is_delimited(head, reader) else _read_single
        yield from read_framing(chain([head], blocks), reader)
        if notice := reader.notice():
            yield notice

    def _is_delimited(self, head: bytes, reader: "MessageReader") -> bool:
        whole = len(head) < BLOCK_BYTES
        if whole and reader.is_exact(head):
            return False
        spans = list(_frames(head))
        trials = [reader.parse(head[start:end]) for start, end in spans[:_TRIAL_FRAMES]]
        if not trials or any(trial is None for trial in trials):
            return False
        has_values = any(trial is not None and trial.ListFields() for trial in trials)
        if not whole:
            return has_values
        fills_input = spans[-1][1] == len(head)
        # Two of three signs decide, so that a cut stream or one of the wrong type gets the right error.
        return has_values + fills_input + (reader.parse(head) is None) >= 2


class DelimitedProtobufFormat(ProtobufFormat):
    """Each message follows its length, as `writeDelimitedTo` writes them."""

    name = "protobuf-delimited"
    suffixes = (".pbd",)

    def _is_delimited(self, head: bytes, reader: "MessageReader") -> bool:
        return True


class SingleProtobufFormat(ProtobufFormat):
    """The whole input is one message."""

    name = "protobuf-single"
    suffixes = ()

    def _is_delimited(self, head: bytes, reader: "MessageReader") -> bool:
        return False


def _read_single(blocks: Iterator[bytes], reader: "MessageReader") -> Iterator[Any]:
    held = bytearray()
    for block in blocks:
        held += block
        if len(held) > limits.MAX_RECORD_BYTES:
            yield BadRecord.too_large("record 1 at byte 0")
            return
    yield from reader.documents(bytes(held), 1, 0)


def _read_delimited(blocks: Iterator[bytes], reader: "MessageReader") -> Iterator[Any]:
    held = bytearray()
    count = offset = 0
    for block in blocks:
        held += block
        used = 0
        for start, end in _frames(held):
            count += 1
            yield from reader.documents(bytes(held[start:end]), count, offset + used)
            used = end
        del held[:used]
        offset += used
        if _length_at(held, 0)[0] > limits.MAX_RECORD_BYTES:
            yield BadRecord.too_large(f"record {count + 1} at byte {offset}")
            return
    if held:
        yield BadRecord(f"record {count + 1} at byte {offset}", "the message is cut short")


def _frames(data: bytes | bytearray) -> Iterator[tuple[int, int]]:
    """The start and end of each whole message."""
    end = 0
    while end < len(data):
        length, start = _length_at(data, end)
        end = start + length
        if end <= len(data):
            yield start, end


def _length_at(data: bytes | bytearray, start: int) -> tuple[int, int]:
    """A varint and the offset after it, which is past the end of `data` if the varint is cut."""
    length = 0
    for index, byte in enumerate(data[start : start + 10]):
        length |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return length, start + index + 1
    return (length if len(data) - start < 10 else 1 << 64), len(data) + 1
