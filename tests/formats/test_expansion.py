"""Small files that decode to far more are read a piece at a time, or refused."""

import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

import hmilkit as hk
from hmilkit import limits
from hmilkit.errors import LimitError, ReadError
from tests.formats.writers import ipc_bytes, parquet_bytes

LONG = "x" * 100_000
COUNT = 6000
MEASURE = """
import sys, pyarrow, hmilkit as hk
from hmilkit.schema.infer import column_of
for path in sys.argv[1:]:
    print(sum(column_of(chunk).size for chunk in hk.read(path).chunks()))
print(pyarrow.default_memory_pool().max_memory())
"""


def repeated(count=COUNT, value=LONG):
    return pa.DictionaryArray.from_arrays(np.zeros(count, np.int32), pa.array(["", value]).slice(1))


def in_lists(lengths):
    return pa.ListArray.from_arrays(np.append(0, np.cumsum(lengths)), repeated(sum(lengths)))


def shared_views():
    one = pa.array([LONG], pa.string_view())
    views = pa.py_buffer(one.buffers()[1].to_pybytes()[:16] * COUNT)
    return pa.Array.from_buffers(one.type, COUNT, [None, views, *one.buffers()[2:]])


def parquet_of(array, **options):
    return parquet_bytes(pa.table({"v": array}), store_schema=False, compression="zstd", **options)


def ipc_of(array):
    return ipc_bytes(pa.table({"v": array}), compression="zstd")


def delta_parquet():
    text = pa.chunked_array([pa.array([LONG] * 100)] * (COUNT // 100))
    return parquet_of(text, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY", write_statistics=False)


FILES = {
    "parquet dictionary": lambda: parquet_of(repeated()),
    "parquet after short rows": lambda: parquet_of(
        pa.DictionaryArray.from_arrays([0] * 500 + [1] * (COUNT - 500), ["a", LONG])
    ),
    "parquet lists": lambda: parquet_of(in_lists([0] * (COUNT - 100) + [60] * 100)),
    "parquet prefixes": delta_parquet,
    "arrow dictionary": lambda: ipc_of(repeated()),
    "arrow runs": lambda: ipc_of(pa.RunEndEncodedArray.from_arrays([COUNT], [LONG])),
    "arrow string views": lambda: ipc_of(shared_views()),
    "arrow list views": lambda: ipc_of(pa.ListViewArray.from_arrays([0] * COUNT, [1] * COUNT, [LONG])),
}


def test_600_megabytes_of_one_string_are_read_in_pieces(tmp_path):
    for name, make in FILES.items():
        (tmp_path / name).write_bytes(make())
    command = [sys.executable, "-c", MEASURE, *(tmp_path / name for name in FILES)]
    *counts, peak = map(int, subprocess.run(command, capture_output=True, check=True).stdout.split())
    assert counts == [COUNT] * len(FILES)
    assert peak < 150_000_000


def test_a_table_in_memory_is_decoded_in_pieces():
    sizes = [len(chunk.documents) for chunk in hk.read(pa.table({"v": repeated(1000)})).chunks()]
    assert sum(sizes) == 1000
    assert max(sizes) < 50


@pytest.mark.parametrize("write", [parquet_of, ipc_of])
def test_a_row_past_the_limit_is_refused_before_it_is_decoded(write, monkeypatch):
    monkeypatch.setattr(limits, "MAX_RECORD_BYTES", 1 << 24)
    data = write(in_lists([1, 1000, 2]))
    with pytest.raises(LimitError, match="record 2: the record is larger"):
        list(hk.read(data))
    assert [len(row["v"]) for row in hk.read(data, on_error="skip")] == [1, 2]


def test_a_list_of_a_billion_nulls_is_refused():
    nulls = pa.Array.from_buffers(pa.null(), 10**9, [None])
    with pytest.raises(LimitError, match="record 1: the record is larger"):
        list(hk.read(ipc_of(pa.LargeListArray.from_arrays([0, 10**9], nulls))))


@pytest.mark.parametrize("records", ["a", None])
@pytest.mark.parametrize(
    "xml",
    [
        f'<!DOCTYPE r [<!ATTLIST a b CDATA "{LONG}">]><r>{"<a/>" * 2000}</r>',
        f'<r xmlns:p="urn:{LONG}">' + '<a p:b=""/>' * 2000 + "</r>",
        f'<!DOCTYPE r [<!ENTITY e "{LONG}">]><r>{"<a>&e;</a>" * 2000}</r>',
        f'<!DOCTYPE r [<!ENTITY e "{"<a/>" * 2000}">]><r>{"&e;" * 500}</r>',
    ],
    ids=["default", "namespace", "entity", "entity of elements"],
)
def test_xml_that_multiplies_itself_is_refused(xml, records):
    with pytest.raises(LimitError, match="amplification"):
        list(hk.read(xml.encode(), records=records))


def test_modest_defaults_apply_and_count_toward_the_record_limit(monkeypatch):
    data = b'<!DOCTYPE r [<!ATTLIST a b CDATA "%b">]><r>%b</r>' % (b"x" * 100, b"<a/>" * 20_000)
    assert list(hk.read(data, records="a")) == [{"@b": "x" * 100}] * 20_000
    monkeypatch.setattr(limits, "MAX_RECORD_BYTES", 1 << 20)
    with pytest.raises(LimitError, match="larger"):
        list(hk.read(data))


@pytest.mark.parametrize("header", [b"\xdd", b"\xdf", b"\xdb", b"\xc6"])
def test_a_length_that_messagepack_only_declares_is_not_reserved(header):
    with pytest.raises(ReadError, match="cut short"):
        list(hk.read(b"\x81\xa1a" + header + b"\x7f\xff\xff\xf0\1", format="msgpack"))
