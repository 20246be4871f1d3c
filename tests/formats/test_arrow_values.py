"""A table gives the same values whether it is read by column or as documents, whatever its layout."""

import io
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import accumulate
from uuid import UUID

import msgpack
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hmilkit as hk
from tests.formats.writers import ipc_bytes, parquet_bytes

ID = UUID(int=2**100 + 7)
DAY = datetime(2031, 4, 5, tzinfo=UTC)

SCALARS = [
    (pa.bool_(), [(True, True), (False, False)]),
    (pa.bool8(), [(1, True), (0, False), (7, True)]),
    (pa.int8(), [(-3, -3), (4, 4)]),
    (pa.uint64(), [(2**63 + 1, 2**63 + 1), (4, 4)]),
    (pa.float32(), [(0.1, 0.1), (2.0, 2.0)]),
    (pa.decimal128(5, 2), [(Decimal("1.10"), 1.1), (Decimal(3), 3.0)]),
    (pa.string(), [("", ""), ("řeka", "řeka")]),
    (pa.string_view(), [("oak", "oak"), ("longer than twelve bytes", "longer than twelve bytes")]),
    (pa.binary_view(), [(b"\xff" * 20, b"\xff" * 20), (b"a", b"a")]),
    (pa.binary(2), [(b"ab", b"ab"), (b"\0\1", b"\0\1")]),
    (pa.json_(), [("{}", "{}")]),
    (pa.uuid(), [(ID.bytes, str(ID)), (bytes(16), str(UUID(int=0)))]),
    (pa.time32("ms"), [(time(7, 30), "07:30:00"), (time(0, 0, 1, 5000), "00:00:01.005000")]),
    (pa.time64("ns"), [(time(7, 30), "07:30:00"), (1_000_001_999, "00:00:01.000001")]),
    (pa.duration("ns"), [(timedelta(seconds=1.5), 1.5), (1, 1e-9)]),
    (pa.duration("s"), [(2**60, 2.0**60)]),
    (pa.month_day_nano_interval(), [((1, 2, 3), [1, 2, 3]), ((0, 0, 0), [0, 0, 0])]),
    (pa.timestamp("s"), [(DAY, DAY), (2**50, 2.0**50)]),
    (pa.timestamp("ns", "Asia/Tokyo"), [(DAY, DAY), (-1, datetime(1969, 12, 31, 23, 59, 59, 999999, UTC))]),
    (pa.date32(), [(date(2031, 4, 5), DAY), (2**30, 2.0**30 * 86_400)]),
    (pa.null(), [(None, None)]),
]
KEYS = [
    (pa.string(), [("a", "a"), ("", "")]),
    (pa.string_view(), [("a", "a"), ("b", "b")]),
    (pa.int16(), [(1, "1"), (-2, "-2")]),
    (pa.float64(), [(1.0, "1.0"), (2.5, "2.5")]),
    (pa.bool_(), [(True, "true"), (False, "false")]),
    (pa.binary(), [(b"raw", "raw"), (b"\xff", "\\xff")]),
    (pa.uuid(), [(ID.bytes, str(ID))]),
    (pa.date32(), [(date(2031, 4, 5), "2031-04-05")]),
    (pa.timestamp("ms"), [(DAY, "2031-04-05T00:00:00+00:00")]),
]


def filled(draw, choices, count, nullable):
    kind, pairs = draw(st.sampled_from(choices))
    chosen = some(draw, st.sampled_from([*pairs, (None, None)] if nullable else pairs), count)
    array = pa.array([stored for stored, _ in chosen], getattr(kind, "storage_type", kind))
    array = kind.wrap_array(array) if hasattr(kind, "storage_type") else array
    return array, [plain for _, plain in chosen]


def some(draw, strategy, count):
    return draw(st.lists(strategy, min_size=count, max_size=count))


def array_of(draw, count, depth):
    """An array of `count` items that is a slice of a longer one, and the plain values of its items."""
    skipped = draw(st.integers(0, 2))
    array, values = whole_array(draw, count + skipped, depth)
    return array.slice(skipped), values[skipped:]


def whole_array(draw, count, depth):
    layouts = ["struct", "list", "view", "fixed", "map", "dictionary", "runs", "dense", "sparse", "scalar"]
    layout = draw(st.sampled_from(layouts)) if depth else "scalar"
    if layout == "scalar":
        return filled(draw, SCALARS, count, nullable=True)
    nulls = some(draw, st.sampled_from([False, False, True]), count)
    mask = pa.array(nulls, pa.bool_())
    lengths = [2] * count if layout == "fixed" else some(draw, st.integers(0, 3), count)
    offsets = list(accumulate(lengths, initial=0))
    if layout == "runs":
        ends = sorted({*some(draw, st.integers(1, count or 1), 2), count or 1})
        inner, items = filled(draw, SCALARS, len(ends), nullable=True)
        values = [items[sum(end <= row for end in ends)] for row in range(count)]
        return pa.RunEndEncodedArray.from_arrays(ends, inner).slice(0, count), values
    inner, items = array_of(draw, max(offsets[-1], count, 6), depth - 1)
    spans = [slice(start, start + length) for start, length in zip(offsets, lengths, strict=False)]
    values = [items[span] for span in spans]
    if layout in ("dense", "sparse"):
        other, others = filled(draw, SCALARS, count, nullable=True)
        parts = [pa.array(list(map(int, nulls)), pa.int8()), [inner.slice(0, count), other]]
        values = [(others if second else items)[row] for row, second in enumerate(nulls)]
        if layout == "sparse":
            return pa.UnionArray.from_sparse(*parts), values
        return pa.UnionArray.from_dense(parts[0], pa.array(range(count), pa.int32()), parts[1]), values
    if layout == "struct":
        array = pa.StructArray.from_arrays([inner.slice(0, count)], ["f"], mask=mask)
        values = [{"f": item} for item in items[:count]]
    elif layout == "dictionary":
        indices = pa.array([None if null else n for n, null in zip(lengths, nulls, strict=True)], pa.uint8())
        array = pa.DictionaryArray.from_arrays(indices, inner)
        values = [items[index] for index in lengths]
    elif layout == "view":
        starts = some(draw, st.integers(0, 3), count)
        bounds = [pa.array(numbers, pa.int32()) for numbers in (starts, lengths)]
        array = pa.ListViewArray.from_arrays(*bounds, inner, mask=mask)
        values = [items[start : start + length] for start, length in zip(starts, lengths, strict=True)]
    elif layout == "fixed":
        array = pa.FixedSizeListArray.from_arrays(inner.slice(0, 2 * count), 2, mask=mask)
    elif layout == "map":
        keys, names = filled(draw, KEYS, len(items), nullable=False)
        array = pa.MapArray.from_arrays(offsets, keys, inner, mask=mask)
        values = [dict(zip(names[span], items[span], strict=True)) for span in spans]
    else:
        array = pa.ListArray.from_arrays(offsets, inner, mask=mask)
    return array, [None if null else value for value, null in zip(values, nulls, strict=True)]


@st.composite
def tables(draw):
    array, values = array_of(draw, draw(st.integers(1, 6)), depth=draw(st.integers(0, 3)))
    return pa.table({"v": array}), [{"v": value} for value in values]


@settings(max_examples=300)
@given(tables())
def test_a_table_equals_its_documents(sample):
    table, expected = sample
    documents = list(hk.read(table))
    assert repr(documents) == repr(expected)
    assert hk.infer_schema(table) == hk.infer_schema(documents)


@pytest.mark.parametrize("write", [parquet_bytes, ipc_bytes])
def test_a_file_gives_the_inputs_that_its_documents_give(write):
    ids = pa.array([UUID(int=number % 3).bytes for number in range(30)], pa.uuid())
    opens = pa.array([time(number % 2) for number in range(30)], pa.time64("us"))
    data = write(pa.table({"id": ids, "opens": opens}))
    documents = list(hk.read(data))
    assert documents[1] == {"id": str(UUID(int=1)), "opens": "01:00:00"}
    assert hk.infer_schema(data) == hk.infer_schema(documents)


@pytest.mark.parametrize(
    ("key", "text"),
    [(b"raw", "raw"), (DAY, "2031-04-05T00:00:00+00:00"), ((1, 2), "[1, 2]"), (2.0, "2.0"), (True, "true")],
)
def test_a_key_has_one_text_in_every_format(key, text):
    expected = hk.infer_schema([{"m": {text: 1}}])
    assert hk.infer_schema([{"m": {key: 1}}]) == expected
    assert hk.infer_schema(msgpack.packb({"m": {key: 1}}, datetime=True)) == expected
    maps = pa.MapArray.from_arrays([0, 1], pa.array([key]), pa.array([1]))
    assert list(hk.read(pa.table({"m": maps}))) == [{"m": {text: 1}}]


def test_int96_times_do_not_wrap_around():
    times = [datetime(9999, 12, 31, tzinfo=UTC), datetime(1500, 1, 1, tzinfo=UTC), DAY]
    data = parquet_bytes(pa.table({"at": times}), use_deprecated_int96_timestamps=True)
    assert [row["at"] for row in hk.read(data)] == times


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (pd.Index(["x", "y"], name="id"), [{"id": "x"}, {"id": "y"}]),
        (pd.RangeIndex(10, 6, -2, name="id"), [{"id": 10}, {"id": 8}]),
        (pd.MultiIndex.from_arrays([[5, 9], ["x", "y"]], names=[None, "id"]), [{"id": "x"}, {"id": "y"}]),
        (pd.Index([5, 9]), [{}, {}]),
        (pd.Index([5, 9], name="n"), [{}, {}]),
    ],
)
def test_a_named_index_is_read_and_an_unnamed_one_is_not(index, expected):
    frame = pd.DataFrame({"n": [1, 1]}, index=index)
    table = pa.Table.from_pandas(frame)
    for source in (frame, frame.astype(object), table, frame.to_parquet(row_group_size=1), ipc_bytes(table)):
        assert list(hk.read(source)) == [{"n": 1} | row for row in expected]
    assert list(frame.columns) == ["n"]


def test_a_range_noted_before_rows_were_selected_is_not_read():
    table = pa.Table.from_pandas(pd.DataFrame({"n": [1, 2, 3]}, index=pd.RangeIndex(3, name="id")))
    assert list(hk.read(parquet_bytes(table.slice(1)))) == [{"n": 2}, {"n": 3}]


@pytest.mark.parametrize("write", ["write_ipc", "write_ipc_stream", "write_parquet"])
def test_polars_categories(write):
    rows = [{"tree": "a rather tall oak", "tags": ["x", None]}, {"tree": None, "tags": None}] * 2
    frame = pl.DataFrame(rows, {"tree": pl.Categorical, "tags": pl.List(pl.Enum(["x"]))})
    getattr(frame, write)(file := io.BytesIO())
    assert list(hk.read(file.getvalue())) == rows
    assert hk.infer_schema(file.getvalue()) == hk.infer_schema(rows)


def test_polars_types_that_arrow_lacks():
    assert list(hk.read(pl.DataFrame({"n": pl.Series([2**70], dtype=pl.Int128)}))) == [{"n": 2**70}]
    assert list(hk.read(pl.Series([{"a": 1}, [2]], dtype=pl.Object))) == [{"a": 1}, [2]]
