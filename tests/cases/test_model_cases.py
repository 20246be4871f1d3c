"""Bags that trip up pooling, and the model's side of XML, MessagePack and Protocol Buffers."""

import msgpack
import pytest
import torch
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, proto, text_format

import hmilkit as hk
from tests.extraction.outputs import Probe, assert_close


def test_the_size_of_a_bag_of_equal_items_shows():
    documents = [{"coins": ["copper"] * count} for count in (1, 2, 5)]
    for copies in (1, 10):  # with more documents the item is constant, and only counted
        assert len(Probe(documents * copies)(documents).unique(dim=0)) == 3


@pytest.mark.parametrize("aggregation", ["mean", "max", "sum", "lse", "pnorm"])
def test_empty_bags_alone_and_together(aggregation):
    documents = [{"racks": []}, {"racks": [{"bottles": []}]}, {"racks": [{"bottles": [-2, -5, -6]}, {}]}, {}]
    extractor = hk.suggest_extractor(hk.infer_schema(documents))
    network, batch = hk.reflect(extractor, width=16, aggregation=aggregation), extractor(documents)
    together = network(batch)
    assert torch.isfinite(together).all()
    assert_close(torch.cat([network(extractor([each])) for each in documents]), together)
    assert_close(torch.cat([network(batch[row]) for row in range(4)]), together)
    assert network(extractor([])).shape == network(batch[:0]).shape == (0, 16)


@pytest.mark.parametrize("upstream", [1.0, -1.0])
def test_tied_maxima_share_one_gradient(upstream):
    items = torch.tensor([[4.0], [4], [4], [0], [-1], [-3], [-7]], requires_grad=True)
    top = hk.Bags.of_sizes([3, 2, 2]).max(items)
    top.backward(torch.full_like(top, upstream))
    assert top.flatten().tolist() == [4, 0, -3]
    assert [part.sum().item() for part in items.grad.split([3, 2, 2])] == [upstream] * 3


ONE, MANY, NONE = b"<pen><hen>a</hen></pen>", b"<pen><hen>a</hen><hen>b</hen></pen>", b"<pen/>"


@pytest.mark.parametrize("files", [[ONE, MANY, NONE], [NONE, ONE, MANY], [MANY, NONE, ONE]])
def test_xml_one_or_many_is_a_bag(files):
    probe = Probe(files)
    assert probe.schema["hen"].lengths == {1: 1, 2: 1}
    assert not any(probe.schema[path].notes for path in probe.schema.paths)
    assert_close(probe([ONE, MANY]), probe([{"hen": ["a"]}, {"hen": ["b", "a"]}]))


def test_xml_paths_stay_plain_with_or_without_attributes():
    files = [b'<r id="a"><year>1990</year></r>', b'<r><year era="ce">1995</year></r>']
    probe = Probe(files)
    assert probe.schema.paths == ["$", "@id", "year", "year.@era"]
    assert_close(probe(files[:1]), probe([{"@id": "a", "year": 1990}]))
    assert not probe.drift(files).new_paths


def test_xml_mixed_content_and_namespaces_reach_the_model():
    def note(text, prefix="p"):
        return f'<{prefix}:n xmlns:{prefix}="urn:notes">{text}</{prefix}:n>'.encode()

    probe = Probe([note("foot<p:b>x</p:b>ball"), note("football<p:b>y</p:b>")])
    outputs = probe(
        [note("foot<p:b>x</p:b>ball"), note("foot<q:b>x</q:b>ball", "q"), note("football<p:b>x</p:b>")]
    )
    assert_close(outputs[0], outputs[1])
    assert not torch.allclose(outputs[0], outputs[2])


def test_xml_encodings_give_one_category():
    def tea(encoding):
        return f'<?xml version="1.0" encoding="{encoding}"?><r><s>café</s></r>'.encode(encoding)

    assert hk.infer_schema([tea("utf-8"), tea("iso-8859-1"), tea("utf-16")])["s"].commonest == [("café", 3)]


def test_messagepack_bytes_times_and_extensions():
    def record(n, seconds):
        return msgpack.packb(
            {"mac": b"\xff%d" % n, "at": msgpack.Timestamp(seconds), "x": msgpack.ExtType(5, b"ab")}
        )

    data = record(1, 1_900_000_000) + record(2, 1_900_090_000)
    probe = Probe(data)
    assert [probe.schema[path].kinds for path in ("mac", "at", "x")] == [
        {"bytes": 2},
        {"time": 2},
        {"bytes": 2},
    ]
    assert [leaf.name for leaf in probe.extractor["at"].leaves] == ["date"]
    assert probe.drift(record(1, 2**40)).wrong_kinds == {"at": 1}


PARCEL = """
name: "parcel.proto" syntax: "proto3" package: "post"
enum_type { name: "Speed" value { name: "SLOW" number: 0 } value { name: "FAST" number: 1 } }
message_type {
  name: "Parcel"
  field { name: "stamp_count" number: 1 type: TYPE_INT32 }
  field { name: "barcode" number: 2 type: TYPE_INT64 }
  field { name: "speed" number: 3 type: TYPE_ENUM type_name: ".post.Speed" }
  field { name: "kg" number: 4 type: TYPE_FLOAT }
  field { name: "locker" number: 5 type: TYPE_INT32 oneof_index: 0 }
  field { name: "fees" number: 6 label: LABEL_REPEATED type: TYPE_MESSAGE
          type_name: ".post.Parcel.FeesEntry" }
  oneof_decl { name: "place" }
  nested_type {
    name: "FeesEntry" options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_STRING } field { name: "value" number: 2 type: TYPE_INT32 }
  }
}
"""


def test_protocol_buffers_defaults_and_types(tmp_path):
    file = text_format.Parse(PARCEL, descriptor_pb2.FileDescriptorProto())
    added = descriptor_pool.DescriptorPool().AddSerializedFile(file.SerializeToString())
    parcel = message_factory.GetMessageClass(added.message_types_by_name["Parcel"])

    def stream(*messages):
        with (tmp_path / "parcels.pbd").open("wb") as output:
            for message in messages:
                proto.serialize_length_prefixed(message, output)
        return hk.read((tmp_path / "parcels.pbd").read_bytes(), message=parcel)

    full = parcel(stamp_count=3, barcode=2**60 + 1, speed=1, kg=0.1, locker=0, fees={"tax": 2})
    probe = Probe(
        stream(full, parcel(), full, parcel()), leaves={"barcode": "categorical", "kg": "categorical"}
    )
    assert (probe.schema["stamp_count"].absent, probe.schema["locker"].absent) == (0, 2)
    assert probe.schema["fees"].notes == ["keys are data"]
    as_json = {
        "stamp_count": 3,
        "barcode": str(2**60 + 1),
        "speed": "FAST",
        "kg": 0.1,
        "locker": 0,
        "fees": {"tax": 2},
    }
    assert_close(probe(stream(full)), probe([as_json]))
    assert probe.same(as_json, as_json | {"kg": 0.10000000149011612})
    drift = probe.drift(stream(parcel(speed=9, barcode=2**60, kg=float("nan"))))
    assert (drift.unseen, drift.wrong_kinds) == ({"speed": 1, "barcode": 1}, {"kg": 1})
