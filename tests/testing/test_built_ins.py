"""Every built-in passes the checks that plugins get."""

import io
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
from google.protobuf import proto, wrappers_pb2

import hmilkit as hk
from hmilkit.plugin.component import HOOKS
from hmilkit.plugin.registry import BUILT_IN, default_registry
from hmilkit.testing import FormatCase, InputCase, LeafCase, parametrize_with_checks
from hmilkit.testing.cases import component_of
from tests.formats.writers import WRITERS

RECORDS = [{"name": "ash", "sizes": [1, 2]}, {"name": "ýew", "sizes": [3]}]
DATES = ["2031-04-05", "2031-04-06T07:08:09Z", "1999-12-31T23:59:59+02:00"]
LEAF_VALUES = {
    "date": DATES,
    "vector": [[1, 2.5, -3], [0, 0, 0], [4, None, 1e6]],
    "prefix": ["SALE-17", "REFUND-4", "x"],
    "ngram": ["two words", "", "Žluťoučký kůň", b"\x00\xff", "a"],
}
NUMBERS = [0, 1, 2.5, -7, "12", 1e9]


def built_in(kind):
    entries = default_registry().entries(kind)
    return {entry.component.name: entry.component for entry in entries if entry.distribution == BUILT_IN}


def written(writer):
    with TemporaryDirectory() as folder:
        return Path(WRITERS[writer](RECORDS, folder)[0]).read_bytes()


def format_cases():
    formats, lines = built_in("format"), written("json")
    table, arrow, delimited = pa.Table.from_pylist(RECORDS), io.BytesIO(), io.BytesIO()
    with pa.ipc.new_stream(arrow, table.schema) as writer:
        writer.write_table(table)
    messages = [wrappers_pb2.StringValue(value=text) for text in ("ash", "yew")]
    for message in messages:
        proto.serialize_length_prefixed(message, delimited)
    texts, typed = ["ash", "yew"], {"message": wrappers_pb2.StringValue}
    framed, single = delimited.getvalue(), messages[0].SerializeToString()
    elements = [{"@n": "1"}, {"@n": "2"}]
    rows = [{"n": 1, "name": "ash"}, {"n": 2, "name": "007"}]
    cases = {
        "json": (json.dumps(RECORDS).encode(), RECORDS, b'[{"a": 1},\n{"a": }]', "line 2"),
        "jsonl": (lines, RECORDS, lines + b"{oops}\n", "line 3"),
        "msgpack": (written("msgpack"), RECORDS, written("msgpack")[:-1], "record 2"),
        "parquet": (written("parquet"), RECORDS, written("parquet")[:-9], "record 1"),
        "arrow": (arrow.getvalue(), RECORDS, arrow.getvalue()[:-30], "record 1"),
        "csv": (b"n,name\n1,ash\n2,007\n", rows, b"n,name\n1,ash\n2\n", "line 3"),
        "tsv": (b"n\tname\n1\tash\n2\t007\n", rows, b"n\tname\n1\tash\n2\n", "line 3"),
        "xml": (b'<r><e n="1"/><e n="2"/></r>', elements, b"<r><e/>\n<e></r>", "line 2", {"records": "e"}),
        "protobuf": (framed, texts, framed[:-1], "record 2", typed),
        "protobuf-delimited": (framed, texts, framed[:-1], "record 2", typed),
        "protobuf-single": (single, texts[:1], single[:-1], "record 1", typed),
    }
    return [FormatCase(formats[name], *case) for name, case in cases.items()]


SUBJECTS = [
    *format_cases(),
    InputCase(hk.CategoryInput(["a", "7"]), ["a", "other", 7]),
    InputCase(hk.NumberInput(), NUMBERS),
    InputCase(hk.NumberInput(pattern="([0-9]+) kg"), ["net 12 kg"]),
    InputCase(hk.TextInput(), LEAF_VALUES["ngram"]),
    InputCase(hk.TimeInput(), DATES),
    InputCase(hk.VectorInput(3), LEAF_VALUES["vector"]),
    *(LeafCase(leaf, LEAF_VALUES.get(name, NUMBERS)) for name, leaf in built_in("leaf").items()),
    *built_in("aggregation").values(),
    *built_in("layer").values(),
]


@parametrize_with_checks(*SUBJECTS)
def test_built_in(check):
    check()


def test_no_built_in_is_left_out():
    everything = {component for kind in HOOKS for component in built_in(kind).values()}
    assert set(map(component_of, SUBJECTS)) == everything
