import pytest

from hmilkit import limits
from hmilkit.errors import LimitError, ReadError
from hmilkit.sources.reader import read
from hmilkit.tree.documents import Elements

XSI = 'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"'


def one(text):
    [document] = read(text.encode() if isinstance(text, str) else text, format="xml")
    return document


def text(*values):
    return [{"#text": value} for value in values]


def test_shape_does_not_depend_on_counts_or_attributes():
    shelf = one('<shelf id="4"><jar>fig</jar><jar size="s">plum</jar><lid/><cap size="m"/></shelf>')
    jars = [{"#text": "fig"}, {"@size": "s", "#text": "plum"}]
    assert shelf == {"@id": "4", "jar": jars, "lid": text(""), "cap": [{"@size": "m"}]}
    assert type(shelf["jar"]) is type(shelf["lid"]) is Elements


def test_mixed_text_is_not_glued_and_comments_do_not_split_it():
    assert one("<p>moon<b>lit</b>li<!-- c -->ght<![CDATA[<3]]></p>") == {
        "b": text("lit"),
        "#text": "moon light<3",
    }


def test_prefixes_are_not_data():
    plain = one('<a xmlns="urn:x:farm" xmlns:g="http://x.test/geo/1.0/"><h>1</h><g:h g:u="m">2</g:h></a>')
    other = one(
        '<f:a xmlns:f="urn:x:farm"><f:h>1</f:h><q:h xmlns:q="http://x.test/geo/1.0/" q:u="m">2</q:h></f:a>'
    )
    assert plain == other == {"h": text("1"), "geo:h": [{"@geo:u": "m", "#text": "2"}]}
    assert one('<a xml:lang="cs"/>') == {"@xml:lang": "cs"}


def test_namespaces_that_end_alike_stay_apart():
    document = one('<a><h xmlns="urn:geo:v1">1</h><h xmlns="urn:geo:v2">2</h></a>')
    assert document == {"urn:geo:v1:h": text("1"), "urn:geo:v2:h": text("2")}


def test_nil():
    document = one(f'<a {XSI} xsi:schemaLocation="u s.xsd"><b xsi:nil="true"/><c xsi:nil="false"/></a>')
    assert document == {"b": [None], "c": text("")}


@pytest.mark.parametrize(
    ("declared", "saved", "word"),
    [
        ("ISO-8859-2", "iso-8859-2", "řeka"),
        ("Shift_JIS", "shift_jis", "川"),
        ("UTF-16", "utf-16", "řeka"),
        ("UTF-8", "utf-16", "řeka"),
        ("UTF-16", "utf-8", "řeka"),
        ("ISO-8859-1", "utf-8-sig", "řeka"),
    ],
)
def test_encodings(declared, saved, word):
    assert one(f'<?xml version="1.0" encoding="{declared}"?>\r\n<a>{word}</a>'.encode(saved)) == {
        "#text": word
    }


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'<?xml version="1.0" encoding="runes"?><a/>', "unknown encoding: runes"),
        (b"<a>th\xe9 vert</a>", "line 1: bytes that are not UTF-8"),
        (b'<?xml version="1.0"\n?>\n<a><b></a>', "line 3: invalid XML: mismatched tag"),
        (b"<a>\n<b>", "line 2: the XML is cut short"),
        (b"<a/>oops", "junk after"),
        (b'<!DOCTYPE a SYSTEM "a.dtd"><a>&shop;</a>', "&shop; is not declared"),
        (b'<!DOCTYPE a SYSTEM "a.dtd"><a n="&amp; &shop;"/>', "&shop; is not declared"),
    ],
)
def test_errors_name_the_cause(data, cause):
    with pytest.raises(ReadError, match=cause):
        one(data)


def test_only_internal_entities_are_read(tmp_path):
    assert one('<!DOCTYPE a [<!ENTITY m "mill">]><a>old &m; &#233;</a>') == {"#text": "old mill é"}
    (tmp_path / "note.txt").write_text("private")
    with pytest.raises(ReadError, match="&x; is external"):
        one(f'<!DOCTYPE a [<!ENTITY x SYSTEM "{(tmp_path / "note.txt").as_uri()}">]><a>&x;</a>')


def test_runaway_entities_are_refused():
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    with pytest.raises(ReadError, match="amplification"):
        one(f'<!DOCTYPE a [<!ENTITY e0 "{"x" * 1000}">{entities}]><a>&e9;</a>')


def test_records_at_any_depth_leave_headers_out():
    data = b'<line><head>x</head><run no="1"/><day>y<run no="2"><run no="3"/></run></day></line>'
    assert list(read(data, records="run")) == [{"@no": "1"}, {"@no": "2", "run": [{"@no": "3"}]}]
    assert list(read(b'<l:run xmlns:l="urn:l" no="1"/>', records="l:run")) == [{"@no": "1"}]
    assert list(read(b"<line/>", records="run")) == []
    with pytest.raises(ReadError, match="no element is named 'rn'; closest: run"):
        list(read(data, records="rn"))


def test_records_stream_and_survive_a_cut():
    data = b"<all>\n" + b"<r>%b</r>\n" % (b"x" * 2000) * 1500 + b"<r>cu"
    documents = read(data, records="r", on_error="skip")
    sizes = [len(chunk.documents) for chunk in documents.chunks()]
    assert (sum(sizes), max(sizes) < 600) == (1500, True)
    assert "line 1502, record 1501" in documents.skipped.messages[0]


def test_limits(monkeypatch):
    assert "a" in one("<a>" * 150 + "</a>" * 150)
    deep = read(
        b"<all>\n<r>%b</r><r/></all>" % (b"<a>" * 5000 + b"</a>" * 5000), records="r", on_error="skip"
    )
    assert list(deep) == text("")
    assert "line 2: the record is nested deeper" in deep.skipped.messages[0]
    monkeypatch.setattr(limits, "MAX_RECORD_BYTES", 1 << 20)
    with pytest.raises(LimitError, match="larger"):
        one("<a>" + "x" * 3_000_000 + "</a>")
