"""Writes the same records in each of the five formats.

The records must be objects that all five can express: one kind of value at each path, keys that are
identifiers, no list directly in a list and no null in a list.
"""

import json
import random
from pathlib import Path
from xml.etree import ElementTree

import msgpack
import pyarrow as pa
import pyarrow.parquet as pq
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory, proto

Field = descriptor_pb2.FieldDescriptorProto
SCALAR_TYPES = {
    pa.bool_(): Field.TYPE_BOOL,
    pa.int64(): Field.TYPE_INT64,
    pa.float64(): Field.TYPE_DOUBLE,
    pa.string(): Field.TYPE_STRING,
    pa.null(): Field.TYPE_STRING,
}


def write_json(records, folder):
    path = Path(folder, "records.jsonl")
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path, {}


def write_msgpack(records, folder):
    path = Path(folder, "records.msgpack")
    path.write_bytes(b"".join(map(msgpack.packb, records)))
    return path, {}


def write_xml(records, folder):
    def add(parent, name, value):
        if isinstance(value, list):
            for item in value:
                add(parent, name, item)
        elif isinstance(value, dict):
            element = ElementTree.SubElement(parent, name)
            for key, child in value.items():
                add(element, key, child)
        elif value is not None:
            ElementTree.SubElement(parent, name).text = value if isinstance(value, str) else json.dumps(value)

    root = ElementTree.Element("records")
    add(root, "record", list(records))
    ElementTree.indent(root)
    path = Path(folder, "records.xml")
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
    return path, {"records": "record"}


def write_parquet(records, folder):
    path = Path(folder, "records.parquet")
    pq.write_table(pa.Table.from_struct_array(pa.array(records)), path)
    return path, {}


def parquet_bytes(table, **options):
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, **options)
    return sink.getvalue().to_pybytes()


def ipc_bytes(table, writer=pa.ipc.new_file, rows=None, **options):
    sink = pa.BufferOutputStream()
    with writer(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as output:
        output.write_table(table, rows)
    return sink.getvalue().to_pybytes()


def write_protobuf(records, folder):
    """Length-delimited proto2, where every field tracks presence."""
    file = descriptor_pb2.FileDescriptorProto(name="records.proto", package="sample")

    def declare(struct):
        message = file.message_type.add(
            name=f"Part{len(file.message_type)}" if file.message_type else "Record"
        )
        for number, column in enumerate(struct, 1):
            repeated = pa.types.is_list(column.type)
            kind = column.type.value_type if repeated else column.type
            label = Field.LABEL_REPEATED if repeated else Field.LABEL_OPTIONAL
            field = message.field.add(name=column.name, json_name=column.name, number=number, label=label)
            field.type = SCALAR_TYPES.get(kind, Field.TYPE_MESSAGE)
            if pa.types.is_struct(kind):
                field.type_name = f".sample.{declare(kind)}"
        return message.name

    declare(pa.array(records).type)
    added = descriptor_pool.DescriptorPool().AddSerializedFile(file.SerializeToString())
    record_class = message_factory.GetMessageClass(added.message_types_by_name["Record"])
    path, descriptor = Path(folder, "records.pbd"), Path(folder, "records.desc")
    descriptor.write_bytes(descriptor_pb2.FileDescriptorSet(file=[file]).SerializeToString())
    with path.open("wb") as output:
        for record in records:
            proto.serialize_length_prefixed(json_format.ParseDict(record, record_class()), output)
    return path, {"descriptor": descriptor, "message": "sample.Record"}


WRITERS = {
    "json": write_json,
    "xml": write_xml,
    "msgpack": write_msgpack,
    "protobuf": write_protobuf,
    "parquet": write_parquet,
}
"""Each takes records and a folder, and returns a path and the options that `read` needs for it."""


def sample_records(count, seed=0):
    """Orders with text, numbers, booleans, dates, an optional object and bags of bags."""
    rng = random.Random(seed)

    def line():
        tags = rng.sample(["fresh", "frozen", "bulk", "crème", "a<b&c"], rng.randrange(4))
        return {"item": f"item {rng.randrange(300)}", "count": rng.randrange(9), "tags": tags}

    def order():
        address = {"town": rng.choice(["Brno", "Ústí", "Leeds"]), "floor": rng.randrange(-1, 9)}
        return {
            "placed": f"2031-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}T{rng.randrange(24):02}:00:00Z",
            "total": round(rng.uniform(1, 500), 2),
            "express": rng.random() < 0.3,
            "address": address if rng.random() < 0.8 else None,
            "lines": [line() for _ in range(rng.randrange(6))],
        }

    return [order() for _ in range(count)]
