import gzip
import io
import json
import os
import random
import tarfile
import tempfile
import tracemalloc
import zipfile

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hmilkit as hk
from hmilkit.files import RESULTS, writing

ROWS = [{"n": n} for n in range(6)]
FILES = {f"docs/{row['n']}.json": json.dumps(row).encode() for row in ROWS}
LITTER = {"__MACOSX/docs/._0.json": b"\0\5", "docs/._1.json": b"\0\5", "docs/.DS_Store": b"\0"}
KINDS = [".zip", ".tar", ".tar.gz", ".TGZ", ".tar.bz2", ".tar.xz", ".tar.zst"]


def packed(path, files):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in files.items():
                archive.writestr(name, data)
        return path
    mode = {".gz": "w:gz", ".TGZ": "w:gz", ".bz2": "w:bz2", ".xz": "w:xz"}.get(path.suffix, "w")
    with tarfile.open(path, mode) as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(f"./{name}")
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    if path.suffix == ".zst":
        path.write_bytes(pa.compress(path.read_bytes(), "zstd", asbytes=True))
    return path


@pytest.mark.parametrize("kind", KINDS)
def test_an_archive_is_read_like_a_folder(tmp_path, monkeypatch, caplog, kind):
    path = packed(tmp_path / f"a{kind}", FILES | LITTER | {"README.txt": b"Hello"})
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    documents = hk.read(path)
    assert list(documents) == list(documents) == ROWS
    assert documents.local_files() == [str(path)]
    assert "left out 1 file(s) with other suffixes: README.txt" in caplog.text


@pytest.mark.parametrize("kind", [".zip", ".tar.gz"])
def test_members_of_any_format_with_partitions(tmp_path, kind):
    pq.write_table(pa.Table.from_pylist(ROWS), table := io.BytesIO())
    files = {"day=1/a.parquet": table.getvalue(), "day=2/b.jsonl.gz": gzip.compress(b'{"n": 9}\n')}
    expected = [*({"day": 1} | row for row in ROWS), {"day": 2, "n": 9}]
    assert list(hk.read(packed(tmp_path / f"a{kind}", files))) == expected
    with pytest.raises(hk.ReadError, match="Delta"):
        hk.read(packed(tmp_path / f"b{kind}", files | {"_delta_log/0.json": b"{}"}))


def test_a_glob_inside_an_archive_passes_over_litter(tmp_path):
    assert list(hk.read(f"zip://**/*.json::{packed(tmp_path / 'a.zip', FILES | LITTER)}")) == ROWS


def test_an_archive_at_a_url_or_as_an_open_file(tmp_path):
    fsspec.filesystem("memory").pipe("/packed/a.TGZ", packed(tmp_path / "a.TGZ", FILES).read_bytes())
    assert list(hk.read("memory://packed/a.TGZ")) == ROWS
    with packed(tmp_path / "a.zip", FILES).open("rb") as stream:
        documents = hk.read(stream)
    assert list(documents) == list(documents) == ROWS


def test_a_folder_gives_its_archives_only_if_it_has_no_data_files(tmp_path, caplog):
    packed(tmp_path / "a.zip", FILES)
    packed(tmp_path / "b.tar", FILES)
    assert list(hk.read(tmp_path)) == ROWS * 2
    (tmp_path / "c.json").write_text("7")
    assert list(hk.read(tmp_path)) == [7]
    assert "a.zip, b.tar" in caplog.text


@pytest.mark.parametrize("kind", [".zip", ".tar.gz"])
def test_passes_may_overlap_or_stop_early(tmp_path, kind):
    rows = [{"n": n, "pad": "x" * 1000} for n in range(3000)]
    files = {f"{at}.jsonl": "\n".join(map(json.dumps, rows)).encode() for at in range(2)}
    documents = hk.read(packed(tmp_path / f"a{kind}", files))
    assert next(iter(documents)) == rows[0]
    assert list(zip(documents, documents, strict=True)) == [(row, row) for row in rows * 2]


@pytest.mark.parametrize("kind", [".zip", ".tar.gz"])
def test_memory_does_not_grow_with_a_member(tmp_path, kind):
    path = packed(tmp_path / f"a{kind}", {"a.jsonl": b'{"a": "%b"}\n' % (b"x" * 1000) * 40_000})
    tracemalloc.start()
    size = sum(len(chunk.lines) for chunk in hk.read(path).chunks())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert size > 40_000_000 > 3 * peak


def test_a_link_in_an_archive_is_not_followed(tmp_path, caplog):
    (tmp_path / "outside.json").write_text("7")
    os.symlink(tmp_path / "outside.json", tmp_path / "link.json")
    with tarfile.open(packed(tmp_path / "a.tar", FILES), "a") as archive:
        archive.add(tmp_path / "link.json", "link.json")
    assert list(hk.read(tmp_path / "a.tar")) == ROWS
    assert "links or special files: link.json" in caplog.text


@pytest.mark.parametrize("kind", [".zip", ".tar", ".tar.gz"])
@given(st.floats(0, 0.99))
def test_a_cut_never_passes_in_silence(tmp_path, kind, share):
    path = packed(tmp_path / f"a{kind}", FILES)
    data = path.read_bytes().rstrip(b"\0") if kind == ".tar" else path.read_bytes()
    path.write_bytes(data[: int(share * len(data))])
    with pytest.raises(hk.ReadError, match=f"a{kind}"):
        list(hk.read(path))


def test_members_before_a_cut_are_kept(tmp_path):
    path = packed(tmp_path / "a.tar", FILES)
    path.write_bytes(path.read_bytes()[: 4 * 1024])
    documents = hk.read(path, on_error="skip")
    with pytest.warns(hk.UnreadWarning, match="a.tar.*the archive is damaged"):
        assert list(documents) == ROWS[:4]


def test_a_damaged_member_spares_the_others(tmp_path):
    noise = json.dumps(random.Random(0).randbytes(500).hex()).encode()
    path = packed(tmp_path / "a.zip", {"a.json": noise} | FILES)
    path.write_bytes(path.read_bytes()[:200] + b"damage" + path.read_bytes()[206:])
    with pytest.warns(hk.UnreadWarning, match="a.zip/a.json"):
        assert list(hk.read(path, on_error="skip")) == ROWS


@pytest.mark.parametrize(
    ("files", "cause"), [({}, "holds no files"), ({"b.zip": b"PK"}, "inside an archive")]
)
def test_archives_that_give_nothing(tmp_path, files, cause):
    with pytest.raises(hk.ReadError, match=cause):
        list(hk.read(packed(tmp_path / "a.zip", files)))


def test_an_archive_is_never_the_output(tmp_path):
    path = packed(tmp_path / "a.zip", FILES)
    os.link(path, tmp_path / "out.jsonl")
    with pytest.raises(hk.HmilkitError, match="one of the inputs"), writing(tmp_path / "out.jsonl", RESULTS):
        hk.read(path)


def test_the_cache_notices_a_changed_archive(tmp_path, caplog):
    def classes(names):
        rows = [{"n": n % 2, "y": names[n % 2]} for n in range(20)]
        path = packed(tmp_path / "a.zip", {"a.json": json.dumps(rows).encode()})
        return hk.fit(path, "y", cache=tmp_path / "cache", epochs=1, progress=False).classes

    assert classes("ab") == ["a", "b"]
    assert len(list((tmp_path / "cache").glob("hmilkit-*"))) == 1
    assert classes("cd") == ["c", "d"]
