"""Record batches from any source, decoded a bounded piece at a time."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from hmilkit import limits
from hmilkit.formats.arrow.sizes import item_sizes
from hmilkit.formats.contract import REST_UNREAD, BadRecord
from hmilkit.formats.streams import BLOCK_BYTES, Watched
from hmilkit.tree.arrow_decoding import decoded, is_plain

PIECE_BYTES = 4 * BLOCK_BYTES
_MEASURED_ROWS = 65_536
_FEW_ROWS = 512
_PANDAS_ROW_NUMBER = re.compile(r"__index_level_\d+__")


def bounded(items: Iterable[Any]) -> Iterator[Any]:
    """Sound batches and bad rows, with the batches in plain layouts and neither tiny nor large."""
    literal_schema = None

    def pieces(batch: pa.RecordBatch, rows_before: int) -> Iterable[Any]:
        nonlocal literal_schema
        if batch.schema != literal_schema and all(map(_is_literal, batch.schema.types)):
            literal_schema = batch.schema
        if batch.schema == literal_schema and batch.get_total_buffer_size() <= limits.MAX_RECORD_BYTES:
            return [batch]
        return _decoded_pieces(batch, rows_before)

    return _joined(each_batch(pieces, items))


def _is_literal(kind: pa.DataType) -> bool:
    """Whether each value takes room of its own, so that the stored size tells the decoded one."""
    if pa.types.is_nested(kind):
        inner = [kind.field(index).type for index in range(kind.num_fields)]
        return (
            bool(inner)
            and getattr(kind, "list_size", 1) > 0
            and is_plain(kind)
            and all(map(_is_literal, inner))
        )
    return is_plain(kind) and not pa.types.is_null(kind) and kind != pa.binary(0)


def _decoded_pieces(batch: pa.RecordBatch, rows_before: int) -> Iterator[pa.RecordBatch | BadRecord]:
    """The rows of `batch` in plain layouts, about `PIECE_BYTES` at a time."""
    rows = batch.to_struct_array()
    for origin in range(0, len(rows), _MEASURED_ROWS):
        sizes = item_sizes(rows, np.arange(origin, min(origin + _MEASURED_ROWS, len(rows))))
        large = sizes > PIECE_BYTES
        piece_numbers = sizes.cumsum() // PIECE_BYTES
        cuts = np.flatnonzero((np.diff(piece_numbers) > 0) | large[:-1]) + 1
        for start, end in pairwise([0, *cuts.tolist(), len(sizes)]):
            if sizes[start] > limits.MAX_RECORD_BYTES:
                yield too_large(rows_before + origin + start + 1)
            else:
                yield pa.RecordBatch.from_struct_array(decoded(rows.slice(origin + start, end - start)))


def too_large(number: int) -> BadRecord:
    """A row past the size limit. Later rows can still be read."""
    bad = BadRecord.too_large(f"record {number}")
    return BadRecord(bad.where, bad.cause.removesuffix(REST_UNREAD), past_limit=True)


def named_range(schema: pa.Schema) -> tuple[str, range] | None:
    """A named pandas index of evenly spaced integers, which is stored as a note and not as a column."""
    try:
        [index] = schema.pandas_metadata["index_columns"]
        numbers = range(index["start"], index["stop"], index["step"])
    except (KeyError, TypeError, ValueError):
        return None
    name = index.get("name")
    return None if name is None or str(name) in schema.names else (str(name), numbers)


def with_pandas_index(items: Iterable[Any], schema: pa.Schema, total_rows: int | None) -> Iterator[Any]:
    """Batches and bad rows, with a named pandas index as a column and without an unnamed one."""
    unnamed = list(filter(_PANDAS_ROW_NUMBER.fullmatch, schema.names))
    name, numbers = named_range(schema) or ("", range(0))

    def indexed(batch: pa.RecordBatch, row: int) -> Iterator[pa.RecordBatch]:
        if len(numbers) == total_rows:  # otherwise the note is left over from before a selection
            own = numbers[row : row + batch.num_rows]
            batch = batch.append_column(name, pa.array(np.arange(own.start, own.stop, own.step)))
        yield batch.drop_columns(unnamed) if unnamed else batch

    return each_batch(indexed, items)


def each_batch(split: Callable[[pa.RecordBatch, int], Iterable[Any]], items: Iterable[Any]) -> Iterator[Any]:
    """Bad rows as they are, and what `split` makes of each batch and the count of rows before it."""
    row = 0
    for item in items:
        yield from [item] if type(item) is BadRecord else split(item, row)
        row += row_count(item)


def _joined(items: Iterable[Any]) -> Iterator[Any]:
    """Runs of small batches put together, since each chunk has a fixed cost."""
    held: list[pa.RecordBatch] = []
    size = 0
    try:
        for item in items:
            is_short = type(item) is not BadRecord and item.num_rows < _FEW_ROWS
            own = item.nbytes + item.num_rows if is_short else BLOCK_BYTES
            if held and (size + own >= BLOCK_BYTES or item.schema != held[0].schema):
                run, held = held, []
                size = 0
                yield _as_one(run)
            if own >= BLOCK_BYTES:
                yield item
            else:
                held.append(item)
                size += own
    except Exception:  # the rows before the failure still count
        if held:
            yield _as_one(held)
        raise
    if held:
        yield _as_one(held)


def _as_one(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    return pa.concat_batches(batches) if len(batches) > 1 else batches[0]


def row_count(item: pa.RecordBatch | BadRecord) -> int:
    """How many rows a batch or a bad row stands for."""
    return 1 if isinstance(item, BadRecord) else item.num_rows


def raise_unless_damage(error: Exception, source: Watched) -> None:
    """Arrow raises `OSError` both for damaged bytes and for bytes that failed to arrive."""
    if source.failure or isinstance(error, MemoryError):
        raise source.failure or error


def lost_rows(first: int, stop: int, error: Exception) -> Iterator[BadRecord]:
    """A bad record in the place of each row that damage hides."""
    cause = f"cannot be read ({' '.join(str(error).split())[:300]})"
    return (BadRecord(f"record {row + 1}", cause) for row in range(first, stop))


def check_names(fields: Iterable[pa.Field]) -> None:
    """Validation passes over names. Reading one raises if it is not UTF-8."""
    for field in fields:
        str(field.name)
        check_names(map(field.type.field, range(field.type.num_fields)))


@dataclass(frozen=True)
class TableRows:
    """The rows of a table in memory. They are decoded anew in each pass, so only a piece is held."""

    table: pa.Table

    def __iter__(self) -> Iterator[pa.RecordBatch | BadRecord]:
        pieces = bounded(self.table.to_batches())
        return with_pandas_index(pieces, self.table.schema, self.table.num_rows)
