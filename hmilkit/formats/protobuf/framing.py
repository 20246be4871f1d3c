"""The ways in which a stream of messages gives the length of each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

Framing = Callable[[bytes | bytearray, int], tuple[int, int]]
"""Reads the prefix at an offset: the length, and the offset after the prefix, which may be past the end."""

_TRIAL_FRAMES = 16
_USUAL_BYTES = 1 << 24


def varint(data: bytes | bytearray, start: int) -> tuple[int, int]:
    """As `writeDelimitedTo` writes it."""
    length = 0
    for index, byte in enumerate(data[start : start + 10]):
        length |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return length, start + index + 1
    return (length if len(data) - start < 10 else 1 << 64), len(data) + 1


@dataclass(frozen=True)
class _Fixed:
    size: int
    order: Literal["big", "little"]
    flags: int = 0
    least_frames: int = 1
    """How many it takes to tell this from varints with empty messages between them."""

    def __call__(self, data: bytes | bytearray, start: int) -> tuple[int, int]:
        end = start + self.flags + self.size
        return (int.from_bytes(data[end - self.size : end], self.order) if end <= len(data) else 0), end


_FIXED = (
    _Fixed(4, "big", flags=1),  # gRPC
    _Fixed(8, "big"),  # before the next, which would also fit it
    _Fixed(4, "big"),
    _Fixed(4, "little"),
    _Fixed(8, "little"),
    _Fixed(2, "big", least_frames=3),
    _Fixed(2, "little", least_frames=3),
)


def frames(data: bytes | bytearray, framing: Framing) -> Iterator[tuple[int, int]]:
    """The start and end of each whole message."""
    end = 0
    while end < len(data):
        length, start = framing(data, end)
        end = start + length
        if end <= len(data):
            yield start, end


def fixed_framing(head: bytes, parse: Callable[[bytes], Any], least_frames: int) -> Framing | None:
    """The prefix of fixed size that fits, if one does. As varints, its zeros would be empty messages."""
    counts = {framing: _fitting_frames(head, framing, parse) for framing in _FIXED}
    best = max(_FIXED, key=counts.__getitem__)
    return best if counts[best] >= max(least_frames, best.least_frames) else None


def _fitting_frames(head: bytes, framing: _Fixed, parse: Callable[[bytes], Any]) -> int:
    """How many of the first frames with content are messages, or 0 unless most are."""
    if any(head[: framing.flags]):
        return 0
    spans = list(islice(((start, end) for start, end in frames(head, framing) if end > start), _TRIAL_FRAMES))
    if len(spans) == 1 and framing(head, spans[0][1])[0] >= _USUAL_BYTES:  # no prefix follows it
        return 0
    parsed = sum(parse(head[start:end]) is not None for start, end in spans)
    return parsed if 2 * parsed > len(spans) else 0
