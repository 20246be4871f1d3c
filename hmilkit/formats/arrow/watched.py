"""Tells a failure of a stream from damage in its content. Arrow raises `OSError` for both."""

from typing import Any, BinaryIO


class WatchedStream:
    """A binary stream that remembers its own failure."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._failure: Exception | None = None

    def read(self, size: int = -1) -> bytes:
        return self._watch(self._stream.read, size)

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._watch(self._stream.seek, offset, whence)

    def raise_unless_damage(self, error: Exception) -> None:
        """Return only if `error` came from the bytes that were read."""
        if self._failure:
            raise self._failure
        if isinstance(error, MemoryError):
            raise error

    def _watch(self, call: Any, *arguments: int) -> Any:
        try:
            return call(*arguments)
        except Exception as error:
            self._failure = error
            raise

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
