"""Values that a database's JSON export wraps in their type, as `{"$oid": "5f"}` and `{"N": "31"}`."""

from contextlib import suppress

from hmilkit.tree.documents import Document

_NUMBERS = {"$numberInt", "$numberLong", "$numberDouble", "$numberDecimal", "N"}
_AS_THEY_ARE = {"$oid", "$uuid", "$symbol", "$date", "S", "B", "BOOL", "L", "SS", "NS", "BS"}


def untyped(value: Document) -> Document:
    """`value` without the wrapping of MongoDB's Extended JSON or of DynamoDB."""
    if type(value) is list:
        return list(map(untyped, value))
    if type(value) is not dict or len(value) != 1:
        return value
    ((kind, inner),) = value.items()
    if kind in _NUMBERS and type(inner) is str:
        for number in (int, float):
            with suppress(ValueError):
                return number(inner)
    if kind == "NULL":
        return None
    return untyped(inner) if kind in _NUMBERS or kind in _AS_THEY_ARE else value
