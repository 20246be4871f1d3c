"""Hive partitions: columns that a writer moved out of its files, into folders such as `year=2024`."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote

from hmilkit.chunks.chunker import is_table
from hmilkit.formats.contract import JsonLines
from hmilkit.formats.json.text import parse_lines

_NULL = "__HIVE_DEFAULT_PARTITION__"
_TYPED = (
    re.compile(r"true|false"),
    re.compile(r"0|-?[1-9]\d{0,17}", re.ASCII),
    re.compile(r"-?(0|[1-9]\d{0,14})(\.(0|\d*[1-9]))?", re.ASCII),
)
"""Spellings that lose nothing as a boolean or number, unlike "007" or the version "1.10"."""


def partition_of(path: str, below: str) -> dict[str, str]:
    """The keys and texts in a file's folders: those just above it, and those in `below`, the path's end."""
    if "=" not in path:
        return {}
    searched = below.count(os.sep)
    found: dict[str, str] = {}
    for height, folder in enumerate(reversed(os.path.dirname(path).split(os.sep))):
        key, equals, text = folder.partition("=")
        if not (key and equals) and height >= searched:
            break
        if key and equals and text != _NULL:
            found.setdefault(unquote(key), unquote(text))
    return dict(reversed(found.items()))


def typed(partitions: list[dict[str, str]]) -> list[dict[str, Any]]:
    """The partitions of all files. A key holds booleans or numbers if each of its texts is one."""
    texts = defaultdict[str, set[str]](set)
    for partition in partitions:
        for key, text in partition.items():
            texts[key].add(text)
    parsers = {
        key: json.loads if any(all(map(spelling.fullmatch, own)) for spelling in _TYPED) else str
        for key, own in texts.items()
    }
    return [{key: parsers[key](text) for key, text in partition.items()} for partition in partitions]


def with_partition(items: Iterable[Any], partition: dict[str, Any]) -> Iterator[Any]:
    """What an adapter yields, with `partition` in each object and table. A file's own value stays."""
    for item in items:
        if is_table(item):
            yield _with_columns(item, partition)
            continue
        for record in parse_lines(item)[0] if type(item) is JsonLines else [item]:
            yield partition | record if isinstance(record, dict) else record


def _with_columns(table: Any, partition: dict[str, Any]) -> Any:
    import pyarrow as pa

    for key, value in partition.items():
        if key not in table.schema.names:
            table = table.append_column(key, pa.repeat(value, table.num_rows))
    return table
