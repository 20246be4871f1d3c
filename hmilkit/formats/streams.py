"""Binary streams: looking ahead, decompressing, and reading in blocks."""

import bz2
import gzip
import io
import json
import lzma
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, BinaryIO, cast

BLOCK_BYTES = 1 << 20
HEAD_BYTES = 512

COMPRESSION_SUFFIXES = (".gz", ".gzip", ".bz2", ".zst", ".zstd", ".xz")


def suffix_of(name: str | None) -> str:
    """The suffix that tells a file's format: ".json" for "a.JSON.gz"."""
    stem, dot, suffix = (name or "").rpartition(os.sep)[2].lstrip(".").lower().rpartition(".")
    if dot + suffix in COMPRESSION_SUFFIXES:
        stem, dot, suffix = stem.rpartition(".")
    return dot + suffix if stem else ""


def _open_zstd(stream: BinaryIO) -> Any:
    import pyarrow as pa

    return pa.CompressedInputStream(stream, "zstd")


_COMPRESSED = re.compile(
    rb"(\x1f\x8b\x08)|(BZh[1-9](?:1AY&SY|\x17rE8P))|(\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18)|(\xfd7zXZ\x00)"
)
_OPENERS: tuple[Callable[[BinaryIO], Any], ...] = (gzip.open, bz2.open, _open_zstd, lzma.open)
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


class _Joined(io.RawIOBase):
    """Bytes that were taken from a stream, and then the rest of it."""

    def __init__(self, head: bytes, rest: Any) -> None:
        self._head = head
        self._rest = rest
        self._read = getattr(rest, "read1", rest.read)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = len(buffer)
        data = self._head[:size] or self._read(size)
        self._head = self._head[size:]
        if not data and self._promised():
            raise OSError(f"the reply ended {self._promised():,} bytes early")
        buffer[: len(data)] = data
        return len(data)

    def _promised(self) -> int | None:
        """What an HTTP reply still owes. When it is cut short, it ends without an error."""
        is_reply = isinstance(self._rest, getattr(sys.modules.get("http.client"), "HTTPResponse", ()))
        return self._rest.length if is_reply else None


class _View(io.RawIOBase):
    """A seekable stream from `start` on, with a position of its own."""

    def __init__(self, stream: BinaryIO, start: int) -> None:
        self._stream = stream
        self._start = start
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END:
            offset += self._stream.seek(0, io.SEEK_END) - self._start
        self._position = offset + (self._position if whence == io.SEEK_CUR else 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._stream.tell() != self._start + self._position:
            self._stream.seek(self._start + self._position)
        data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


class Watched(io.BufferedIOBase):
    """Remembers an error in getting a stream's bytes, which whoever parses them may take for damage."""

    failure: Exception | None = None

    def __init__(self, stream: BinaryIO, is_damage: Callable[[Exception], bool] | None = None) -> None:
        self._stream = stream
        self._is_damage = is_damage

    def _attempt(self, method: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return method(*arguments)
        except Exception as error:  # each file system has errors of its own
            if not (self._is_damage and self._is_damage(error)):
                self.failure = self.failure or error
            raise

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._stream.seekable()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._stream.seek(offset, whence)

    def tell(self) -> int:
        return self._stream.tell()

    def read(self, size: int | None = -1) -> bytes:
        return self._attempt(self._stream.read, -1 if size is None else size)

    def read1(self, size: int = -1) -> bytes:
        return self._attempt(getattr(self._stream, "read1", self._stream.read), size)

    def readline(self, size: int | None = -1) -> bytes:
        return self._attempt(self._stream.readline) if size in (None, -1) else super().readline(size)


def borrowed(stream: BinaryIO, start: int | None) -> BinaryIO:
    """A reader that leaves the caller's `stream` open. `start` is None if it cannot seek."""
    return io.BufferedReader(_Joined(b"", stream) if start is None else _View(stream, start))


def look_ahead(stream: BinaryIO) -> tuple[bytes, BinaryIO]:
    """The first bytes of `stream`, and a stream that still starts with them."""
    head = stream.read(HEAD_BYTES)
    with suppress(ValueError):  # fsspec calls a streamed reply seekable
        if stream.seekable():
            stream.seek(0)
            return head, stream
    return head, io.BufferedReader(_Joined(head, stream))


def decompressed(stream: BinaryIO) -> tuple[bytes, BinaryIO]:
    """As `look_ahead`, for the content of a stream whose bytes may show it to be compressed."""
    head, stream = look_ahead(stream)
    if compressed := _COMPRESSED.match(head):
        return look_ahead(borrowed(_OPENERS[cast(int, compressed.lastindex) - 1](stream), None))
    return head, stream


def text_start(head: bytes) -> str:
    """The first characters after any white space, or "" if `head` is not text."""
    text = head.decode(json.detect_encoding(head), "replace")
    return "" if _CONTROL.search(text) else text.lstrip()


def read_blocks(stream: BinaryIO) -> Iterator[bytes]:
    """A stream in blocks of `BLOCK_BYTES`. What came before an error is still given."""
    read = getattr(stream, "read1", stream.read)
    pieces: list[bytes] = []
    size = 0
    try:
        while piece := read(BLOCK_BYTES - size):
            pieces.append(piece)
            size += len(piece)
            if size == BLOCK_BYTES:
                block = b"".join(pieces)
                pieces.clear()
                size = 0
                yield block
    except Exception:
        if pieces:
            yield b"".join(pieces)
        raise
    if pieces:
        yield b"".join(pieces)
