"""How many bytes Arrow values take once they are decoded, found without decoding them."""

import numpy as np
import pyarrow as pa
from pyarrow import types

from hmilkit.tree.arrow_decoding import dictionary_rows, is_view, list_spans, union_rows, view_records

VALUE_BYTES = 8
"""What every value counts for, beside its content."""

_OFFSET_TYPES = {
    pa.string().id: np.int32,
    pa.binary().id: np.int32,
    pa.large_string().id: np.int64,
    pa.large_binary().id: np.int64,
}


def item_sizes(array: pa.Array, rows: np.ndarray) -> np.ndarray:
    """The decoded size of the item at each of `rows`."""
    return _span_sizes(array, rows, rows + 1)


def _span_sizes(array: pa.Array, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Works on spans, because nulls and runs can declare more items than memory has room to list."""
    own = (ends - starts) * float(VALUE_BYTES)
    if not own.any():
        return own
    first = starts.min()
    array = array.slice(first, ends.max() - first)
    return own + _content_sizes(array, starts - first, ends - first)


def _content_sizes(array: pa.Array, starts: np.ndarray, ends: np.ndarray) -> np.ndarray | float:
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return _content_sizes(array.storage, starts, ends)
    if offset_type := _OFFSET_TYPES.get(kind.id):
        offsets = np.frombuffer(array.buffers()[1], offset_type, array.offset + len(array) + 1)
        return offsets[array.offset + ends] - offsets[array.offset + starts]
    if types.is_fixed_size_binary(kind):
        return (ends - starts) * float(kind.byte_width)
    if types.is_struct(kind):
        return sum(_span_sizes(array.field(index), starts, ends) for index in range(kind.num_fields))
    if types.is_fixed_size_list(kind):
        return _span_sizes(array.values, *((array.offset + at) * kind.list_size for at in (starts, ends)))
    if types.is_run_end_encoded(kind):
        bounds = np.append(0, array.run_ends.to_numpy())
        totals = _running(item_sizes(array.values, np.arange(len(bounds) - 1)) * np.diff(bounds))
        return np.interp(array.offset + ends, bounds, totals) - np.interp(
            array.offset + starts, bounds, totals
        )
    if types.is_nested(kind) or types.is_dictionary(kind) or is_view(kind):
        totals = _running(_referenced_sizes(array))
        return totals[ends] - totals[starts]
    return 0.0


def _referenced_sizes(array: pa.Array) -> np.ndarray:
    """The size of what each item points to."""
    kind = array.type
    sizes = np.zeros(len(array))
    if is_view(kind):
        return np.where(array.is_valid().to_numpy(zero_copy_only=False), view_records(array)[:, 0], 0)
    if types.is_dictionary(kind):
        rows = dictionary_rows(array)
        sizes[rows >= 0] = item_sizes(array.dictionary, rows[rows >= 0])
        return sizes
    if types.is_union(kind):
        codes, rows = union_rows(array)
        for index, code in enumerate(kind.type_codes):
            sizes[codes == code] = item_sizes(array.field(index), rows[codes == code])
        return sizes
    return _span_sizes(array.values, *list_spans(array))


def _running(sizes: np.ndarray) -> np.ndarray:
    return np.append(0.0, sizes.cumsum(dtype=np.float64))
