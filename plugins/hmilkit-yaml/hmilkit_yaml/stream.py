"""Cuts a stream at its document markers, so that a bad document spares the others."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, BinaryIO

import hmilkit as hk

_MARKER = re.compile(rb"(---|\.\.\.)(\s|$)")
_NO_CONTENT = re.compile(rb"(\xef\xbb\xbf)?(%|\s*(#|$))")


class YamlFormat(hk.Format):
    """Each document is a record. If the only one is a sequence, its items are."""

    name = "yaml"
    suffixes = (".yaml", ".yml")

    @classmethod
    def recognises(cls, head: bytes, options: hk.ReadOptions) -> bool:
        return bool(re.match(rb"%YAML |---\s", head))

    def read(self, stream: BinaryIO, options: hk.ReadOptions) -> Iterator[Any]:
        records = _records(stream)
        first = list(islice(records, 2))
        yield from first[0] if len(first) == 1 and isinstance(first[0], list) else chain(first, records)


def _records(stream: BinaryIO) -> Iterator[Any]:
    from hmilkit_yaml.building import documents_in  # PyYAML is imported only when YAML is read

    piece, first_line, started = bytearray(), 1, False
    for number, line in enumerate(iter(lambda: stream.readline(hk.MAX_RECORD_BYTES + 1), b""), 1):
        marker = _MARKER.match(line)
        if marker and started:
            yield from documents_in(bytes(piece), first_line)
            piece, first_line, started = bytearray(), number, False
        if marker and marker[1] == b"...":
            line = line[3:]
        piece += line
        started = started or not _NO_CONTENT.match(line)
        if len(piece) > hk.MAX_RECORD_BYTES:
            yield hk.BadRecord.too_large(f"line {first_line}")
            return
    yield from documents_in(bytes(piece), first_line)
