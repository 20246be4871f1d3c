import bz2
import errno
import gzip
import io
import json
import lzma
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import fsspec
import pyarrow as pa
import pytest

from hmilkit.errors import ModelFileError, PluginError, ReadError
from hmilkit.formats.contract import Format, ReadOptions
from hmilkit.plugin.registry import Registry, default_registry
from hmilkit.sources import plan
from hmilkit.sources.reader import read
from tests.formats.writers import WRITERS, sample_records

ROWS = [{"n": 1}, {"n": 2}]
LINES = b'{"n": 1}\n{"n": 2}\n'
COMPRESSORS = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


def pipe(data):
    reading, writing = os.pipe()
    os.write(writing, data)
    os.close(writing)
    return open(reading, "rb")


def put(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(data)


def file_names(source):
    return [file for chunk in read(source).chunks() for file in chunk.files]


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_each_format_compressed_and_unnamed(tmp_path, name, suffix):
    path, options = WRITERS[name](sample_records(20), tmp_path)
    expected = list(read(path, **options))
    packed = Path(f"{path}{suffix}")
    packed.write_bytes(COMPRESSORS[suffix](path.read_bytes()))
    assert len(expected) == 20
    with pipe(packed.read_bytes()) as stream:
        for source in (packed, path.read_bytes(), stream):
            documents = read(source, **options)
            assert list(documents) == list(documents) == expected


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_joined_and_cut_archives(suffix):
    assert list(read(COMPRESSORS[suffix](LINES) * 2)) == ROWS * 2
    with pytest.raises(ReadError, match="<bytes>"):
        list(read(COMPRESSORS[suffix](LINES * 1000)[:-5]))


def test_records_before_a_cut_in_an_archive_are_kept():
    data = gzip.compress(b"".join(b'{"n": %d}\n' % n for n in range(50_000)))
    documents = read(data[: len(data) // 2], on_error="skip")
    with pytest.warns(UserWarning, match="nothing after it is read"):
        numbers = [row["n"] for row in documents]
    assert numbers == list(range(max(len(numbers), 20_000)))
    assert f"line {len(numbers) + 1}: " in documents.skipped.messages[0]


def test_an_unread_rest_is_told_apart_from_a_bad_record(tmp_path, caplog):
    put(tmp_path, {"a.parquet": b"PAR1 and no more", "b.jsonl": b"{oops\n" + LINES})
    documents = read(tmp_path, on_error="skip")
    with pytest.warns(UserWarning, match="a.parquet, record 1") as caught:
        assert list(documents) == ROWS
    assert documents.skipped.unread == [str(warning.message) for warning in caught]
    assert "skipped 2 bad records, and left the rest of 1 file unread" in caplog.text


class FailingDisk(io.BytesIO):
    def read(self, size=-1):
        if self.tell() > 20_000:
            raise OSError(errno.EIO, "Input/output error")
        return super().read(size if size < 0 else min(size, 4096))


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("suffix", ["", ".zst", ".gz"])
def test_an_input_error_is_never_a_bad_record(tmp_path, name, suffix):
    path, options = WRITERS[name](sample_records(3000), tmp_path)
    data = COMPRESSORS.get(suffix, bytes)(path.read_bytes())
    documents = read(FailingDisk(data), on_error="skip", **options)
    with pytest.raises(ReadError, match="cannot read <stream>: Input/output error"):
        list(documents)
    assert not documents.skipped


def test_folders_and_globs_are_sorted_and_share_a_chunk(tmp_path, caplog):
    put(
        tmp_path,
        {"b.json": b"[2, 3]", "a.JSON": b"1", "c/d.xml": b"<a/>", ".e.json": b"?", "labels.csv": b"?"},
    )
    assert file_names(tmp_path) == ["a.JSON", "b.json", "b.json", "c/d.xml"]
    assert "left out 1 file(s) that lie beside the documents: labels.csv" in caplog.text
    assert len(list(read(tmp_path).chunks())) == 1
    assert file_names(f"{tmp_path}/**/*.xml") == ["d.xml"]
    assert list(read([str(tmp_path / "b.json"), tmp_path / "a.JSON"])) == [2, 3, 1]
    assert list(read(tmp_path.glob("[ab].*"))) == list(read(tmp_path, format="json")) == [1, 2, 3]


def test_a_bad_file_keeps_its_place(tmp_path):
    put(tmp_path, {"a.json": b"1", "b\x1b.xml": b"<a>", "c.json": b"{", "d.json": b"4"})
    [chunk] = read(tmp_path, on_error="skip").chunks()
    assert (chunk.documents, chunk.files) == ([1, 4], ["a.json", "d.json"])
    assert [place for place, _ in chunk.errors] == [1, 2]
    assert "b\\x1b.xml, line 1" in chunk.errors[0][1]


def test_records_for_xml_spare_json_in_the_same_call(tmp_path):
    put(tmp_path, {"a.jsonl": LINES, "b.xml": b'<all><r n="3"/></all>'})
    documents = read(tmp_path, records="r")
    assert list(documents) == [*ROWS, {"@n": "3"}]
    assert documents.options.to_json() == {"format": "xml", "records": "r"}


def test_urls(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("x.jsonl", LINES)
    assert list(read(f"zip://*.jsonl::{tmp_path}/a.zip")) == ROWS
    fsspec.filesystem("memory").pipe({"/orders/b.json": b"2", "/orders/a.json.gz": gzip.compress(b"1")})
    assert list(read("memory://orders")) == list(read("memory://orders/*")) == [1, 2]
    assert file_names("memory://orders/b.json") == ["b.json"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("order.json", "no such file; closest: orders.json"),
        ("*.xml", "no file matches"),
        ("empty", "holds no files"),
        ("memory://absent", "no file matches"),
        ("nosuchscheme://a", "cannot open"),
        ('{"a": 1}', "pass raw text as bytes"),
        (b"a b\n1 2", "cannot tell the format"),
        (7, "cannot read int"),
    ],
)
def test_bad_sources(tmp_path, monkeypatch, source, cause):
    monkeypatch.chdir(tmp_path)
    Path("orders.json").touch()
    Path("empty").mkdir()
    with pytest.raises(ReadError, match=cause):
        list(read(source, on_error="skip"))


def test_bad_options():
    with pytest.raises(PluginError, match=r"choose from arrow, .*csv, json"):
        read(LINES, format="jsn")
    with pytest.raises(ReadError, match="on_error"):
        read(LINES, on_error="ignore")
    with pytest.raises(ModelFileError):
        ReadOptions.from_json({"descriptor": "?"})


def test_python_sources():
    documents = read(ROWS)
    assert read(documents) is documents
    assert list(read(ROWS[0])) == ROWS[:1]
    assert list(read([])) == list(read(iter([]))) == list(read(b"")) == []
    assert list(read([b'{"n": 1}', b'{"n": 2}'])) == list(read(dict(enumerate(ROWS)).values())) == ROWS


def test_python_chunks_are_bounded_by_count_and_size():
    for size, count, most in ((1, 10_000, 4096), (100_000, 100, 12)):
        sizes = [len(chunk.documents) for chunk in read([{"a": ["x" * size]}] * count).chunks()]
        assert (sum(sizes), max(sizes) <= most) == (count, True)


def test_open_files_are_read_from_their_position_and_left_open():
    stream = io.BytesIO(b"junk" + LINES)
    stream.seek(4)
    documents = read(stream)
    assert list(zip(documents, documents, strict=True)) == list(zip(ROWS, ROWS, strict=True))
    assert not stream.closed
    assert list(read(io.StringIO(LINES.decode()))) == ROWS


def test_a_generator_survives_a_partial_pass():
    documents = read({"n": n} for n in range(10_000))
    assert next(iter(documents)) == {"n": 0}
    assert list(documents) == list(documents) == [{"n": n} for n in range(10_000)]


def test_a_single_pass_spools_nothing(monkeypatch):
    monkeypatch.delattr(tempfile, "TemporaryFile")
    documents = read(iter(ROWS))
    assert [chunk.documents for chunk in documents.chunks(once=True)] == [ROWS]
    with pytest.raises(ReadError, match="only once"):
        list(documents)


def test_standard_input_loads_no_other_library():
    heavy = {"torch", "google.protobuf", "xmltodict", "fsspec", "pyarrow.parquet"}
    code = (
        "import sys; from hmilkit.sources.reader import read; d = read('-'); print([list(d), list(d)] == "
        f"[{ROWS}] * 2, {heavy} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", code], input=LINES, capture_output=True, check=True)
    assert result.stdout == b"True set()\n"


def test_remembered_options_apply_only_where_they_fit(tmp_path):
    xml, envelope = ReadOptions("xml", "n"), ReadOptions("json", "data")
    put(tmp_path, {"a.jsonl": LINES})
    assert list(read(b"<all><n>1</n></all>", remembered=xml)) == [{"#text": "1"}]
    for remembered in (xml, envelope):
        for source in (tmp_path / "a.jsonl", LINES, ROWS, pa.Table.from_pylist(ROWS)):
            assert list(read(source, remembered=remembered)) == ROWS
    assert list(read(json.dumps({"data": ROWS}).encode(), remembered=envelope)) == ROWS
    assert list(read({"data": [1, 2]}, remembered=envelope)) == [{"data": [1, 2]}]
    assert list(read({"n": ROWS}, remembered=xml)) == [{"n": ROWS}]


def test_a_plugin_format_gets_records_compression_and_located_errors(tmp_path, monkeypatch):
    class Ranges(Format):
        name = "ranges"
        suffixes = (".ranges",)

        def read(self, stream, options):
            for line in stream:
                yield {"rows": [{"n": n + 1} for n in range(int(line))]}

    registry = Registry()
    registry.register(Ranges)
    monkeypatch.setattr(plan, "default_registry", lambda: registry)
    put(tmp_path, {"a.ranges.gz": gzip.compress(b"2\nx\n")})
    documents = read(tmp_path, records="rows", on_error="skip")
    with pytest.warns(UserWarning, match="a.ranges.gz, record 2"):
        assert list(documents) == ROWS
    assert "a.ranges.gz, record 2: cannot be read (invalid literal" in documents.skipped.messages[0]


@pytest.mark.parametrize(("name", "plugin"), [("a.YML", "hmilkit-yaml"), ("a.bson.gz", "hmilkit-avro-bson")])
def test_a_suffix_names_the_plugin_that_reads_it(tmp_path, monkeypatch, caplog, name, plugin):
    formats = [each for each in default_registry().entries("format") if each.distribution == "hmilkit"]
    monkeypatch.setattr(Registry, "entries", lambda *_: formats)
    put(tmp_path, {name: gzip.compress(b"\x81\xa1a\x01"), "README.txt": b"Hello"})
    for source in (tmp_path / name, tmp_path):
        with pytest.raises(ReadError, match=f"need the plugin {plugin}"):
            list(read(source, on_error="skip"))
    caplog.clear()
    put(tmp_path, {"b.json": b"1"})
    assert list(read(tmp_path)) == [1]
    assert f"need the plugin {plugin}" in caplog.text


def test_a_plugins_batches_are_decoded_in_pieces():
    class Repeated(Format):
        name = "repeated"

        def read(self, stream, options):
            words = pa.DictionaryArray.from_arrays([0] * 2000, ["x" * 10_000])
            return iter([{"word": "first"}, pa.record_batch({"word": words}), {"word": "last"}])

    with default_registry().including(Repeated):
        chunks = list(read(b"", format="repeated").chunks())
    sizes = [len(chunk.documents) for chunk in chunks]
    assert (sizes[0], sum(sizes), sizes[-1]) == (1, 2002, 1)
    assert max(sizes) < 500
