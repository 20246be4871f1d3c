"""The built-in formats. Each imports its library only when it reads."""

from hmilkit.formats.arrow.adapter import ArrowFormat, ParquetFormat
from hmilkit.formats.contract import Format
from hmilkit.formats.json.adapter import JsonFormat, JsonLinesFormat
from hmilkit.formats.msgpack import MessagePackFormat
from hmilkit.formats.protobuf.adapter import DelimitedProtobufFormat, ProtobufFormat, SingleProtobufFormat
from hmilkit.formats.xml.adapter import XmlFormat

# Input with no known suffix has the first format here that recognises it.
FORMATS: list[type[Format]] = [
    ParquetFormat,
    ArrowFormat,
    JsonFormat,
    JsonLinesFormat,
    XmlFormat,
    ProtobufFormat,
    DelimitedProtobufFormat,
    SingleProtobufFormat,
    MessagePackFormat,
]
