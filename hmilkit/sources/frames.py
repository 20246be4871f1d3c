"""Arrow tables, data frames, series and arrays as sources. None of their libraries is imported for it."""

import re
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
        return _from_polars(source.collect() if hasattr(source, "collect") else source)
    if "pyarrow" not in libraries and not hasattr(source, "__arrow_c_stream__"):
        return None
    return _from_arrow(source)


def _from_arrow(source: Any) -> Iterable[Any] | None:
    import pyarrow as pa

    from hmilkit.formats.arrow.batches import TableRows, bounded, with_pandas_index
    from hmilkit.tree.arrow_values import array_values

    if isinstance(source, pa.RecordBatch | pa.Table):
        return TableRows(source if isinstance(source, pa.Table) else pa.Table.from_batches([source]))
    if isinstance(source, pa.Array | pa.ChunkedArray):
        return [value for array in getattr(source, "chunks", [source]) for value in array_values(array)]
    if not hasattr(source, "__arrow_c_stream__"):
        return None
    reader = pa.RecordBatchReader.from_stream(source)
    return with_pandas_index(bounded(reader), reader.schema, None)


def _from_polars(source: Any) -> Iterable[Any] | None:
    is_frame = hasattr(source, "columns")
    kinds = source.dtypes if is_frame else [source.dtype]
    if any(re.search(r"\b(Object|U?Int128)\b", str(kind)) for kind in kinds):  # Arrow has no such types
        return source.to_dicts() if is_frame else source.to_list()
    return _from_arrow(source.to_arrow())


def _from_pandas(frame: Any) -> Iterable[Any] | None:
    import pyarrow as pa

    from hmilkit.formats.arrow.values import table_documents

    if not frame.columns.is_unique:
        raise ReadError(
            f"the frame has several columns named {frame.columns[frame.columns.duplicated()][0]!r}"
        )
    frame = _with_named_index(frame.rename(columns=str))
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


def _with_named_index(frame: Any) -> Any:
    """Each named level of the index becomes a column, as it does in Parquet, unless one has its name."""
    for level, name in enumerate(frame.index.names):
        if name is not None and str(name) not in frame.columns:
            frame = frame.copy(deep=False)
            frame[str(name)] = frame.index.get_level_values(level)
    return frame


def _is_loose(column: Any) -> bool:
    """Whether it holds Python objects that Arrow would force into one type, such as True into 1.0."""
    from pandas.api.types import infer_dtype

    return column.dtype == object and infer_dtype(column).startswith(("mixed", "integer"))
