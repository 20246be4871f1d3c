"""Arrow's many layouts as a few plain ones: no dictionaries, runs, views or extension types."""

from uuid import UUID

import numpy as np
import pyarrow as pa
from pyarrow import types

from hmilkit.tree.columns import offsets_of

_NULL = -1
_ENCODED = (
    pa.BaseExtensionType,
    pa.DictionaryType,
    pa.RunEndEncodedType,
    pa.ListViewType,
    pa.LargeListViewType,
    pa.DenseUnionType,
)


def is_view(kind: pa.DataType) -> bool:
    """Whether items of text or bytes are references, which may share their content."""
    return types.is_string_view(kind) or types.is_binary_view(kind)


def is_plain(kind: pa.DataType) -> bool:
    """Whether `decoded` has nothing to do for this type."""
    if isinstance(kind, _ENCODED) or is_view(kind):
        return False
    return all(is_plain(kind.field(index).type) for index in range(kind.num_fields))


def decoded(array: pa.Array, rows: np.ndarray | None = None) -> pa.Array:
    """The items of `array`, or those at `rows`, each written out. A row of -1 gives null."""
    kind = array.type
    if is_plain(kind):
        return array if rows is None else array.take(pa.array(rows, mask=rows == _NULL))
    if isinstance(kind, pa.BaseExtensionType):
        return _extension_values(kind.extension_name, decoded(array.storage, rows))
    if rows is None:
        rows = np.arange(len(array))
    if types.is_dictionary(kind):
        return decoded(array.dictionary, _at(dictionary_rows(array), rows))
    if types.is_run_end_encoded(kind):
        runs = array.run_ends.to_numpy().searchsorted(rows + array.offset, "right")
        return decoded(array.values, np.where(rows == _NULL, _NULL, runs))
    if types.is_union(kind):
        return _union(array, rows)
    valid = _at(array.is_valid().to_numpy(zero_copy_only=False), rows, False)
    if is_view(kind):
        return _viewed(array, rows, valid)
    if types.is_struct(kind):
        children = [decoded(array.field(index), rows) for index in range(kind.num_fields)]
        mask = None if valid.all() else pa.array(~valid)  # with any mask, a union cannot join a batch
        return pa.StructArray.from_arrays(children, kind.names, mask=mask)
    return _lists(array, rows, valid)


def dictionary_rows(array: pa.DictionaryArray) -> np.ndarray:
    """Each item's row in the dictionary, or -1."""
    return array.indices.cast(pa.int64()).fill_null(_NULL).to_numpy()


def list_spans(array: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Where each list or map starts and ends in `array.values`. A null may span items too."""
    if types.is_fixed_size_list(array.type):
        offsets = (array.offset + np.arange(len(array) + 1)) * array.type.list_size
    elif not len(array):  # its offsets may have no buffer
        offsets = np.zeros(1, np.int64)
    else:
        offsets = array.offsets.to_numpy().astype(np.int64)
    if len(offsets) == len(array):
        return offsets, offsets + array.sizes.to_numpy()
    return offsets[:-1], offsets[1:]


def union_rows(array: pa.UnionArray) -> tuple[np.ndarray, np.ndarray]:
    """Each item's type code, and its row in the field of that code."""
    own = slice(array.offset, array.offset + len(array))
    buffers = array.buffers()  # the properties of these names pass over a slice's offset
    codes = np.frombuffer(buffers[1] or b"", np.int8, own.stop)[own]
    if array.type.mode == "sparse":
        return codes, np.arange(len(array))
    return codes, np.frombuffer(buffers[2] or b"", np.int32, own.stop)[own].astype(np.int64)


def view_records(array: pa.Array) -> np.ndarray:
    """The four integers of each view, of which the first is its length."""
    stop = array.offset + len(array)
    return np.frombuffer(array.buffers()[1] or b"", np.int32, 4 * stop).reshape(-1, 4)[array.offset :]


def _at(values: np.ndarray, rows: np.ndarray, null: int = _NULL) -> np.ndarray:
    found = np.full((len(rows), *values.shape[1:]), null, values.dtype)
    present = rows != _NULL
    found[present] = values[rows[present]]
    return found


def _extension_values(name: str, storage: pa.Array) -> pa.Array:
    if name == "arrow.uuid":
        return pa.array([raw and str(UUID(bytes=raw)) for raw in storage.to_pylist()], pa.string())
    return storage.cast(pa.bool_()) if name == "arrow.bool8" else storage


def _viewed(array: pa.Array, rows: np.ndarray, valid: np.ndarray) -> pa.Array:
    """Arrow cannot take from views."""
    views = _at(view_records(array), np.where(valid, rows, _NULL), 0)
    buffers = [pa.array(valid).buffers()[1], pa.py_buffer(views.tobytes()), *array.buffers()[2:]]
    taken = pa.Array.from_buffers(array.type, len(rows), buffers)
    return taken.cast(pa.large_string() if types.is_string_view(array.type) else pa.large_binary())


def _lists(array: pa.Array, rows: np.ndarray, valid: np.ndarray) -> pa.Array:
    starts, ends = (_at(bounds, rows) for bounds in list_spans(array))
    lengths = np.where(valid, ends - starts, 0)
    offsets = offsets_of(lengths)
    items = decoded(array.values, (starts - offsets[:-1]).repeat(lengths) + np.arange(offsets[-1]))
    if types.is_map(array.type):
        entries = items.field(0), items.field(1)  # `flatten` aborts the process if one is a union
        return pa.MapArray.from_arrays(pa.array(offsets, pa.int32()), *entries, mask=pa.array(~valid))
    return pa.LargeListArray.from_arrays(offsets, items, mask=pa.array(~valid))


def _union(array: pa.UnionArray, rows: np.ndarray) -> pa.Array:
    codes, places = (_at(part, rows) for part in union_rows(array))
    kinds = np.zeros(len(rows), np.int8)
    fields = []
    for index, code in enumerate(array.type.type_codes):
        kinds[codes == code] = index
        fields.append(decoded(array.field(index), np.where(codes == code, places, _NULL)))
    return pa.UnionArray.from_sparse(pa.array(kinds), fields)
