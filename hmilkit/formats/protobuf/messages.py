"""Parses the messages of one type, and notices when the bytes are not of that type."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from hmilkit.display import closest
from hmilkit.errors import ReadError
from hmilkit.formats.contract import BadRecord, Notice, ReadOptions
from hmilkit.formats.protobuf.types import message_class
from hmilkit.formats.protobuf.values import is_map, is_repeated, message_converter


class MessageReader:
    """Turns the bytes of each message into its documents."""

    def __init__(self, options: ReadOptions) -> None:
        if options.descriptor is None:
            raise ReadError(
                "Protocol Buffers need descriptor= or --descriptor: a descriptor set or a .proto file"
            )
        self._class = message_class(options.descriptor, options.message)
        self._type = self._class.DESCRIPTOR
        self._route = _route(self._type, options.records) if options.records else []
        last = self._route[-1] if self._route else None
        record_type = self._type if last is None else _value_field(last).message_type
        self._convert = message_converter(record_type)
        self._with_unknown = 0
        self._first_unknown = ""

    def parse(self, data: bytes) -> Any | None:
        """The message without its unknown fields, or None if `data` is no message."""
        try:
            message = self._class.FromString(data)
        except DecodeError:
            return None
        message.DiscardUnknownFields()
        return message

    def is_exact(self, data: bytes) -> bool:
        """Whether `data` is one message of the type, with no byte to spare."""
        message = self.parse(data)
        return message is not None and _size(message) == len(data)

    def documents(self, data: bytes, number: int, offset: int) -> Iterator[Any]:
        """The message itself, or the records inside it."""
        where = f"record {number} at byte {offset}"
        try:
            message = self._class.FromString(data)
        except DecodeError as error:
            yield self._refusal(error, where)
            return
        message.DiscardUnknownFields()
        records = [message]
        for field in self._route:
            records = [record for parent in records for record in _children(parent, field)]
        if _size(message) != len(data) and (cause := self._check_spare_bytes(data, message, records, where)):
            yield BadRecord(where, cause)
            return
        for position, record in enumerate(records, 1):
            try:
                yield self._convert(record)
            except (DecodeError, RecursionError) as error:  # from inside an Any
                yield self._refusal(error, f"{where}, item {position}" if self._route else where)

    def notice(self) -> Notice | None:
        """The warning about unknown fields, if any were left out."""
        if not self._with_unknown:
            return None
        return Notice(
            f"{self._with_unknown:,} message(s) have unknown fields, which are left out (first: "
            f"{self._first_unknown}); check the type {self._type.full_name} and the descriptor's version"
        )

    def _refusal(self, error: Exception, where: str) -> BadRecord:
        if isinstance(error, RecursionError) or "depth" in str(error).lower():
            return BadRecord(where, "the message is nested deeper than protobuf's limit of 100 levels", True)
        remedy = "check the message type, the framing, and that it is within 100 levels"
        return BadRecord(where, f"not a valid {self._type.full_name}; {remedy}")

    def _check_spare_bytes(self, data: bytes, known: Any, records: list[Any], where: str) -> str | None:
        """Why a message that lost bytes in parsing is bad, if it is. It may only be written unusually."""
        name = self._type.full_name
        whole = self._class.FromString(data)
        if _size(whole) != _size(known):
            numbers = sorted({field.field_number for field in UnknownFieldSet(whole)})
            listed = f"numbers {', '.join(map(str, numbers[:8]))}" if numbers else "in nested messages"
            if not (records and _has_content(known)):
                return f"it has only unknown fields ({listed}), so it is not a {name}; check the message type"
            self._with_unknown += 1
            self._first_unknown = self._first_unknown or f"{where}, {listed}"
        if _size(whole) < len(data) and not self._route:
            seen = Counter(field.field_number for field in UnknownFieldSet(Empty.FromString(data)))
            for field in self._type.fields:
                if seen[field.number] > 1 and not is_repeated(field):
                    return (
                        f"the field {field.name} is set {seen[field.number]} times, so several messages "
                        "run together; write each with its length before it"
                    )
        return None


def _size(message: Any) -> int:
    return len(message.SerializePartialToString())


def _has_content(message: Any) -> bool:
    """Whether any value is set, other than messages that are empty themselves."""
    return any(
        field.message_type is None
        or is_map(field)
        or any(map(_has_content, _children(message, field, value)))
        for field, value in message.ListFields()
    )


def _value_field(field: Any) -> Any:
    return field.message_type.fields_by_name["value"] if is_map(field) else field


def _children(message: Any, field: Any, value: Any = None) -> Any:
    if value is None:
        if not (is_repeated(field) or message.HasField(field.name)):
            return []
        value = getattr(message, field.name)
    if is_map(field):
        return [value[key] for key in sorted(value)]
    return value if is_repeated(field) else [value]


def _route(descriptor: Any, records: str) -> list[Any]:
    """The fields along a path such as "days[*].trips"."""
    route = []
    for name in records.removeprefix("$.").replace("[*]", "").removesuffix(".*").split("."):
        fields = {field.name: field for field in descriptor.fields if _value_field(field).message_type}
        if name not in fields:
            hint = f"; closest: {closest(name, list(fields))}" if fields else ""
            raise ReadError(
                f"records '{records}': {descriptor.full_name} has no message field '{name}'{hint}"
            )
        route.append(fields[name])
        descriptor = _value_field(fields[name]).message_type
    return route
