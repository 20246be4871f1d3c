"""Protocol Buffers messages as plain documents, by a converter that is built once per type."""

import struct
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from google.protobuf import message_factory
from google.protobuf.descriptor import FieldDescriptor

from hmilkit.tree.documents import Document, Pairs
from hmilkit.tree.plain import instant, key_text

Converter = Callable[[Any], Document]

_FLOAT32 = struct.Struct("f")
_WRAPPERS = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")
_WRAPPER_TYPES = {f"google.protobuf.{name}Value" for name in _WRAPPERS}


def is_repeated(field: Any) -> bool:
    """Whether `field` is a list or a map."""
    return field.is_repeated if hasattr(field, "is_repeated") else field.label == field.LABEL_REPEATED


def is_map(field: Any) -> bool:
    """Whether `field` is a map."""
    return field.message_type is not None and field.message_type.GetOptions().map_entry


@lru_cache(maxsize=4096)
def message_converter(descriptor: Any) -> Converter:
    """The function that turns a message of one type into a document."""
    if descriptor.full_name in _WRAPPER_TYPES:
        unwrap = item_converter(descriptor.fields[0])
        return lambda message: unwrap(message.value) if unwrap else message.value
    if well_known := _WELL_KNOWN.get(descriptor.full_name):
        return well_known
    fields = _Fields()
    # A field that does not track presence has its zero value, although no byte says so.
    zeros = {}
    for field in descriptor.fields:
        if not (field.has_presence or is_repeated(field)):
            name, convert_zero = fields[field]
            zeros[name] = convert_zero(field.default_value) if convert_zero else field.default_value

    def convert(message: Any) -> Document:
        document = zeros.copy()
        for field, value in message.ListFields():
            name, convert_value = fields[field]
            document[name] = convert_value(value) if convert_value else value
        return document

    return convert


def item_converter(field: Any) -> Converter | None:
    """The converter for one value of `field`, or None if the value is plain already."""
    if field.message_type is not None:
        return message_converter(field.message_type)
    if field.enum_type is not None:
        if field.enum_type.full_name == "google.protobuf.NullValue":
            return lambda number: None
        names = {value.number: value.name for value in reversed(field.enum_type.values)}
        return _EnumNames(names).__getitem__
    return shortest_float32 if field.type == FieldDescriptor.TYPE_FLOAT else None


@lru_cache(maxsize=4096)
def shortest_float32(value: float) -> float:
    """The shortest decimal that is the same float32: 0.1, not 0.10000000149011612."""
    for pattern in ("%.6g", "%.7g", "%.8g"):
        short = float(pattern % value)
        if _FLOAT32.unpack(_FLOAT32.pack(short))[0] == value:
            return short
    return float(f"{value:.9g}")


class _EnumNames(dict[int, str]):
    def __missing__(self, number: int) -> str:
        return str(number)


class _Fields(dict[Any, tuple[str, Converter | None]]):
    """Each field's key and converter, made on first sight. That serves recursive types and extensions."""

    def __missing__(self, field: Any) -> tuple[str, Converter | None]:
        self[field] = _key_of(field), _field_converter(field)
        return self[field]


def _key_of(field: Any) -> str:
    if not field.is_extension:
        return field.name
    owner = field.containing_type
    rivals = [*owner.fields, *owner.file.pool.FindAllExtensions(owner)]
    return field.name if sum(rival.name == field.name for rival in rivals) == 1 else f"[{field.full_name}]"


def _field_converter(field: Any) -> Converter | None:
    if is_map(field):
        value_of = item_converter(field.message_type.fields_by_name["value"]) or (lambda value: value)
        # The library's order changes from run to run.
        return lambda entries: Pairs({key_text(key): value_of(entries[key]) for key in sorted(entries)})
    convert = item_converter(field)
    if not is_repeated(field):
        return convert
    return (lambda items: list(map(convert, items[:]))) if convert else (lambda items: items[:])


def _any(message: Any) -> Document:
    """Unpacked if the descriptor set has its type, and opaque if not. The URL is never fetched."""
    name = message.type_url.rpartition("/")[2]
    try:
        descriptor = message.DESCRIPTOR.file.pool.FindMessageTypeByName(name)
    except KeyError:
        return {"@type": name, "value": message.value}
    content = message_converter(descriptor)(
        message_factory.GetMessageClass(descriptor).FromString(message.value)
    )
    return {"@type": name, **(content if isinstance(content, dict) else {"value": content})}


def _value(message: Any) -> Document:
    kind = message.WhichOneof("kind")
    if kind in (None, "null_value"):
        return None
    content = getattr(message, kind)
    return _struct(content) if kind == "struct_value" else _list(content) if kind == "list_value" else content


def _struct(message: Any) -> Document:
    return {key: _value(message.fields[key]) for key in sorted(message.fields)}


def _list(message: Any) -> Document:
    return list(map(_value, message.values))


_WELL_KNOWN: dict[str, Converter] = {
    "google.protobuf.Any": _any,
    "google.protobuf.Duration": lambda message: message.seconds + message.nanos / 1e9,
    "google.protobuf.ListValue": _list,
    "google.protobuf.Struct": _struct,
    "google.protobuf.Timestamp": lambda message: instant(message.seconds, message.nanos),
    "google.protobuf.Value": _value,
}
