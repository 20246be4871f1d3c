"""The JSON text of a table's rows. It stays out of the database, whose memory then holds keys alone."""

import io
from collections.abc import Iterator
from typing import IO

import numpy as np

_MEMORY_BYTES = 8 << 20


class Bodies:
    """Rows in a temporary file, each known by where it starts."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._size = 0

    def add(self, lines: bytes) -> tuple[np.ndarray, np.ndarray]:
        """Keep whole lines, and return the start and the length of each."""
        ends = np.flatnonzero(np.frombuffer(lines, np.uint8) == ord("\n"))
        lengths = np.diff(ends, prepend=-1) - 1
        starts = self._size + ends - lengths
        self._size += self._file.write(lines)
        return starts, lengths

    def at(self, spans: Iterator[tuple[int, int]]) -> Iterator[bytes]:
        """The rows with these starts and lengths, once all are added."""
        self._file.flush()
        self._file.seek(0)
        if self._size <= _MEMORY_BYTES:
            text = self._file.read()
            yield from (text[start : start + length] for start, length in spans)
            return
        with io.FileIO(self._file.fileno(), closefd=False) as unbuffered:
            for start, length in spans:
                unbuffered.seek(start)
                yield unbuffered.read(length)
