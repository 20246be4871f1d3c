import gzip
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hmilkit.errors import ReadError
from hmilkit.sources.reader import read
from hmilkit.tree.documents import Pairs
from tests.formats.writers import ipc_bytes, sample_records

ROWS = sample_records(40)
TABLE = pa.Table.from_pylist(ROWS)
DAY = datetime(2031, 4, 5, tzinfo=UTC)


@pytest.mark.parametrize(
    "make",
    [
        lambda: TABLE,
        lambda: TABLE.to_batches()[0],
        lambda: TABLE.to_reader(7),
        lambda: TABLE.to_pandas(types_mapper=pd.ArrowDtype),
        lambda: pl.from_arrow(TABLE),
        lambda: pl.from_arrow(TABLE).lazy(),
        lambda: ipc_bytes(TABLE),
        lambda: gzip.compress(ipc_bytes(TABLE)),
        lambda: ipc_bytes(TABLE, pa.ipc.new_stream),
    ],
)
def test_tables_stay_tables_and_rows_are_documents(make):
    documents = read(make())
    assert all(chunk.table is not None for chunk in documents.chunks())
    assert list(documents) == ROWS


@pytest.mark.parametrize(
    "make", [pd.Series, pl.Series, pa.array, np.array, lambda rows: np.array(rows)[:, None]]
)
def test_a_column_of_documents(make):
    assert list(read(make(ROWS))) == ROWS


def test_python_objects_in_a_frame_keep_their_kinds():
    assert list(read(pd.DataFrame(ROWS))) == ROWS
    assert list(read(pd.DataFrame({"a": [1.5, True]})))[1]["a"] is True
    frame = pd.DataFrame({"berth": [1, "quay", None], "n": [1.0, None, 2.0]})
    assert list(read(frame)) == [
        {"berth": 1, "n": 1.0},
        {"berth": "quay", "n": None},
        {"berth": None, "n": 2.0},
    ]


def test_frames_and_arrays_that_hold_no_documents():
    with pytest.raises(ReadError, match="column z"):
        read(pd.DataFrame({"z": [1j]}))
    with pytest.raises(ReadError, match="several columns named 'a'"):
        read(pd.DataFrame([[1, 2]], columns=["a", "a"]))
    with pytest.raises(ReadError, match="one column"):
        read(np.zeros((2, 3)))


@pytest.mark.parametrize(
    ("value", "kind", "expected"),
    [
        (0.1, pa.float32(), 0.1),
        (Decimal("1.10"), pa.decimal128(5, 2), 1.1),
        (DAY, pa.timestamp("ns", "Asia/Tokyo"), DAY),
        (2**50, pa.timestamp("s"), 2.0**50),
        (date(2031, 4, 5), pa.date32(), DAY),
        (date(2031, 4, 5), pa.date64(), DAY),
        (time(7, 30), pa.time32("s"), "07:30:00"),
        (timedelta(seconds=1.5), pa.duration("ms"), 1.5),
        ("oak", pa.dictionary(pa.int8(), pa.string()), "oak"),
        ([1, 2], pa.list_(pa.int8(), 2), [1, 2]),
        ([[], None, [1]], pa.large_list(pa.list_(pa.int8())), [[], None, [1]]),
        ([(4, "a")], pa.map_(pa.int32(), pa.string()), Pairs({"4": "a"})),
        (b"x" * 16, pa.uuid(), "78787878-7878-7878-7878-787878787878"),
    ],
)
def test_values_are_plain(value, kind, expected):
    documents = list(read(pa.table({"v": pa.array([value, None, value], kind)}).slice(1)))
    assert documents == [{"v": None}, {"v": expected}]
    assert type(documents[1]["v"]) is type(expected)


def test_parquet_streams_and_leaves_out_row_numbers(tmp_path):
    frame = pd.DataFrame({"text": [f"{n:1000}" for n in range(4000)]}, index=np.arange(4000) ** 2)
    frame.to_parquet(tmp_path / "a.parquet")
    chunks = list(read(tmp_path / "a.parquet").chunks())
    assert (len(chunks) > 2, chunks[0].file) == (True, "a.parquet")
    assert [row for chunk in chunks for row in chunk.documents] == frame.to_dict("records")


def test_records_inside_rows(tmp_path):
    pq.write_table(TABLE, tmp_path / "a.parquet")
    assert list(read(tmp_path / "a.parquet", records="lines")) == [
        line for row in ROWS for line in row["lines"]
    ]
