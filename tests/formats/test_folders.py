"""Folders as jobs and table formats leave them."""

import json

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hmilkit as hk

LIVE = [{"n": 1}, {"n": 2}]
STALE = [{"n": -1}]


def put(folder, files):
    for name, rows in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if name.endswith(".parquet"):
            pq.write_table(pa.Table.from_pylist(rows), path)
        else:
            path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def ways_to_name(folder):
    """The folder, globs over it, and the same on a remote file system."""
    remote = f"memory://{folder.name}"
    fsspec.filesystem("memory").put(f"{folder}/", remote, recursive=True)
    return [folder, f"{folder}/**/*.*", f"file://{folder}", remote, f"{remote}/**/*.*"]


@pytest.mark.parametrize(
    "side_file",
    [
        "_temporary/0/part-0.parquet",
        "_spark_metadata/0.json",
        "_manifest.json",
        "manifest.json",
        "_committed_123",
    ],
)
def test_side_files_are_never_documents(tmp_path, side_file):
    put(tmp_path, {"part-0.parquet": LIVE, side_file: STALE})
    for source in ways_to_name(tmp_path):
        assert list(hk.read(source)) == LIVE


def test_side_files_beside_parts_without_suffixes(tmp_path):
    put(tmp_path, {"part-0": LIVE, "_temporary/0/part-0": STALE, "_started_1": STALE, "_metadata": STALE})
    assert list(hk.read(tmp_path)) == list(hk.read(tmp_path / "*")) == LIVE


def test_data_that_only_looks_like_a_side_file_is_read(tmp_path):
    put(tmp_path, {"_x7Qk.json": LIVE, "manifest.json": LIVE, "_temporary/a.json": STALE})
    assert list(hk.read(tmp_path)) == LIVE * 2
    assert list(hk.read(tmp_path / "_temporary")) == STALE


@pytest.mark.parametrize(
    ("kind", "log", "data"),
    [
        ("Delta", "_delta_log/0.json", "."),
        ("Delta", "_delta_log/0.json", "year=2020"),
        ("Iceberg", "metadata/v1.metadata.json", "data"),
        ("Hudi", ".hoodie/hoodie.properties", "."),
    ],
)
def test_a_table_with_a_log_is_refused(tmp_path, kind, log, data):
    table = tmp_path / "table"
    put(table, {log: [{"remove": "a.parquet"}], f"{data}/a.parquet": STALE, f"{data}/b.parquet": LIVE})
    for source in [*ways_to_name(tmp_path), table, table / data, table / data / "*.parquet"]:
        with pytest.raises(hk.ReadError, match=f"table is a table in the {kind} format"):
            hk.read(source, on_error="skip")
    assert [row["n"] for row in hk.read(table / data / "b.parquet")] == [1, 2]


def test_a_link_back_up_repeats_nothing(tmp_path):
    put(tmp_path, {"deep/a.jsonl": LIVE})
    (tmp_path / "deep/up").symlink_to(tmp_path)
    assert list(hk.read(tmp_path)) == LIVE


@pytest.mark.parametrize("suffix", [".parquet", ".jsonl"])
def test_partitions_come_from_the_names_of_folders(tmp_path, suffix):
    put(tmp_path, {f"year=2020/zip=007/a{suffix}": LIVE[:1], f"year=2021/zip=120/a{suffix}": LIVE[1:]})
    expected = [{"n": 1, "year": 2020, "zip": "007"}, {"n": 2, "year": 2021, "zip": "120"}]
    for source in [*ways_to_name(tmp_path), sorted(tmp_path.rglob("a.*"))]:
        assert list(hk.read(source)) == expected
    assert list(hk.read(tmp_path / "year=2020")) == expected[:1]


def test_a_partition_replaces_no_value_and_reaches_picked_records(tmp_path):
    put(tmp_path, {"lr=3/table/n=9/k=x/a.parquet": LIVE, "lr=3/pages/k=y/more/a.json": [{"rows": LIVE}]})
    assert list(hk.read(tmp_path / "lr=3/table")) == [row | {"k": "x"} for row in LIVE]
    assert list(hk.read(tmp_path / "lr=3/pages", records="rows")) == [row | {"k": "y"} for row in LIVE]


@given(
    values=st.one_of(
        st.lists(kind | st.none(), min_size=1, max_size=3).filter(any)
        for kind in (
            st.integers(-(10**17), 10**17),
            st.booleans(),
            st.sampled_from([0.5, -2.25, 3.0]),
            st.text("aé /=%+.", min_size=1, max_size=5),
        )
    )
)
def test_a_partitioned_table_reads_as_the_plain_one(tmp_path_factory, values):
    folder = tmp_path_factory.mktemp("table")
    table = pa.table({"n": range(len(values)), "key": values})
    pq.write_to_dataset(table, folder, partition_cols=["key"])
    rows = sorted(hk.read(folder), key=lambda row: row["n"])
    assert [row.get("key") for row in rows] == values
