"""Parquet and Arrow IPC files. Each row is a document."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from hmilkit.formats.contract import Format, ReadOptions
from hmilkit.formats.streams import Watched, look_ahead


class ParquetFormat(Format):
    """Read a batch of rows at a time."""

    name = "parquet"
    suffixes = (".parquet", ".parq", ".pq")

    @classmethod
    def recognises(cls, head: bytes, options: ReadOptions) -> bool:
        return head.startswith(b"PAR1")

    def read(self, stream: BinaryIO, options: ReadOptions) -> Iterator[Any]:
        from hmilkit.formats.arrow.parquet import read_parquet

        with _seekable(stream) as source:
            yield from read_parquet(Watched(source))


class ArrowFormat(Format):
    """The IPC file format, also called Feather, and the IPC stream format."""

    name = "arrow"
    suffixes = (".arrow", ".arrows", ".feather", ".ipc")

    @classmethod
    def recognises(cls, head: bytes, options: ReadOptions) -> bool:
        return head.startswith((b"ARROW1", b"\xff\xff\xff\xff"))

    def read(self, stream: BinaryIO, options: ReadOptions) -> Iterator[Any]:
        from hmilkit.formats.arrow import ipc

        head, stream = look_ahead(stream)
        if not head.startswith(b"ARROW1"):
            yield from ipc.read_stream(stream)
            return
        with _seekable(stream) as source:
            yield from ipc.read_file(Watched(source), options.on_error == "skip")


@contextmanager
def _seekable(stream: BinaryIO) -> Iterator[BinaryIO]:
    """Both file formats have their index at the end."""
    if stream.seekable():
        yield stream
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        yield copy
