"""Damage inside one record costs that record. Where later ones cannot be found, the report says so."""

import io
import json
import warnings
from contextlib import suppress

import msgpack
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hmilkit as hk
from hmilkit.errors import ReadError
from hmilkit.formats.arrow.adapter import ArrowFormat, ParquetFormat
from hmilkit.formats.contract import REST_UNREAD, BadRecord, ReadOptions
from hmilkit.formats.json.adapter import JsonFormat
from hmilkit.formats.msgpack import MessagePackFormat
from hmilkit.formats.xml.adapter import XmlFormat
from tests.formats.writers import ipc_bytes, parquet_bytes

pytestmark = pytest.mark.filterwarnings("ignore::hmilkit.UnreadWarning")

BAD = "bad"
SKIP = ReadOptions(on_error="skip")


def places(data, key, **options):
    """Each record's value at `key`, with `BAD` in the place of each that is skipped."""
    found = []
    for chunk in hk.read(data, on_error="skip", **options).chunks():
        own = [document[key] for document in chunk.documents]
        for position, _ in chunk.errors:
            own.insert(position, BAD)
        found += own
    return found


def causes(adapter, data, **options):
    items = adapter().read(io.BytesIO(data), ReadOptions(on_error="skip", **options))
    return [item.cause for item in items if isinstance(item, BadRecord)]


def event(number):
    return b'<Event n="%d"><g:who>&me;</g:who></Event>\n' % number


LOG = b'<!DOCTYPE Log [<!ENTITY me "mill">]>\n<Log xmlns="urn:log"><Day xmlns:g="urn:geo">\n%b</Day></Log>'
DAMAGED_EVENTS = [
    b"<Event><a>\x02</a></Event>",
    b"<Event><a>&#2;</a></Event>",
    b"<Event><a>th\xe9</a></Event>",
    b"<Event><a>salt & pepper</a></Event>",
    b"<Event><a>1 < 2</a></Event>",
    b"<Event><a>&nosuch;</a></Event>",
    b"<Event><a></b></Event>",
    b"<Event><x:a/></Event>",
    b'<Event n="\x02"><Event n="inner"/></Event>',
    b'<Event n="1" n="2"/>',
    b'<Event n="1><a/></Event>',
    b'<Event>\x02<Event n="inner"><a/></Event></Event>',
    b'<Event>\x02<!-- </Event><Event n="old"> --><![CDATA[<Event n="quoted"/>]]></Event>',
    b"<Event><a>cut",
    b"<Event><a>cut</",
    b"<Event><a><![CDATA[cut",
    b"<Event><a/></Ev\x02nt>",
    b"<Ev\x02nt><a/></Event>",
    b"<Evnt><a/></Event>",
    b"\0\0\0\0",
]


@pytest.mark.parametrize("damaged", DAMAGED_EVENTS)
def test_a_damaged_xml_record_costs_only_itself(damaged):
    data = LOG % b"".join([event(1), damaged, event(3), event(4), damaged, event(6)])
    assert places(data, "@n", records="Event") == ["1", BAD, "3", "4", BAD, "6"]
    assert list(hk.read(data, records="Event", on_error="skip"))[-1] == {
        "@n": "6",
        "geo:who": [{"#text": "mill"}],
    }
    assert not any(cause.endswith(REST_UNREAD) for cause in causes(XmlFormat, data, records="Event"))
    with pytest.raises(ReadError, match="record 2"):
        list(hk.read(data, records="Event"))


def test_damage_is_located_and_named_all_through_a_large_log():
    padding = b"<a>%b</a>" % (b"x" * 700)
    lines = [b'<e n="%d">%b%b</e>\n' % (n, b"" if n % 1000 else b"\x1b", padding) for n in range(1, 4002)]
    documents = hk.read(b"<log>\n%b</log>" % b"".join(lines), records="e", on_error="skip")
    assert [int(each["@n"]) for each in documents] == [n for n in range(1, 4002) if n % 1000]
    assert documents.skipped.messages == [
        f"<bytes>, line {n + 1}, record {n}: invalid XML: the control character 0x1B"
        for n in (1000, 2000, 3000, 4000)
    ]


def test_later_groups_keep_their_own_namespaces():
    groups = b'<d xmlns:p="urn:a"><e>\x02</e></d><d xmlns:p="urn:b"><e p:n="1"/></d>'
    assert places(b"<log>%b</log>" % groups, "@b:n", records="e") == [BAD, "1"]


@pytest.mark.parametrize("records", ["e", None])
@pytest.mark.parametrize("declaration", [b"", b'<?xml version="1.0"?>\n'])
def test_a_log_with_no_single_root(declaration, records):
    roots = [b'<e n="1"/>', b"<e>\x02</e>", b'<e n="3"/>', b'<e n="4"></e>', b'<e n="\x02"/>']
    data = b"".join(declaration + root + b"\n" for root in roots)
    assert places(data, "@n", records=records) == ["1", BAD, "3", "4", BAD]


def test_the_parts_of_a_damaged_document_are_not_documents():
    for data in (b"<a>\x02<a/><b/></a>\n", b"<a><a/><b/>", b"<\x02a><b/></a>"):
        assert places(data, "any", format="xml") == [BAD]
    assert not causes(XmlFormat, b"<a>\x02<b/></a>")[0].endswith(REST_UNREAD)
    nested = b'<all><r n="1"><r/></r><r n="2"><r n="part"/>'
    assert places(nested, "@n", records="r") == ["1", BAD]


@settings(max_examples=300)
@given(st.integers(0, 10_000), st.binary(max_size=2), st.integers(0, 6))
def test_any_change_to_an_xml_record_spares_the_others(place, inserted, removed):
    damaged = bytearray(event(2))
    place %= len(damaged)
    damaged[place : place + removed] = inserted
    found = places(LOG % (event(1) + damaged + event(3) + event(4)), "geo:who", records="Event", format="xml")
    assert [found[0], *found[-2:]] == [[{"#text": "mill"}]] * 3


@pytest.mark.parametrize(
    ("encoding", "damage"), [("utf-16", b"\x00\xd8"), ("cp1252", b"\x81"), ("shift_jis", b"\xa0")]
)
def test_bytes_outside_the_encoding_cost_only_their_record(encoding, damage):
    text = f'<?xml version="1.0" encoding="{encoding}"?><l><e n="1"/><e n="~"/><e n="3"/></l>'
    data = text.encode(encoding).replace("~".encode(encoding).removeprefix(b"\xff\xfe"), damage)
    assert places(data, "@n", records="e") == ["1", BAD, "3"]


def test_half_a_surrogate_pair_in_utf16_json_costs_only_its_record():
    data = '{"n": 1}\n{"n": "\ud800"}\n{"n": 3}\n'.encode("utf-16", "surrogatepass")
    assert places(data, "n") == [1, BAD, 3]


ROWS = [{"n": number, "tags": [{"n": "inner"}, {"n": "inner"}], "note": "a, b"} for number in range(5)]
ARRAYS = {
    "indented": json.dumps(ROWS, indent=2),
    "crlf and tabs": json.dumps(ROWS, indent="\t").replace("\n", "\r\n"),
    "a line each": "[\n" + ",\n".join(map(json.dumps, ROWS)) + "\n]\n",
    "brackets on the lines": "[" + ",\n".join(map(json.dumps, ROWS)) + "]",
}


def with_third_changed(text, old, new):
    """`text` with the first `old` in the third row replaced."""
    start = text.rindex("{", 0, text.index('"n": 2'))
    return (text[:start] + text[start:].replace(old, new, 1)).encode()


@pytest.mark.parametrize("layout", ARRAYS)
@pytest.mark.parametrize(
    ("old", "new"), [('b"', "b"), ("}", ""), ("]", ""), ("[", ""), ('"tags"', '}"tags"'), ("a,", 'a",')]
)
def test_unbalanced_damage_in_a_json_array_costs_only_its_item(layout, old, new):
    assert places(with_third_changed(ARRAYS[layout], old, new), "n") == [0, 1, BAD, 3, 4]


@pytest.mark.parametrize("indent", [None, 0])
@pytest.mark.parametrize("lost", ["}", "]", '"'])
def test_without_indentation_the_rest_of_a_json_array_is_reported_unread(indent, lost):
    data = with_third_changed(json.dumps(ROWS, indent=indent), lost, "")
    assert causes(JsonFormat, data)[-1].endswith(REST_UNREAD)


@pytest.mark.parametrize("damaged", [b'{"n": x}', b'{"n": "x}', b'{"n": [}'])
def test_json_objects_on_one_line_are_spared(damaged):
    assert places(b'{"n": 1}%b{"n": 3} {"n": 4}' % damaged, "n") == [1, BAD, 3, 4]
    assert places(b'{"l": [{"n": 1}{"n": 2}{"n": 3}]}\n{"n": 4}', "n") == [BAD, 4]


def test_a_damaged_length_is_not_taken_for_one_cut_record():
    record = msgpack.packb({"note": "x" * 300})
    damaged = record.replace(b"\xda\x01", b"\xda\xf1")
    assert causes(MessagePackFormat, record + damaged + record * 9)[0].endswith(REST_UNREAD)
    assert causes(MessagePackFormat, record * 9 + record[:-5]) == ["the MessagePack is cut short"]


def test_a_damaged_row_group_costs_only_its_rows():
    data = bytearray(parquet_bytes(pa.table({"n": range(9)}), row_group_size=3))
    start = pq.read_metadata(io.BytesIO(data)).row_group(1).column(0).data_page_offset
    data[start : start + 8] = b"\xff" * 8
    assert places(bytes(data), "n") == [0, 1, 2, BAD, BAD, BAD, 6, 7, 8]
    with pytest.raises(ReadError, match="record 4: cannot be read"):
        list(hk.read(bytes(data)))


def text_with_damage():
    text = pa.array([b"a", b"b", b"\xff", b"d", b"e", b"f"]).view(pa.string())
    return pa.table({"n": range(6), "words": pa.ListArray.from_arrays(range(7), text)})


def test_bad_text_in_parquet_costs_only_its_row():
    assert places(parquet_bytes(text_with_damage()), "n") == [0, 1, BAD, 3, 4, 5]


@pytest.mark.parametrize("writer", [pa.ipc.new_file, pa.ipc.new_stream])
def test_a_damaged_arrow_batch_costs_only_its_rows(writer):
    assert places(ipc_bytes(text_with_damage(), writer, rows=2), "n") == [0, 1, BAD, BAD, 4, 5]


@pytest.mark.parametrize(("adapter", "write"), [(ParquetFormat, parquet_bytes), (ArrowFormat, ipc_bytes)])
def test_a_failing_stream_is_not_damage(adapter, write):
    class Failing(io.BytesIO):
        def read(self, size=-1):
            if 0 < self.tell() < 100_000 and size > 50_000:
                raise OSError("the disk is gone")
            return super().read(size)

    with pytest.raises(OSError, match="the disk is gone"):
        list(adapter().read(Failing(write(pa.table({"n": range(100_000)}))), SKIP))


def lost_in_silence(data, format, rows):
    """Whether one count in `skipped` hides several of `rows`, with no word of an unread rest."""
    documents = hk.read(data, format=format, on_error="skip")
    with warnings.catch_warnings(action="ignore", category=hk.UnreadWarning):
        found = list(documents)
    lost = sum(row not in found for row in rows)
    return 0 < documents.skipped.count < lost and not documents.skipped.unread


@pytest.mark.parametrize("indent", [None, 0, 2, "a line each"])
@pytest.mark.parametrize("rows", [ROWS[:3], [{"n": n} for n in range(4)], ["a", "b", "c", "d"]])
def test_no_stray_or_lost_mark_hides_the_items_of_a_json_array(rows, indent):
    lines = "[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n"
    text = lines if indent == "a line each" else json.dumps(rows, indent=indent)
    for at in range(1, len(text)):
        changed = [text[:at] + mark + text[at:] for mark in '{}[]"']
        for damaged in [*changed, text[:at] + text[at + 1 :]] if text[at] in '{}[]"' else changed:
            with suppress(ReadError):  # as for a second array
                assert not lost_in_silence(damaged.encode(), "json", rows), damaged


@pytest.mark.parametrize("in_array", [False, True])
def test_no_damaged_string_length_hides_messagepack_records(in_array):
    rows = [{"n": n, "note": "x" * 40, "done": True} for n in range(12)]
    data = msgpack.packb(rows) if in_array else b"".join(map(msgpack.packb, rows))
    at = data.index(b"\xd9\x28", 100) + 1
    for length in range(256):
        assert not lost_in_silence(data[:at] + bytes([length]) + data[at + 1 :], "msgpack", rows), length


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("lines.msgpack", b'{"n": 1}\n{"n": 2}\n'),
        ("numbers.msgpack", b"1\n2\n3\n"),
        ("stray.json", b'[{"n": 1}, [{"n": 2}, {"n": 3}]'),
        ("short.msgpack", msgpack.packb([{"n": n} for n in range(5)])[:-12]),
    ],
)
def test_a_command_that_left_records_unread_ends_with_status_3(name, content, cli, jsonl, tmp_path):
    (tmp_path / name).write_bytes(content)
    result = cli("schema", jsonl([{"n": 0}]), tmp_path / name, "--on-error", "skip")
    assert result.returncode == 3
    assert REST_UNREAD in result.stderr
