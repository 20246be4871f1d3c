"""Arrow tables, data frames, series and arrays as sources. None of their libraries is imported for it."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

from hmilkit.display import printable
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

    from hmilkit.formats.arrow.values import array_values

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

    from hmilkit.formats.arrow.values import table_documents

    if not frame.columns.is_unique:
        raise ReadError(
            f"the frame has several columns named {frame.columns[frame.columns.duplicated()][0]!r}"
        )
    frame = frame.rename(columns=str)
    loose = [name for name, column in frame.items() if _is_loose(column)]
    try:
        table = pa.Table.from_pandas(frame.drop(columns=loose), preserve_index=False)
    except (pa.ArrowException, OverflowError) as error:
        raise ReadError(printable(f"cannot read the frame: {'; '.join(map(str, error.args))}")) from None
    if not loose:
        return _from_arrow(table)
    rows = frame[loose].where(frame[loose].notna(), None).to_dict("records")
    typed = chain.from_iterable(map(table_documents, table.to_batches()))
    return [next(typed) | row for row in rows] if table.num_columns else rows


def _is_loose(column: Any) -> bool:
    """Whether it holds Python objects that Arrow would force into one type, such as True into 1.0."""
    from pandas.api.types import infer_dtype

    return column.dtype == object and infer_dtype(column).startswith(("mixed", "integer"))
