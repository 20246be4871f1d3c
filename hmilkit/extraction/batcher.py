"""Turns chunks of records into batches, by the fastest way that handles them."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import Any

from hmilkit.extraction.batch import Batch
from hmilkit.extraction.from_columns import from_columns
from hmilkit.extraction.layout import Layout
from hmilkit.extraction.typed import TypedReader, UnexpectedError
from hmilkit.formats.chunk import Chunk
from hmilkit.schema.infer import column_of


class Batcher:
    """Fills batches for one layout. Safe to share between threads."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    def __call__(self, chunks: Iterable[Chunk]) -> Batch:
        """One batch of the good records of all `chunks`."""
        chunks, tried = iter(chunks), []
        if typed := self._typed:
            rows: list[Any] = []
            with suppress(UnexpectedError):
                for chunk in chunks:
                    tried.append(chunk)
                    if chunk.table is not None:
                        raise UnexpectedError
                    rows += typed.check(chunk.documents) if chunk.lines is None else typed.parse(chunk.lines)
                return typed.batch(rows)
        return from_columns(self.layout, map(column_of, chain(tried, chunks)))

    @cached_property
    def _typed(self) -> TypedReader | None:
        with suppress(UnexpectedError):
            return TypedReader(self.layout)
        return None

    def __reduce__(self) -> tuple[Any, ...]:
        return Batcher, (self.layout,)
