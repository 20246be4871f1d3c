import gzip
import io
import json
import struct
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from google import protobuf
from google.protobuf import descriptor_pb2, proto, type_pb2

from hmilkit.errors import LimitError, ReadError
from hmilkit.formats.contract import ReadOptions
from hmilkit.formats.protobuf.types import message_class
from hmilkit.sources.reader import read
from hmilkit.tree.documents import Pairs

ORCHARD = """
syntax = "proto3";
package orchard;
import "google/protobuf/any.proto";
import "google/protobuf/duration.proto";
import "google/protobuf/struct.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
import "orchard/old.proto";
enum Health { SOUND = 0; CANKER = 1; }
message Tree {
  int64 fruit_count = 1;
  Health health = 2;
  optional float height = 3;
  oneof place { int32 row = 4; string plot = 5; }
  map<int32, Health> by_year = 6;
  Tree graft = 7;
  repeated bytes marks = 8;
  google.protobuf.Timestamp planted = 9;
  google.protobuf.Duration rest = 10;
  google.protobuf.BoolValue netted = 11;
  google.protobuf.Struct notes = 12;
  google.protobuf.Any extra = 13;
}
message Grove { string name = 1; repeated Tree trees = 2; map<string, Tree> named = 3; }
message Label { string text = 20; }
"""
OLD = """
syntax = "proto2";
package orchard;
message Old { required int32 id = 1; optional int32 size = 2 [default = 5]; extensions 10 to 20; }
extend Old { repeated string tags = 10; optional int32 id = 11; }
"""
ZEROS = {"fruit_count": 0, "health": "SOUND"}


@pytest.fixture(scope="module")
def orchard(tmp_path_factory):
    folder = tmp_path_factory.mktemp("protos") / "orchard"
    folder.mkdir()
    (folder / "old.proto").write_text(OLD)
    (folder / "trees.proto").write_text(ORCHARD)
    descriptor = read(b"", descriptor=folder / "trees.proto").options.descriptor

    def documents(data, message="Tree", **options):
        data = data if isinstance(data, bytes) else data.SerializeToString()
        return list(read(data, descriptor=descriptor, message=message, **options))

    classes = {name: message_class(descriptor, name) for name in ("Tree", "Grove", "Label", "Old")}
    return SimpleNamespace(descriptor=descriptor, read=documents, **classes)


def delimited(*messages):
    output = io.BytesIO()
    for message in messages:
        proto.serialize_length_prefixed(message, output)
    return output.getvalue()


def test_presence(orchard):
    data = delimited(orchard.Tree(row=0, height=0), orchard.Tree(), orchard.Tree(fruit_count=2**60 + 1))
    expected = [ZEROS | {"row": 0, "height": 0.0}, ZEROS, ZEROS | {"fruit_count": 2**60 + 1}]
    assert orchard.read(data) == orchard.read(data, format="protobuf-delimited") == expected


def test_values(orchard):
    tree = orchard.Tree(health=9, height=0.1, by_year={2031: 1}, graft={"graft": {}}, marks=[b"\xff"])
    [document] = orchard.read(tree)
    graft = ZEROS | {"graft": ZEROS}
    values = {"health": "9", "height": 0.1, "by_year": {"2031": "CANKER"}, "marks": [b"\xff"]}
    assert document == ZEROS | values | {"graft": graft}
    assert type(document["by_year"]) is Pairs


def test_well_known_types(orchard):
    tree = orchard.Tree(planted={"seconds": 60}, rest={"seconds": 1, "nanos": 5 * 10**8}, netted={})
    tree.notes.update({"a": [1.5, None, {"b": True}]})
    tree.extra.Pack(orchard.Label(text="east"))
    assert orchard.read(tree)[0] == ZEROS | {
        "planted": datetime(1970, 1, 1, 0, 1, tzinfo=UTC),
        "rest": 1.5,
        "netted": False,
        "notes": {"a": [1.5, None, {"b": True}]},
        "extra": {"@type": "orchard.Label", "text": "east"},
    }
    odd = orchard.Tree(planted={"seconds": 2**50}, extra={"type_url": "x/other.Type", "value": b"\1"})
    assert orchard.read(odd) == [
        ZEROS | {"planted": 2.0**50, "extra": {"@type": "other.Type", "value": b"\1"}}
    ]


def test_proto2_presence_and_extensions(orchard):
    old = orchard.Old(id=0)
    extensions = old.DESCRIPTOR.file.extensions_by_name
    old.Extensions[extensions["tags"]].append("pear")
    old.Extensions[extensions["id"]] = 3
    assert orchard.read(old, "Old") == [{"id": 0, "tags": ["pear"], "[orchard.id]": 3}]


def test_records_of_a_field(orchard):
    grove = orchard.Grove(
        name="n", trees=[{"row": 1}, {"row": 2}], named={"a": orchard.Tree(graft={"row": 3})}
    )
    assert [tree["row"] for tree in orchard.read(grove, "Grove", records="trees")] == [1, 2]
    assert [
        tree["row"] for tree in orchard.read(delimited(grove, grove), "Grove", records="named.graft")
    ] == [3, 3]
    with pytest.raises(ReadError, match="no message field 'tree'; closest: trees"):
        orchard.read(grove, "Grove", records="tree")


def test_framing_is_told_for_large_input(orchard):
    trees = [orchard.Tree(plot="x" * 1000, fruit_count=n) for n in range(1500)]
    assert orchard.read(delimited(*trees)) == orchard.read(
        orchard.Grove(trees=trees), "Grove", records="trees"
    )


def prefixed(layout, *messages):
    bodies = [message.SerializeToString() for message in messages]
    return b"".join(struct.pack(layout, len(body)) + body for body in bodies)


@pytest.mark.parametrize("format", [None, "protobuf-delimited"])
@pytest.mark.parametrize("layout", [">xI", ">I", "<I", ">Q", "<Q", ">H", "<H"])
@pytest.mark.parametrize("size", [2, 300, 50_000])
def test_lengths_of_fixed_size_give_no_invented_messages(orchard, format, layout, size):
    trees = [orchard.Tree(), *(orchard.Tree(fruit_count=n, plot="p" * size) for n in range(30))]
    data = prefixed(layout, *trees)
    assert orchard.read(data, format=format) == orchard.read(delimited(*trees))
    with pytest.raises(ReadError, match=r"record 31 .*cut short"):
        orchard.read(data[:-1], format=format)


def test_grpc_framing(orchard):
    tree = orchard.Tree(row=4)
    assert orchard.read(prefixed(">xI", tree)) == [ZEROS | {"row": 4}]
    assert orchard.read(prefixed(">xI", *[orchard.Label(text="east")] * 2), on_error="skip") == []
    body = gzip.compress(tree.SerializeToString())
    with pytest.raises(ReadError, match="gRPC framing and are each compressed"):
        orchard.read(struct.pack(">BI", 1, len(body)) + body)


@pytest.mark.parametrize("empty", [1, 3, 4, 7])
def test_empty_messages_before_varints_are_kept(orchard, empty):
    trees = [orchard.Tree()] * empty + [orchard.Tree(row=4, fruit_count=2)] * 3
    assert len(orchard.read(delimited(*trees))) == len(trees)


def test_a_generated_class_describes_itself():
    data = type_pb2.Enum(name="e", source_context={"file_name": "f"}).SerializeToString()
    for options in ({"message": type_pb2.Enum}, {"descriptor": type_pb2.Enum}):
        assert next(iter(read(data, **options)))["source_context"] == {"file_name": "f"}


def test_wrong_input_is_never_silent(orchard, caplog):
    label, tree = orchard.Label(text="east"), orchard.Tree(fruit_count=1, plot="p")
    for data in (label, delimited(label, label)):
        with pytest.raises(ReadError, match=r"record 1 .*only unknown fields \(numbers 20\)"):
            orchard.read(data)
    with pytest.raises(ReadError, match="record 2 at byte 6: the message is cut short"):
        orchard.read(delimited(tree, tree)[:-1])
    with pytest.raises(ReadError, match="run together"):
        orchard.read(tree.SerializeToString() * 3)
    assert orchard.read(tree.SerializeToString() + label.SerializeToString())[0]["plot"] == "p"
    assert "<bytes>: 1 message(s) have unknown fields" in caplog.text


def test_limits(orchard):
    tree = inner = orchard.Tree()
    for _ in range(120):
        inner = inner.graft
    inner.row = 1
    names_depth = tuple(map(int, protobuf.__version__.split(".")[:2])) >= (7, 35)
    with pytest.raises(LimitError if names_depth else ReadError, match="100 levels"):
        orchard.read(tree)
    with pytest.raises(LimitError, match="larger"):
        orchard.read(b"\xff" * 5 + b"\1", format="protobuf-delimited")


def test_bad_descriptors_name_the_remedy(orchard, tmp_path):
    files = descriptor_pb2.FileDescriptorSet.FromString(orchard.descriptor)
    del files.file[0]
    (tmp_path / "bad.proto").write_text("message {")
    for options, cause in [
        ({"descriptor": files}, "lacks the import google/protobuf/any.proto.*--include_imports"),
        ({"descriptor": b"{}"}, "not a descriptor set"),
        ({"descriptor": tmp_path / "absent.desc"}, "cannot open"),
        ({"descriptor": tmp_path / "bad.proto"}, "cannot compile.*bad.proto:1"),
        ({"descriptor": orchard.descriptor, "message": "orchard.Tre"}, "closest: orchard.Tree"),
        ({"descriptor": orchard.descriptor}, "name the message type"),
        ({"format": "protobuf"}, "need descriptor="),
    ]:
        with pytest.raises(ReadError, match=cause):
            list(read(b"\x08\x01", on_error="skip", **options))


def test_remembered_options_serve_without_the_files(orchard):
    grove = orchard.Grove(trees=[{"row": 1}]).SerializeToString()
    trained = read(grove, descriptor=orchard.descriptor, message="Grove", records="trees", on_error="skip")
    expected = list(trained)
    remembered = ReadOptions.from_json(json.loads(json.dumps(trained.options.to_json())))
    assert remembered.on_error == "fail"
    assert list(read(grove, remembered=remembered)) == expected
    assert (
        list(read(orchard.Tree(row=1).SerializeToString(), message="Tree", remembered=remembered)) == expected
    )
    assert list(read(b'{"trees": [{}]}', remembered=remembered)) == [{"trees": [{}]}]
