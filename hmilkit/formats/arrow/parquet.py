"""Reads Parquet a row group at a time, in batches that are bounded by their decoded size."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hmilkit import limits
from hmilkit.formats.arrow.batches import (
    PIECE_BYTES,
    bounded,
    check_names,
    each_batch,
    lost_rows,
    raise_unless_damage,
    row_count,
    too_large,
    with_pandas_index,
)
from hmilkit.formats.arrow.sizes import VALUE_BYTES
from hmilkit.formats.streams import BLOCK_BYTES, Watched

_MOST_ROWS = 16_384
_WORST_BATCH_BYTES = 32 * BLOCK_BYTES
"""What a batch may take if each of its values is the longest in its column's dictionary."""
_PROBED_ROWS = 64
_GROWTH = 8
_KEPT_ENCODED_FROM = 64
"""Lists that could grow this many times are decoded only after their rows have been measured."""


class _Reading(NamedTuple):
    """How one row group is read."""

    most_rows: int
    kept_encoded: list[int]
    """The columns to read as dictionaries."""
    measured: bool
    """Whether `most_rows` is known to be safe. If not, batches start small and grow."""


def read_parquet(source: Watched) -> Iterator[Any]:
    """Batches, and a bad record for each row that cannot be read."""
    file = _open(source)
    check_names(file.schema_arrow)
    metadata = file.metadata
    counts = [metadata.row_group(index).num_rows for index in range(metadata.num_row_groups)]
    if sum(counts) != metadata.num_rows or min(counts, default=0) < 0:
        raise ValueError("the row counts in the footer disagree")
    pieces = bounded(_row_groups(source, file, counts))
    return with_pandas_index(each_batch(_valid_rows, pieces), file.schema_arrow, metadata.num_rows)


def _open(source: Watched, **options: Any) -> pq.ParquetFile:
    return pq.ParquetFile(
        source,
        buffer_size=BLOCK_BYTES,
        pre_buffer=False,
        page_checksum_verification=True,
        coerce_int96_timestamp_unit="us",  # nanoseconds wrap around outside the years 1677 to 2262
        **options,
    )


def _row_groups(source: Watched, file: pq.ParquetFile, counts: list[int]) -> Iterator[Any]:
    row = 0
    for index, count in enumerate(counts):
        stop = row + count
        try:
            for item in _batches(source, file, index, row) if count else ():
                row += row_count(item)
                yield item
            if row != stop:
                raise ValueError("the row group has fewer rows than the footer says")
        except (OSError, ValueError, pa.ArrowException) as error:
            raise_unless_damage(error, source)
            yield from lost_rows(row, stop, error)
        row = stop


def _batches(source: Watched, file: pq.ParquetFile, index: int, rows_before: int) -> Iterator[Any]:
    group = file.metadata.row_group(index)
    values = sum(group.column(column).num_values for column in range(group.num_columns))
    if values * VALUE_BYTES > limits.MAX_RECORD_BYTES * group.num_rows:
        yield from (too_large(rows_before + row + 1) for row in range(group.num_rows))
        return
    reading = _plan(source, file, index, max(group.total_byte_size, values * VALUE_BYTES // 4))
    if reading.kept_encoded:
        file = _open(source, metadata=file.metadata, read_dictionary=reading.kept_encoded)
    for batch in file.iter_batches(reading.most_rows if reading.measured else 1, [index], use_threads=False):
        yield batch
        if not reading.measured:
            growth = min(_GROWTH, PIECE_BYTES / max(batch.nbytes, 1))
            file.reader.set_batch_size(max(1, min(reading.most_rows, int(batch.num_rows * growth))))


def _plan(source: Watched, file: pq.ParquetFile, index: int, usual_bytes: int) -> _Reading:
    """The footer gives only encoded sizes, in which a string that is repeated counts once."""
    group = file.metadata.row_group(index)
    worst_bytes = 0
    kept_encoded = []
    measured = True
    probe = cache(
        lambda: _open(
            source,
            metadata=file.metadata,
            read_dictionary=range(group.num_columns),
            arrow_extensions_enabled=False,
        )
    )
    for column in range(group.num_columns):
        chunk = group.column(column)
        declared = file.schema.column(column)
        if chunk.physical_type == "FIXED_LEN_BYTE_ARRAY":
            worst_bytes += chunk.num_values * declared.length
        elif chunk.physical_type != "BYTE_ARRAY":
            continue
        elif (bound := chunk.num_values * chunk.total_uncompressed_size) <= PIECE_BYTES:
            worst_bytes += bound
        elif "DELTA_BYTE_ARRAY" in chunk.encodings:
            measured = False
        elif any("DICTIONARY" in encoding for encoding in chunk.encodings):
            longest = _longest_entry(probe(), index, column)
            measured &= longest is not None
            bound = chunk.num_values * (longest or 0)
            grows = bound > max(_WORST_BATCH_BYTES, _KEPT_ENCODED_FROM * chunk.total_uncompressed_size)
            if grows and declared.max_repetition_level:  # one row may hold all the values
                kept_encoded.append(column)
            else:
                worst_bytes += bound
    batches = max(usual_bytes / BLOCK_BYTES, worst_bytes / _WORST_BATCH_BYTES, 1)
    return _Reading(max(1, min(_MOST_ROWS, int(group.num_rows / batches))), kept_encoded, measured)


def _longest_entry(probe: pq.ParquetFile, index: int, column: int) -> int | None:
    """The longest string in a column's dictionary, which comes with its first value, if Arrow gives it."""
    for batch in probe.reader.iter_batches(_PROBED_ROWS, [index], [column], use_threads=False):
        array = batch.column(0)
        while pa.types.is_nested(array.type):
            array = array.field(0) if pa.types.is_struct(array.type) else array.values
        if not pa.types.is_dictionary(array.type):
            return None
        if len(array.dictionary):
            return pc.max(pc.binary_length(array.dictionary)).as_py()
    return 0


def _valid_rows(batch: pa.RecordBatch, rows_before: int) -> Iterator[Any]:
    """`batch`, or its parts around the rows that hold such values as text that is not UTF-8."""
    try:
        batch.validate(full=True)
    except pa.ArrowInvalid as error:
        if batch.num_rows == 1:
            yield from lost_rows(rows_before, rows_before + 1, error)
            return
        half = batch.num_rows // 2
        for rows in (range(half), range(half, batch.num_rows)):  # a slice would keep all items of its lists
            yield from _valid_rows(batch.take(pa.array(rows)), rows_before + rows.start)
    else:
        yield batch
