"""Turns chunks of records into batches, by the fastest way that handles them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import Any

import msgspec

from hmilkit.chunks.chunk import Chunk
from hmilkit.chunks.chunker import CHUNK_DOCUMENTS
from hmilkit.extraction.batch import Batch
from hmilkit.extraction.from_columns import from_columns
from hmilkit.extraction.layout import Layout
from hmilkit.extraction.typed import TypedReader, UnexpectedError
from hmilkit.schema.infer import column_of
from hmilkit.tree.columns import Column
from hmilkit.tree.shred import shred


class Batcher:
    """Fills batches for one layout. Safe to share between threads."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    def __call__(self, chunks: Iterable[Chunk]) -> Batch:
        """One batch of the good records of all `chunks`."""
        chunks = iter(chunks)
        if (typed := self._typed) is None:
            return from_columns(self.layout, map(column_of, chunks))
        rows: list[Any] = []
        for chunk in chunks:
            if (own := _typed_rows(typed, chunk)) is None:
                chunks = chain([chunk], chunks)
                break
            rows += own
        else:
            with suppress(UnexpectedError):
                return typed.batch(rows)
        return from_columns(self.layout, chain(_columns_of(rows), map(column_of, chunks)))

    @cached_property
    def _typed(self) -> TypedReader | None:
        with suppress(UnexpectedError):
            return TypedReader(self.layout)
        return None

    def __reduce__(self) -> tuple[Any, ...]:
        return Batcher, (self.layout,)


def _typed_rows(typed: TypedReader, chunk: Chunk) -> list[Any] | None:
    if chunk.table is not None:
        return None
    try:
        return typed.check(chunk.documents) if chunk.lines is None else typed.parse(chunk.lines)
    except UnexpectedError:
        return None


def _columns_of(rows: list[Any]) -> Iterator[Column]:
    """Typed rows as columns, so that no chunk is kept in case a later one is unexpected."""
    for start in range(0, len(rows), CHUNK_DOCUMENTS):
        yield shred(msgspec.to_builtins(rows[start : start + CHUNK_DOCUMENTS], enc_hook=lambda unread: None))
