"""CSV and TSV, as documents and as tables of labels."""

import csv
import gzip
import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hmilkit as hk
from hmilkit.labels.table import LabelTable

CLEAN = """id,drink,price,hot,code
1,café,1234.5,true,007
2,green tea,0.25,false,010
3,,-3.75,true,123
4,café,19,true,124
"""
ROWS = [
    {"id": 1, "drink": "café", "price": 1234.5, "hot": True, "code": "007"},
    {"id": 2, "drink": "green tea", "price": 0.25, "hot": False, "code": "010"},
    {"id": 3, "drink": None, "price": -3.75, "hot": True, "code": "123"},
    {"id": 4, "drink": "café", "price": 19.0, "hot": True, "code": "124"},
]
HEADER, BODY = CLEAN.split("\n", 1)
SEMICOLONS = CLEAN.replace(",", ";")
RESAVED = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 with no mark": CLEAN.encode("utf-16-be"),
    "gzip": gzip.compress(CLEAN.encode()),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "quoted": "".join(f'"{line}"\n'.replace(",", '", "') for line in CLEAN.splitlines()),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in the rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "title": "Drinks, March\n\n" + CLEAN,
    "padded title": "Drinks in March,,,,\n" + CLEAN,
    "title above semicolons": "Drinks, March\n" + SEMICOLONS,
    "export details": "# Source: till\nRows:,4\n\n" + CLEAN,
    "group names": "item,item,sale,sale,item\n" + CLEAN,
    "units": f"{HEADER}\n,,EUR,,\n{BODY}",
    "units in brackets": f"{HEADER}\n[no],[name],[EUR],[-],[no]\n{BODY}",
    "repeated header": CLEAN.replace("3,,", f"{HEADER}\n3,,"),
    "capital booleans": CLEAN.replace("true", "TRUE").replace("false", "False"),
    "exponents": CLEAN.replace("0.25", "2.5E-01"),
    "typographic minus": CLEAN.replace("-", "−"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="rows.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture(params=["as a small file", "as a large file"])
def _either_size(request, monkeypatch):
    if "large" in request.param:
        monkeypatch.setattr("hmilkit.formats.csv.rows.SPLIT_FROM", 1)
        monkeypatch.setattr("hmilkit.formats.csv.columns.ARROW_FROM", 0)


def column(path, name="x", **options):
    return [row[name] for row in hk.read(path, **options)]


@pytest.mark.parametrize("how", RESAVED)
@pytest.mark.usefixtures("_either_size")
def test_a_resaved_file_gives_the_same_documents(saved, how):
    assert repr(list(hk.read(saved(RESAVED[how])))) == repr(ROWS)


@pytest.mark.parametrize("how", RESAVED)
def test_a_resaved_table_gives_the_same_labels(saved, how):
    table = LabelTable(saved(RESAVED[how]), "code", "price")
    assert [table.label_of(key) for key in ("007", "010", 123, 124, 7)] == [1234.5, 0.25, -3.75, 19, None]


@pytest.mark.parametrize(
    "above", ["Flags for March,\n", "Flags\n\n", "sep=,\n", "Exported by,the till\n\n", "\ufeffFlags,,\n"]
)
@pytest.mark.parametrize("labels", [[0, 1, 1], ["tea", "café", "tea"]])
def test_a_title_above_two_columns(saved, above, labels):
    rows = "".join(f"{key},{label}\n" for key, label in enumerate(labels))
    table = LabelTable(saved(f"{above}id,label\n{rows}"), "id", None)
    assert repr([table.label_of(key) for key in range(3)]) == repr(labels)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("cp1252"), "line 2: bytes that are not UTF-8"),
        ("é,b\n1,2\n".encode("cp1252"), "line 1: bytes that are not UTF-8"),
        (CLEAN + "5,tea\n", "line 6: 2 cells, but the header has 5"),
        (CLEAN + "5,tea,1,true,9,extra\n", "line 6: 6 cells"),
        (CLEAN + "Total,,1250,,\n", "line 6: 'Total' starts a row of totals"),
        (CLEAN.replace("green", '"green'), "line 3: a quote is not closed"),
        (CLEAN.replace("green", '"green"'), "line 3: text follows a closing quote"),
        (CLEAN.replace("hot", "price"), "line 1: several columns are named 'price'"),
        (f"{HEADER}\nnumber,name,euros,flag,digits\n{BODY}", "line 2: .* units or a second header"),
        ('"id,price\n', "line 1: a quote in the header"),
    ],
)
@pytest.mark.usefixtures("_either_size")
def test_a_message_names_the_cause(saved, content, message):
    with pytest.raises(hk.ReadError, match=f"rows.csv, {message}"):
        list(hk.read(saved(content)))
    with pytest.raises(hk.LabelError, match=f"rows.csv, {message}"):
        LabelTable(saved(content), "id", "price")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["007", "12"], ["007", "12"]),
        (["+420123", "12"], ["+420123", "12"]),
        (["3e402", "12"], ["3e402", "12"]),
        (["1.9", "1.10"], ["1.9", "1.10"]),
        (["19.90", "5.25"], [19.9, 5.25]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["9007199254740993", "1.5"], ["9007199254740993", "1.5"]),
        (["123456789012345678901", "1"], ["123456789012345678901", "1"]),
        (["1", "NA", "", "#DIV/0!"], [1, None, None, None]),
        (["EU", "NA", ""], ["EU", "NA", None]),
        (["1", "true"], ["1", "true"]),
        (["1,250", "3,500"], ["1,250", "3,500"]),
        (["1,250", "3,5"], [1.25, 3.5]),
        (["1,250", "3.5"], [1250.0, 3.5]),
        (["2031-04-05"], ["2031-04-05"]),
    ],
)
@pytest.mark.usefixtures("_either_size")
def test_a_column_has_the_type_of_all_its_cells(saved, cells, expected):
    path = saved("k;x\n" + "".join(f"a;{cell}\n" for cell in cells))
    assert repr(column(path)) == repr(expected)


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("k;x\na;1,250\nb;3,500\n", "'1,250' may have a decimal comma or a thousands separator"),
        ("k,x\na,1\nb,2\nc,(3)\n", "'x' is text and not numbers, because of '(3)'"),
        ("1,tea\n2,milk\n", "line 1 is read as the names of the columns"),
        (",x\n0,a\n1,b\n", "column 1 has no name, so it is called 'index'"),
        (RESAVED["title"], "the header is line 3"),
        (RESAVED["units"], "line 2 is left out as a row of units"),
    ],
)
def test_a_guess_is_told(saved, caplog, content, warning):
    list(hk.read(saved(content)))
    assert warning in caplog.text


@pytest.mark.parametrize("late", ["007", "1.5", "12,5"])
def test_the_last_row_of_a_long_file_counts_for_the_type(saved, late):
    filler = "y" * 100
    values = column(saved("x;pad\n" + f"5;{filler}\n" * 30_000 + f"{late};{filler}\n"))
    expected = {"007": ["5", "007"], "1.5": [5.0, 1.5], "12,5": [5.0, 12.5]}[late]
    assert repr([values[0], values[-1]]) == repr(expected)
    assert len(values) == 30_001


def test_bad_rows_keep_their_lines_across_blocks(saved):
    note = '"' + "a line\n" * 20 + '"'
    quoted = [f"{number},{note}\n" for number in range(10_000)]
    plain = [f"{number},{'y' * 150}\n" for number in range(10_000, 30_000)]
    documents = hk.read(saved("".join(["x,note\n", *quoted, *plain, "oops\n30000,z\n"])), on_error="skip")
    assert [row["x"] for row in documents] == list(range(30_001))
    assert documents.skipped.count == 1
    assert "line 230002: 1 cell" in documents.skipped.messages[0]


def test_an_open_quote_leaves_the_rest_unread(saved):
    with pytest.warns(hk.UnreadWarning, match="line 3"):
        assert column(saved('x,y\n1,a\n2,"b\n3,c\n'), on_error="skip") == [1]


def test_tsv_with_quotes_that_are_only_text(saved):
    path = saved('x\ty\n"Hello" he said\t1\n"open\t2\nplain\t3\n', "rows.tsv")
    assert column(path) == ['"Hello" he said', '"open', "plain"]


def test_one_column(saved):
    assert column(saved('x\n"a, b"\nc; d\n\ne\n')) == ["a, b", "c; d", "e"]


def test_content_tells_the_format():
    assert list(hk.read(CLEAN.encode())) == ROWS


WORDS = st.text('ab ,;|\t"\né', max_size=6).map(lambda text: f"w{text}w")
COLUMNS = st.sampled_from([WORDS, st.integers(-(10**17), 10**17), st.booleans(), st.floats(-1e9, 1e9)])


@given(st.data(), st.lists(COLUMNS, min_size=2, max_size=4), st.sampled_from(",;\t|"))
def test_what_a_csv_writer_writes_is_read_back(data, kinds, separator):
    fields = {f"c{at}": kind for at, kind in enumerate(kinds)}
    rows = data.draw(st.lists(st.fixed_dictionaries(fields), min_size=1, max_size=6))
    text = io.StringIO()
    writer = csv.DictWriter(text, list(fields), delimiter=separator)
    writer.writeheader()
    writer.writerows(rows)
    assert list(hk.read(text.getvalue().encode(), format="csv")) == rows


def test_each_row_gets_the_prediction_of_its_json(saved):
    """Alone in a file, the version 1.10 looks like a number and the region NA like a gap."""
    versions = ["1.1", "1.10", "2.0", "2.0.1"]
    rows = [
        {"version": versions[n % 4], "region": ["NA", "EU", None][n % 3], "size": n % 7 or None, "y": n % 2}
        for n in range(60)
    ]
    header = "version,region,size,y\n"
    lines = [f"{r['version']},{r['region'] or ''},{r['size'] or 'NA'},{r['y']}\n" for r in rows]
    model = hk.fit(saved(header + "".join(lines)), "y", epochs=2, members=1, progress=False)
    assert model.classes == [0, 1]
    expected = model.predict_proba("\n".join(map(json.dumps, rows[:12])).encode())
    alone = [model.predict_proba(hk.read(saved(header + line, "one.csv")))[0] for line in lines[:12]]
    np.testing.assert_allclose(alone, expected, atol=1e-6)


@pytest.mark.parametrize("table", ["labels.csv", "truth.tsv"])
@pytest.mark.parametrize("pattern", ["", "*"])
@pytest.mark.parametrize("document", ["a.json", "a.log"])
def test_a_table_beside_documents_is_not_read_as_documents(saved, table, pattern, document):
    saved("file,label\na,1\n", f"docs/{table}")
    folder = saved('{"a": 1}', f"docs/{document}").parent
    if (table, document) == ("truth.tsv", "a.log"):
        saved('{"a": 1}', "docs/b.log")
    assert {json.dumps(each) for each in hk.read(folder / pattern)} == {'{"a": 1}'}


@pytest.mark.parametrize("pattern", ["", "*.csv"])
def test_a_folder_of_csv_files(saved, pattern):
    saved("file,label\na,1\n", "docs/labels.csv")
    saved("What these are", "docs/README.md")
    saved("x,y\n1,2\n", "docs/a.csv")
    assert column(saved("x,y\n3,4\n", "docs/b.csv").parent / pattern) == [1, 3]


def test_a_table_of_labels_among_csv_documents_is_refused(saved):
    truth = saved("id,y\n1,a\n2,b\n", "docs/truth.csv")
    saved("id,x\n1,5\n2,6\n", "docs/rows.csv")
    with pytest.raises(hk.LabelError, match=r"truth\.csv is also read as documents"):
        hk.fit(truth.parent, labels=truth, on="id", epochs=1, progress=False)
