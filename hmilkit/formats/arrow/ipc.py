"""Reads the Arrow IPC file and stream formats."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from hmilkit.formats.arrow.batches import (
    bounded,
    check_names,
    lost_rows,
    named_range,
    raise_unless_damage,
    with_pandas_index,
)
from hmilkit.formats.streams import Watched

_SETTINGS = pa.ipc.IpcReadOptions(use_threads=False)


def read_stream(source: Any) -> Iterator[Any]:
    """Batches, and a bad record for each row of a damaged one."""
    reader = pa.ipc.open_stream(source, options=_SETTINGS)
    check_names(reader.schema)
    return with_pandas_index(bounded(_checked(reader)), reader.schema, None)


def read_file(source: Watched, skipping: bool) -> Iterator[Any]:
    """As `read_stream`. A batch that cannot even be counted is an error, after the others if `skipping`."""
    file = pa.ipc.open_file(source, options=_SETTINGS)
    check_names(file.schema)

    def batches(failures: list[Exception]) -> Iterator[pa.RecordBatch]:
        for index in range(file.num_record_batches):
            try:
                batch = file.get_batch(index)
                batch.validate()
            except (OSError, pa.ArrowException) as error:
                raise_unless_damage(error, source)
                failures.append(ValueError(f"batch {index + 1} is damaged: {error}"))
                if not skipping:
                    return
            else:
                yield batch

    total_rows = sum(batch.num_rows for batch in batches([])) if named_range(file.schema) else None
    failures: list[Exception] = []
    yield from with_pandas_index(bounded(_checked(batches(failures))), file.schema, total_rows)
    if failures:
        raise failures[0]


def _checked(batches: Iterable[pa.RecordBatch]) -> Iterator[Any]:
    row = 0
    for batch in batches:
        batch.validate()  # so the count of rows is sound
        try:
            batch.validate(full=True)  # Arrow trusts offsets, so a damaged one would crash the process later
        except pa.ArrowException as error:
            yield from lost_rows(row, row + batch.num_rows, error)
        else:
            yield batch
        row += batch.num_rows
