import io
import re
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import bson
import fastavro
import pytest
from hmilkit_avro_bson.formats import AvroFormat, BsonFormat

import hmilkit as hk
from hmilkit.testing import FormatCase, parametrize_with_checks

TREES = [{"name": name, "rings": [1.5, number]} for number, name in enumerate(["ash", "yew", "elm", "oak"])]
TREE_FIELDS = {"name": "string", "rings": {"type": "array", "items": "double"}}
MOMENT = datetime(2031, 4, 5, 6, 7, 8, tzinfo=UTC)
ID = UUID(int=7)


def avro(records, fields=TREE_FIELDS, **options):
    schema = {"type": "record", "name": "Row", "fields": [{"name": k, "type": v} for k, v in fields.items()]}
    fastavro.writer(written := io.BytesIO(), schema, records, **options)
    return written.getvalue()


def dump(documents):
    return b"".join(map(bson.encode, documents))


@parametrize_with_checks(
    FormatCase(AvroFormat, avro(TREES), TREES, avro(TREES, sync_interval=1)[:-25], "record 4"),
    FormatCase(BsonFormat, dump(TREES), TREES, dump(TREES)[:-3], "record 4"),
)
def test_conformance(check):
    check()


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"])
def test_avro_is_told_by_its_content_with_any_codec(codec):
    assert list(hk.read(avro(TREES, codec=codec))) == TREES


@pytest.mark.parametrize(
    ("kind", "written", "read"),
    [
        ({"type": "int", "logicalType": "date"}, date(2031, 4, 5), datetime(2031, 4, 5, tzinfo=UTC)),
        ({"type": "long", "logicalType": "timestamp-micros"}, MOMENT, MOMENT),
        ({"type": "long", "logicalType": "local-timestamp-millis"}, MOMENT.replace(tzinfo=None), MOMENT),
        ({"type": "int", "logicalType": "time-millis"}, time(7, 30), "07:30:00"),
        ({"type": "string", "logicalType": "uuid"}, ID, str(ID)),
        ({"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2}, Decimal("1.25"), 1.25),
    ],
)
def test_avro_values(kind, written, read):
    data = avro([{"all": [written, None]}], {"all": {"type": "array", "items": ["null", kind]}})
    [document] = hk.read(data)
    assert document == {"all": [read, None]}
    assert type(document["all"][0]) is type(read)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (bson.ObjectId("ab" * 12), "ab" * 12),
        (bson.Int64(5), 5),
        (bson.Decimal128("1.25"), 1.25),
        (bson.Binary.from_uuid(ID), str(ID)),
        (bson.Binary(b"\x01", 128), b"\x01"),
        (MOMENT, MOMENT),
        (bson.DatetimeMS(10**15), 1e12),
        (bson.Timestamp(MOMENT, 1), MOMENT),
        (re.compile("a+"), "a+"),
        (bson.Code("f()"), "f()"),
        (bson.DBRef("trees", bson.ObjectId("ab" * 12)), {"$ref": "trees", "$id": "ab" * 12}),
        (bson.MinKey(), None),
    ],
)
def test_bson_values(written, read):
    [document] = hk.read(dump([{"all": [written]}]), format="bson")
    assert document == {"all": [read]}
    assert type(document["all"][0]) is type(read)


@pytest.mark.parametrize(("name", "data"), [("avro", avro(TREES, sync_interval=1)), ("bson", dump(TREES))])
def test_a_damaged_record_spares_the_others(name, data):
    documents = hk.read(data.replace(b"yew", b"y\xffw"), format=name, on_error="skip")
    assert list(documents) == [TREES[0], *TREES[2:]]
    assert "record 2: invalid" in documents.skipped.messages[0]


def test_a_cut_in_avro_is_noticed_unless_a_block_ends_there():
    data = avro(TREES * 40, sync_marker=b"s" * 16, sync_interval=2000)
    start = data.index(b"s" * 16)
    for end in [*range(start, start + 40), *range(len(data) - 20, len(data))]:
        if not data[:end].endswith(b"s" * 16):
            with pytest.raises(hk.ReadError):
                list(hk.read(data[:end]))


def test_a_very_deep_avro_record_is_refused():
    header = avro([], {"next": ["null", "Row"]}, sync_marker=b"s" * 16)
    deep = b"\x02" * 500_000 + b"\x00"
    fastavro.schemaless_writer(size := io.BytesIO(), "long", len(deep))
    with pytest.raises(hk.ReadError, match=r"record 1: .*depth of 200"):
        list(hk.read(header + b"\x02" + size.getvalue() + deep + b"s" * 16))


def test_the_folder_of_a_dump_gives_only_its_documents(tmp_path):
    (tmp_path / "trees.bson").write_bytes(dump(TREES))
    (tmp_path / "trees.metadata.json").write_text('{"indexes": []}')
    (tmp_path / "prelude.json").write_text('{"ServerVersion": "8.0"}')
    assert list(hk.read(tmp_path)) == TREES
