"""Parquet and Arrow IPC files. Each row is a document."""

import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from hmilkit.formats.contract import Format, ReadOptions
from hmilkit.formats.streams import BLOCK_BYTES, look_ahead

_PANDAS_ROW_NUMBER = re.compile(r"__index_level_\d+__")


class ParquetFormat(Format):
    """Read a batch of rows at a time."""

    name = "parquet"
    suffixes = (".parquet", ".parq", ".pq")

    @classmethod
    def recognises(cls, head: bytes, options: ReadOptions) -> bool:
        return head.startswith(b"PAR1")

    def read(self, stream: BinaryIO, options: ReadOptions) -> Iterator[Any]:
        import pyarrow.parquet as pq

        with _seekable(stream) as source:
            file = pq.ParquetFile(
                source, buffer_size=BLOCK_BYTES, pre_buffer=False, page_checksum_verification=True
            )
            groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
            row_bytes = max((group.total_byte_size // max(group.num_rows, 1) for group in groups), default=0)
            rows = max(1, min(16_384, BLOCK_BYTES // max(row_bytes, 1)))
            yield from _checked(file.iter_batches(rows, use_threads=False))


class ArrowFormat(Format):
    """The IPC file format, also called Feather, and the IPC stream format."""

    name = "arrow"
    suffixes = (".arrow", ".arrows", ".feather", ".ipc")

    @classmethod
    def recognises(cls, head: bytes, options: ReadOptions) -> bool:
        return head.startswith((b"ARROW1", b"\xff\xff\xff\xff"))

    def read(self, stream: BinaryIO, options: ReadOptions) -> Iterator[Any]:
        import pyarrow as pa

        head, stream = look_ahead(stream)
        settings = pa.ipc.IpcReadOptions(use_threads=False)
        if not head.startswith(b"ARROW1"):
            yield from _checked(pa.ipc.open_stream(stream, options=settings))
            return
        with _seekable(stream) as source:
            file = pa.ipc.open_file(source, options=settings)
            yield from _checked(map(file.get_batch, range(file.num_record_batches)))


@contextmanager
def _seekable(stream: BinaryIO) -> Iterator[BinaryIO]:
    """Both file formats have their index at the end."""
    if stream.seekable():
        yield stream
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        yield copy


def _checked(batches: Iterable[Any]) -> Iterator[Any]:
    for batch in batches:
        batch.validate(full=True)  # Arrow trusts offsets, so a damaged one would crash the process later
        _check_names(batch.schema)
        yield batch.drop_columns(list(filter(_PANDAS_ROW_NUMBER.fullmatch, batch.schema.names)))


def _check_names(fields: Iterable[Any]) -> None:
    """Validation passes over names. Reading one raises if it is not UTF-8."""
    for field in fields:
        str(field.name)
        _check_names(map(field.type.field, range(field.type.num_fields)))
