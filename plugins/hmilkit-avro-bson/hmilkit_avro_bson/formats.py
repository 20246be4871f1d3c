"""The two formats. Each imports its library when it reads."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import hmilkit as hk


class AvroFormat(hk.Format):
    """An object container file, which holds its schema. Each datum is a record."""

    name = "avro"
    suffixes = (".avro",)

    @classmethod
    def recognises(cls, head: bytes, options: hk.ReadOptions) -> bool:
        return head.startswith(b"Obj\x01")

    def read(self, stream: BinaryIO, options: hk.ReadOptions) -> Iterator[Any]:
        from hmilkit_avro_bson.avro_records import records_in

        return records_in(stream)


class BsonFormat(hk.Format):
    """Documents back to back, as mongodump writes them. No first bytes tell BSON for sure."""

    name = "bson"
    suffixes = (".bson",)

    def read(self, stream: BinaryIO, options: hk.ReadOptions) -> Iterator[Any]:
        from hmilkit_avro_bson.bson_records import records_in

        return records_in(stream)
