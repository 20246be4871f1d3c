"""Arrow tables, data frames, series and arrays as sources. None of their libraries is imported for it."""

from collections.abc import Iterable
from typing import Any

from hmilkit.errors import ReadError


def frame_items(source: Any) -> Iterable[Any] | None:
    """The record batches or documents of `source`, or None if it is no table, series or array."""
    libraries = {base.__module__.partition(".")[0] for base in type(source).__mro__}
    if "pandas" in libraries and hasattr(source, "columns"):
        return _from_pandas(source)
    if libraries & {"pandas", "numpy"}:
        if source.ndim != 1 and source.shape[1:] != (1,):
            raise ReadError(f"an array of documents has one column, but this has the shape {source.shape}")
        return (source if source.ndim == 1 else source[:, 0]).tolist()
    if "polars" in libraries:
        return frame_items((source.collect() if hasattr(source, "collect") else source).to_arrow())
    if "pyarrow" not in libraries and not hasattr(source, "__arrow_c_stream__"):
        return None
    return _from_arrow(source)


def _from_arrow(source: Any) -> Iterable[Any] | None:
    import pyarrow as pa

    from hmilkit.formats.arrow_values import array_values

    if isinstance(source, pa.RecordBatch):
        return [source]
    if isinstance(source, pa.Table):
        batches = source.to_batches()
        return source.combine_chunks().to_batches() if len(batches) * 64 > source.num_rows else batches
    if isinstance(source, pa.Array | pa.ChunkedArray):
        return [value for array in getattr(source, "chunks", [source]) for value in array_values(array)]
    return iter(pa.RecordBatchReader.from_stream(source)) if hasattr(source, "__arrow_c_stream__") else None


def _from_pandas(frame: Any) -> Iterable[Any] | None:
    import pyarrow as pa

    if not frame.columns.is_unique:
        raise ReadError(
            f"the frame has several columns named {frame.columns[frame.columns.duplicated()][0]!r}"
        )
    frame = frame.rename(columns=str)
    try:
        return _from_arrow(pa.Table.from_pandas(frame, preserve_index=False))
    except (pa.ArrowException, OverflowError):  # a column mixes kinds, which documents may and Arrow may not
        return frame.astype(object).where(frame.notna(), None).to_dict("records")
