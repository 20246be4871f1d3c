import json
import math
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hmilkit import limits
from hmilkit.errors import LimitError, ReadError
from hmilkit.formats import streams
from hmilkit.sources.reader import read

ROWS = [{"kiln": 1, "glaze": ["tenmoku", "céladon"]}, {"kiln": 2, "glaze": []}]
LAYOUTS = {
    "lines": lambda rows: "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows),
    "indented lines": lambda rows: "".join(f"  {json.dumps(row)}\n\n" for row in rows),
    "array": lambda rows: json.dumps(rows, ensure_ascii=False),
    "pretty array": lambda rows: json.dumps(rows, indent=2),
    "pretty values": lambda rows: "\n".join(json.dumps(row, indent=2) for row in rows),
    "unindented values": lambda rows: "\n".join(json.dumps(row, indent=0) for row in rows),
    "run together": lambda rows: "".join(map(json.dumps, rows)),
}
TEXT = st.text('a"\\[]{},:\n é🌾', max_size=6)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=6,
)


def skipping(data, **options):
    documents = read(data, on_error="skip", **{"format": "json"} | options)
    return list(documents), documents.skipped


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_every_layout_and_encoding_gives_the_same_documents(tmp_path, layout, encoding, newline):
    path = tmp_path / "kilns.json"
    path.write_text(LAYOUTS[layout](ROWS), encoding, newline=newline)
    assert list(read(path)) == ROWS


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(st.dictionaries(TEXT, VALUES, max_size=3), max_size=6),
    st.sampled_from(list(LAYOUTS)),
    st.integers(4, 60),
)
def test_the_block_size_does_not_matter(rows, layout, block):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "BLOCK_BYTES", block)
        assert list(read(bytearray(LAYOUTS[layout](rows).encode()), format="json")) == rows


@pytest.mark.parametrize("layout", ["lines", "array", "pretty values", "run together"])
def test_large_files_stream_in_bounded_chunks(layout):
    rows = [{"n": n, "note": '}{ "' + "x" * 900} for n in range(4000)]
    chunks = list(read(LAYOUTS[layout](rows).encode()).chunks())
    assert [row for chunk in chunks for row in chunk.documents] == rows
    assert max(len(chunk.documents) for chunk in chunks) < 2400


def test_lines_stay_unparsed_and_can_be_pickled(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"a": 1}\nnope\n', "utf-8-sig")
    [chunk] = read(tmp_path / "a.jsonl", on_error="skip").chunks()
    assert (chunk.lines, chunk.file, chunk.errors) == (b'{"a": 1}\nnope\n', "a.jsonl", [])
    copy = pickle.loads(pickle.dumps(chunk))
    assert (copy.documents, copy.files) == ([{"a": 1}], ["a.jsonl"])
    assert [(place, "a.jsonl, line 2" in message) for place, message in copy.errors] == [(1, True)]


def test_arrays_on_lines_are_documents():
    assert list(read(b"[1, 2]\n[]\n[3]", format="json")) == [[1, 2], [], [3]]
    assert list(read(b"[1, 2]\n", format="jsonl")) == [[1, 2]]
    assert list(read(b"[1, 2]\n", format="json")) == [1, 2]
    assert list(read(b"[\n1,\n2]\n", format="jsonl")) == [1, 2]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_both_parsers_agree(layout):
    """One NaN sends a whole block to the second parser."""
    rows = [{"big": 2**70, "sign": "a\u2028b\x85c", "list": [{"x": 1}, {"x": 2}]}, {"flow": math.inf}]
    text = LAYOUTS[layout](rows).replace('"big"', '"big": 0, "big"')
    assert list(read(text.encode(), format="json")) == rows
    assert list(read(text.replace("Infinity", "3e999").encode(), format="json")) == rows
    assert list(read(text.replace("Infinity", "1").encode(), format="json")) == [rows[0], {"flow": 1}]


def test_an_error_counts_lines_from_the_start_of_the_file(tmp_path):
    path = tmp_path / "log.jsonl"
    path.write_text(('{"pad": "%s"}\n' % ("x" * 1000)) * 3000 + '{"pad": "x')
    with pytest.raises(ReadError, match=r"log\.jsonl, line 3001: the JSON is cut short"):
        list(read(path))
    documents, skipped = skipping(path)
    assert (len(documents), skipped.count) == (3000, 1)


@pytest.mark.parametrize(
    "bad",
    [b'{"a": [1,', b'{"a":', b'{"a": "cut', b'], "b": 2}', b'{"a": 1} x', b'"\xe9"', rb'"\ud83c"', b"\0\0"],
)
def test_a_bad_line_costs_only_itself(bad):
    [chunk] = read(b'{"n": 1}\n%b\n{"n": 3}\n' % bad, on_error="skip").chunks()
    assert chunk.documents == [{"n": 1}, {"n": 3}]
    assert [(place, "line 2:" in message) for place, message in chunk.errors] == [(1, True)]


def test_a_bad_pretty_value_or_array_item_costs_only_itself():
    for data in (
        b'{\n "n": 1\n}\n{\n "n": 2\n "m": 2\n}\n{\n "n": 3\n}',
        b'[\n{"n": 1},\n\n\n{"n":\nx},{"n": 3}]',
    ):
        documents, skipped = skipping(data)
        assert (documents, skipped.count) == ([{"n": 1}, {"n": 3}], 1)
        assert "line 6:" in skipped.messages[0]


@pytest.mark.parametrize(
    "data", [b"[1, 2", b"[1, 2,", b"[1,, 2]", b"[1, 2,]", b"[1 2]", b"[1}", b"[1]]", b"["]
)
def test_a_broken_array_is_refused(data):
    with pytest.raises(ReadError, match="line 1"):
        list(read(data, format="json"))


def test_an_error_shows_the_text_that_is_not_json():
    with pytest.raises(ReadError, match="line 2: invalid JSON at column 1: expected value, not '// a note'"):
        list(read(b'{"a": 1}\n// a note\n'))


def test_skips_are_logged_once_and_bounded(caplog):
    documents = read(b'{"a": 1}\n' + b"oops\n" * 50, on_error="skip")
    assert list(documents) == list(documents) == [{"a": 1}]
    assert (documents.skipped.count, len(documents.skipped.messages)) == (50, 10)
    assert caplog.text.count("skipped 50 bad records") == 1


def test_limits(monkeypatch):
    assert len(list(read(b'{"a":' * 150 + b"1" + b"}" * 150))) == 1
    with pytest.raises(LimitError, match=r"line 2.*200 levels"):
        list(read(b'{"a": 1}\n' + b"[" * 100_000))
    monkeypatch.setattr(limits, "MAX_RECORD_BYTES", 1 << 20)
    for opening in (b"", b"["):
        with pytest.raises(LimitError, match="line 1: the record is larger"):
            list(read(opening + b'{"a": "%b"}' % (b"x" * 5_000_000)))


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ("data", [{"n": 1}, None]),
        ("$.data[*]", [{"n": 1}, None]),
        ("pages[*].rows", [1, 2, 3]),
        ("pages.rows", [1, 2, 3]),
        ("by_id.*", [{"n": 5}, {"n": 6}]),
        ("by_id.a", [{"n": 5}]),
        ("none", []),
    ],
)
def test_records(records, expected):
    pages = [{"rows": [1, 2]}, {"rows": [3]}]
    page = {"data": [{"n": 1}, None], "pages": pages, "by_id": {"a": {"n": 5}, "b": {"n": 6}}, "none": []}
    assert list(read(json.dumps(page).encode(), records=records)) == expected
    assert list(read([page, page], records=records)) == expected * 2


@pytest.mark.parametrize("records", ["dta", "dta[*].rows", "dta.*", "data[*].rows"])
def test_records_that_match_nothing_name_the_closest(records):
    with pytest.raises(ReadError, match="matches nothing; closest keys: data"):
        list(read(b'{"data": [{"n": 1}]}', records=records))
