"""BSON's documents as plain ones."""

from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import bson
from bson.binary import Binary
from bson.codec_options import CodecOptions, DatetimeConversion, TypeDecoder, TypeRegistry

import hmilkit as hk

_LENGTH_BYTES = 4
_UUID = 4
_UUID_BYTES = 16


def _binary(value: Binary) -> bytes | str:
    is_uuid = value.subtype == _UUID and len(value) == _UUID_BYTES
    return str(value.as_uuid()) if is_uuid else bytes(value)


_PLAIN: dict[type, Callable[[Any], Any]] = {
    bson.ObjectId: str,
    bson.Int64: int,
    bson.Code: str,
    Binary: _binary,
    bson.Decimal128: lambda number: float(number.to_decimal()),
    bson.Regex: lambda regex: regex.pattern,
    bson.Timestamp: lambda stamp: stamp.as_datetime(),
    bson.DatetimeMS: lambda moment: int(moment) / 1000,
    bson.DBRef: lambda reference: {key: _plain(value) for key, value in reference.as_doc().items()},
    bson.MinKey: lambda _: None,
    bson.MaxKey: lambda _: None,
}


def _plain(value: Any) -> Any:
    return _PLAIN[type(value)](value) if type(value) in _PLAIN else value


def _decoder(kind: type) -> TypeDecoder:
    members = {"bson_type": kind, "transform_bson": staticmethod(_PLAIN[kind])}
    return type(kind.__name__, (TypeDecoder,), members)()


_OPTIONS: CodecOptions[Any] = CodecOptions(
    tz_aware=True,
    datetime_conversion=DatetimeConversion.DATETIME_AUTO,
    type_registry=TypeRegistry(list(map(_decoder, _PLAIN))),
)


def records_in(stream: BinaryIO) -> Iterator[Any]:
    """Each document starts with its length, so a damaged one spares the others."""
    count = 0
    while prefix := stream.read(_LENGTH_BYTES):
        length = int.from_bytes(prefix, "little", signed=True)
        data = prefix + stream.read(max(length - _LENGTH_BYTES, 0))
        if length <= _LENGTH_BYTES or len(data) < length or data[-1]:
            raise ValueError("the BSON is cut short, or its length is damaged")
        count += 1
        try:
            yield bson.decode(data, _OPTIONS)
        except bson.errors.BSONError as error:
            yield hk.BadRecord(f"record {count}", f"invalid BSON: {error}")
