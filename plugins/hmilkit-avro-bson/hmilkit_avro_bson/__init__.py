"""Avro and BSON files for hmilkit."""

import hmilkit as hk


@hk.hookimpl
def hmilkit_formats() -> list[type]:
    from hmilkit_avro_bson.formats import AvroFormat, BsonFormat

    return [AvroFormat, BsonFormat]
