"""What a plain document is made of.

A document is None, bool, int, float, str, bytes or datetime, or a list or str-keyed dict of those.
Two subclasses carry what a format knows beyond that.
"""

from typing import Any

Document = Any

TEXT_KEY = "#text"
"""The field that holds an object's own scalar value, as an XML element's text beside its attributes."""

READING = "\0reading:"
"""Starts the keys under which a schema counts the several readings of one value."""


class Elements(list[Document]):
    """A list from a format that cannot tell one value from a list of one, such as XML.

    A path where these never hold more than one item is a plain field, not a bag.
    """

    __slots__ = ()


class Pairs(dict[str, Document]):
    """An object whose keys are declared to be data, such as a Protocol Buffers map."""

    __slots__ = ()
