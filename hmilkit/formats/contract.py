"""The contract of a format adapter: a binary stream in, plain documents out."""

import base64
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO, ClassVar, Self

from hmilkit.errors import ModelFileError, ReadError
from hmilkit.limits import MAX_DEPTH, MAX_RECORD_BYTES
from hmilkit.plugin.component import Component


@dataclass(frozen=True)
class Expected:
    """What the model that will get the documents has learned, for a reader that would otherwise guess."""

    paths: frozenset[tuple[Any, ...]]
    text_keys: frozenset[str]
    """The keys, at any depth, at which it tells text such as `1.10` or `NA` from a number or a gap."""


@dataclass(frozen=True)
class ReadOptions:
    """How a source is read. A saved model remembers all but `on_error` and `expected`."""

    format: str | None = None
    records: str | None = None
    descriptor: bytes | None = field(default=None, repr=False)
    """A serialised Protocol Buffers descriptor set."""
    message: str | None = None
    on_error: str = "fail"
    bag_by: str | None = None
    bag_fields: tuple[str, ...] = ()
    """Paths in the records, such as the target, whose value belongs to their bag."""
    expected: Expected | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.on_error not in ("fail", "skip"):
            raise ReadError(f"on_error must be 'fail' or 'skip', not {self.on_error!r}")

    def to_json(self) -> dict[str, Any]:
        """The options that are set, as JSON values."""
        descriptor = base64.b64encode(self.descriptor).decode() if self.descriptor else None
        stored = {"format": self.format, "records": self.records, "message": self.message}
        bags = {"bag_by": self.bag_by, "bag_fields": list(self.bag_fields)}
        return {key: value for key, value in (stored | {"descriptor": descriptor} | bags).items() if value}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """The options that `to_json` wrote."""
        try:
            fields = tuple(stored.get("bag_fields", ()))
            texts = [value for key, value in stored.items() if key != "bag_fields"]
            if not all(isinstance(value, str) for value in (*texts, *fields)):
                raise TypeError("each must be text")
            descriptor = base64.b64decode(stored.get("descriptor", ""), validate=True) or None
            named: dict[str, Any] = {
                key: stored.get(key) for key in ("format", "records", "message", "bag_by")
            }
            return cls(descriptor=descriptor, bag_fields=fields, **named)
        except (AttributeError, TypeError, ValueError) as error:
            raise ModelFileError(f"the stored reading options are damaged: {error}") from None


@dataclass(frozen=True)
class BadRecord:
    """Stands in the place of a record that cannot be read. The host adds the file's name."""

    where: str
    """Such as "line 3" or "record 3 at byte 36"."""
    cause: str
    past_limit: bool = False

    @property
    def ends_file(self) -> bool:
        """Whether it stands for all the rest of its file, which is unread."""
        return self.cause.endswith(REST_UNREAD)

    @classmethod
    def too_deep(cls, where: str) -> Self:
        """A record nested beyond the limit."""
        return cls(where, f"the record is nested deeper than the limit of {MAX_DEPTH} levels", True)

    @classmethod
    def too_large(cls, where: str) -> Self:
        """A record beyond the size limit, after which nothing more is read."""
        cause = f"the record is larger than the limit of {MAX_RECORD_BYTES:,} bytes"
        return cls(where, cause + REST_UNREAD, True)


REST_UNREAD = "; nothing after it is read"
"""Ends the cause of a `BadRecord` where the start of the next record cannot be found."""


@dataclass(frozen=True)
class Notice:
    """Something that the user should know, and that is no record. The host logs it with the file's name."""

    text: str


@dataclass(frozen=True)
class JsonLines:
    """Whole JSON values in UTF-8, separated by white space and not parsed yet."""

    data: bytes
    first_line: int = 1


class Format(Component, ABC):
    """Reads one file format. The host opens, decompresses and names the files, and applies `on_error`."""

    kind = "format"
    suffixes: ClassVar[tuple[str, ...]] = ()
    """Lower case, with the dot, such as ".yaml"."""
    records_syntax: ClassVar[str | None] = None
    """None has the host apply `records` as a path to each document. An adapter that picks records
    itself says what `records` names, such as "element"; a model's remembered `records` carries over
    only between formats that say the same."""

    @classmethod
    def recognises(cls, head: bytes, options: ReadOptions) -> bool:
        """Whether input with no known suffix clearly has this format, from its first bytes."""
        return False

    @abstractmethod
    def read(self, stream: BinaryIO, options: ReadOptions) -> Iterator[Any]:
        """Yield, in order, plain documents, `BadRecord`s, `Notice`s, `pyarrow.RecordBatch`es or `JsonLines`.

        Raise an `HmilkitError` for what skipping cannot mend, such as a wrong option. Any other
        exception ends the file, and the host reports its rest as unread.
        """
