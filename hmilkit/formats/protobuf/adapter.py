"""Protocol Buffers: one message a file, or messages that each follow their length."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar

from hmilkit import limits
from hmilkit.errors import ReadError
from hmilkit.formats.contract import BadRecord, Format, ReadOptions
from hmilkit.formats.cuts import cut_short
from hmilkit.formats.protobuf.framing import Framing, fixed_framing, frames, varint
from hmilkit.formats.streams import BLOCK_BYTES, read_blocks

if TYPE_CHECKING:
    from hmilkit.formats.protobuf.messages import MessageReader

_TRIAL_FRAMES = 16
_COMPRESSED_GRPC = re.compile(rb"\x01\x00...\x1f\x8b\x08", re.DOTALL)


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
        if _COMPRESSED_GRPC.match(head):
            raise ReadError("the messages have gRPC framing and are each compressed; save them uncompressed")
        framing = self._framing(head, reader)
        blocks = chain([head], blocks)
        yield from _read_framed(blocks, framing, reader) if framing else _read_single(blocks, reader)
        if notice := reader.notice():
            yield notice

    def _framing(self, head: bytes, reader: "MessageReader") -> Framing | None:
        """None if the input is one message."""
        if len(head) < BLOCK_BYTES and reader.is_exact(head):
            return None
        return fixed_framing(head, reader.parse, 1) or (varint if self._has_varints(head, reader) else None)

    def _has_varints(self, head: bytes, reader: "MessageReader") -> bool:
        whole = len(head) < BLOCK_BYTES
        spans = list(frames(head, varint))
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
    """Each message follows its length, as a varint unless the bytes show a length of fixed size."""

    name = "protobuf-delimited"
    suffixes = (".pbd",)

    def _framing(self, head: bytes, reader: "MessageReader") -> Framing | None:
        return fixed_framing(head, reader.parse, 2) or varint


class SingleProtobufFormat(ProtobufFormat):
    """The whole input is one message."""

    name = "protobuf-single"
    suffixes = ()

    def _framing(self, head: bytes, reader: "MessageReader") -> Framing | None:
        return None


def _read_single(blocks: Iterator[bytes], reader: "MessageReader") -> Iterator[Any]:
    held = bytearray()
    for block in blocks:
        held += block
        if len(held) > limits.MAX_RECORD_BYTES:
            yield BadRecord.too_large("record 1 at byte 0")
            return
    yield from reader.documents(bytes(held), 1, 0)


def _read_framed(blocks: Iterator[bytes], framing: Framing, reader: "MessageReader") -> Iterator[Any]:
    held = bytearray()
    count = offset = 0
    for block in blocks:
        held += block
        used = 0
        for start, end in frames(held, framing):
            count += 1
            yield from reader.documents(bytes(held[start:end]), count, offset + used)
            used = end
        del held[:used]
        offset += used
        if framing(held, 0)[0] > limits.MAX_RECORD_BYTES:
            yield BadRecord.too_large(f"record {count + 1} at byte {offset}")
            return
    if held:
        yield cut_short(f"record {count + 1} at byte {offset}", "the message", len(held), offset, count)
