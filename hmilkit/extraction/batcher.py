"""Turns chunks of records into batches, by the fastest way that handles each."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

from hmilkit.batch.batch import Batch
from hmilkit.batch.drift import NEW
from hmilkit.batch.layout import Layout
from hmilkit.chunks.chunk import Chunk
from hmilkit.extraction.from_columns import from_columns
from hmilkit.extraction.reshaping import Reshaper
from hmilkit.extraction.typed import TypedReader, UnexpectedError
from hmilkit.schema.infer import column_of
from hmilkit.tree.columns import Column
from hmilkit.tree.unshred import documents_of

_MOST_NEW_KEYS = 64


class Batcher:
    """Fills batches for one layout. Safe to share between threads.

    The fast way counts only the new keys that the slow way has met, so each slows one chunk. Without
    `counts_new_keys`, it passes over them all, and looks for no other place for them.
    """

    def __init__(self, layout: Layout, counts_new_keys: bool = True) -> None:
        self.layout = layout
        self._new_keys = frozenset[str]() if counts_new_keys else None
        self.reshaper = Reshaper(layout)

    def __call__(self, chunks: Iterable[Chunk]) -> Batch:
        """One batch of the good records of all `chunks`."""
        return Batch.concat(list(map(self._filled, chunks)) or [from_columns(self.layout, Column(0))])

    def of_column(self, root: Column) -> Batch:
        """The batch of the documents in a root column."""
        if not self.reshaper.opens:
            batch = from_columns(self.layout, root)
            if not self._needs_placing(batch):
                return batch
        return self._filled(Chunk.of_records(documents_of(root), None, True))

    def _filled(self, chunk: Chunk) -> Batch:
        reshaper = self.reshaper
        opened = Chunk.of_records(reshaper.opened(chunk.documents), None, True) if reshaper.opens else chunk
        batch = self._as_it_is(opened)
        if self._needs_placing(batch):
            return self._as_it_is(Chunk.of_records(reshaper.placed(chunk.documents), None, True))
        return batch

    def _needs_placing(self, batch: Batch) -> bool:
        return self._new_keys is not None and self.reshaper.can_place(batch.findings)

    def _as_it_is(self, chunk: Chunk) -> Batch:
        typed = self._typed
        if typed and chunk.table is None:
            with suppress(UnexpectedError):
                return typed.batch(
                    typed.check(chunk.documents) if chunk.lines is None else typed.parse(chunk.lines)
                )
        batch = from_columns(self.layout, column_of(chunk))
        if typed and self._new_keys is not None:
            met = self._new_keys.union(path for kind, path, _ in batch.findings if kind == NEW)
            if len(self._new_keys) < len(met) <= _MOST_NEW_KEYS:
                self._new_keys = met
                with suppress(UnexpectedError):
                    self._typed = TypedReader(self.layout, met)
        return batch

    @cached_property
    def _typed(self) -> TypedReader | None:
        with suppress(UnexpectedError):
            return TypedReader(self.layout, self._new_keys)
        return None

    def __reduce__(self) -> tuple[Any, ...]:
        return Batcher, (self.layout, self._new_keys is not None)
