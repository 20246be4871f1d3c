"""Lets a source that can be read only once be read again."""

import io
import pickle
import tempfile
import weakref
from collections.abc import Iterator
from typing import IO

from hmilkit.chunks.chunk import Chunk
from hmilkit.errors import ReadError


class Spool:
    """Copies chunks to an unnamed temporary file as they first pass. Passes may overlap or stop early."""

    def __init__(self, chunks: Iterator[Chunk], label: str) -> None:
        self._chunks, self._label = chunks, label
        self._file: IO[bytes] | None = None
        self._offsets: list[int] = []
        self._failure: BaseException | None = None

    def chunks(self, once: bool) -> Iterator[Chunk]:
        """One pass. With `once`, nothing more is copied, and a later pass is an error."""
        position = 0
        while True:
            if self._failure:
                raise self._failure
            if self._file and position < len(self._offsets):
                self._file.seek(self._offsets[position])
                yield pickle.load(self._file)
            elif (chunk := self._next(keep=not once)) is None:
                return
            elif once:
                self._failure = ReadError(f"{self._label} can be read only once, and has been read")
                yield chunk
                del chunk
                yield from self._chunks
                return
            else:
                yield chunk
            position += 1

    def _next(self, keep: bool) -> Chunk | None:
        try:
            chunk = next(self._chunks, None)
            if chunk and keep:
                self._keep(chunk)
        except BaseException as error:  # the source is spent: a later pass must not look complete
            self._failure = error
            raise
        return chunk

    def _keep(self, chunk: Chunk) -> None:
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._offsets.append(self._file.seek(0, io.SEEK_END))
            pickle.dump(chunk, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        except (OSError, pickle.PicklingError, TypeError, AttributeError, RecursionError) as error:
            raise ReadError(f"cannot keep a copy of {self._label} for a second pass: {error}") from None
