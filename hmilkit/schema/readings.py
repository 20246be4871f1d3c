"""Puts both readings of JSON held in text, and of lists of names and values, into the documents to count.

Each such value becomes an object with a key for each reading, so that the choice between them can wait for
the whole schema. It depends on the value alone, and so not on where chunks end. A reading that would show a
dropped value is left out, which forces the other.
"""

import json
import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from hmilkit.errors import PathError
from hmilkit.tree.columns import Column
from hmilkit.tree.documents import READING, TEXT_KEY, Document, Pairs
from hmilkit.tree.embedded import PairKeys, by_name, json_in, pair_keys_among, pair_keys_of, starts_like_json
from hmilkit.tree.paths import ROOT, Path, Wild, advance
from hmilkit.tree.shred import check_depth

PLAIN = f"{READING}plain"
OPENED = f"{READING}json"
BY_NAME = f"{READING}pairs"
"""It is followed by the list's `PairKeys`, as JSON."""

Patterns = frozenset[Path]

_MOST_NESTED = 3
"""Each list of pairs inside another doubles what is counted."""
_BLANKS = b" \t\r\n"
_FIRST, _SECOND, _LAST = (
    np.isin(np.arange(256), list(marks + _BLANKS)) for marks in (b"{[", b'"{}[]-0123456789tfn', b"}]")
)


def has_readings(root: Column, patterns: Patterns) -> bool:
    """Whether `with_readings` may change any of the documents, told quickly from their columns."""
    reaches_inside = any(len(pattern) > 1 for pattern in patterns)
    columns = root.walk()
    items = {id(column.lists.items) for column in columns if column.lists}
    for column in columns:
        if (text := column.scalars.get("string")) and _holds_json(text.values, reaches_inside):
            return True
        is_item = id(column) in items
        if column.objects and column is not root:
            keys = tuple(column.objects.fields)
        elif column.maps and is_item:
            keys = tuple(column.maps.keys.unique().to_pylist())
        else:
            continue
        if pair_keys_among(keys) and (is_item or reaches_inside or _is_from_xml(keys)):
            return True
    return False


def _holds_json(texts: pa.Array, or_broken: bool) -> bool:
    offsets = np.frombuffer(texts.buffers()[1], np.int64)[texts.offset :][: len(texts) + 1]
    if offsets[0] == offsets[-1]:
        return False
    content = np.frombuffer(texts.buffers()[2], np.uint8)
    rows = np.flatnonzero(_FIRST[content.take(offsets[:-1], mode="clip")])
    if not len(rows):
        return False
    if not or_broken:
        rows = rows[
            _SECOND[content.take(offsets[rows] + 1, mode="clip")] & _LAST[content[offsets[rows + 1] - 1]]
        ]
    candidates = texts.take(rows).to_pylist()
    return any(starts_like_json(text) if or_broken else json_in(text) is not None for text in candidates)


def _is_from_xml(keys: Collection[str]) -> bool:
    """The JSON forms of XML write a list of one element as that element."""
    return TEXT_KEY in keys and any(key.startswith("@") for key in keys if isinstance(key, str))


def with_readings(documents: Sequence[Document], patterns: Patterns) -> list[Document]:
    """The documents to count. `patterns` name the keys whose values must not be counted."""
    return [
        _fields(document, patterns, ROOT, 0)
        if isinstance(document, dict)
        else _read(document, patterns, ROOT, 0)
        for document in documents
    ]


def pair_keys_in(key: str) -> PairKeys:
    """The keys that a reading `BY_NAME` was made with."""
    return PairKeys(*map(tuple, json.loads(key.removeprefix(BY_NAME))))


def addresses_items(pattern: Path, item_keys: Collection[str], pair: PairKeys) -> bool:
    """Whether `pattern` speaks of a list of pairs as a list, as `[*].Value` does."""
    if pattern[:1] == (Wild.DESCEND,):
        return pattern[1] in (*pair.names, *pair.values)
    return bool(pattern) and pattern[0] in item_keys


def both_ways(path: str) -> PathError:
    """The error for a list whose parts are given both by name and as items."""
    return PathError(
        f"the parts of the list '{path}' are given both by their names and by the keys of its items: "
        f"write them all like {path}.NAME or {path}.*.KEY, or all like {path}[*].KEY"
    )


def _read(value: Any, patterns: Patterns, path: Path, nested: int) -> Document:
    if isinstance(value, str):
        return _text(value, patterns, path, nested) if starts_like_json(value) else value
    if ROOT in patterns or not isinstance(value, (dict, list, tuple)):
        return value
    is_single = isinstance(value, dict)
    items: Any = [value] if is_single else value
    pair = pair_keys_of(items)
    if pair is None or (is_single and (isinstance(value, Pairs) or not pair.is_pair(value))):
        return _plain(value, patterns, path, nested)
    item_keys = {key for item in items if isinstance(item, dict) for key in item}
    as_list = {pattern for pattern in patterns if addresses_items(pattern, item_keys, pair)}
    named = by_name(items, pair)
    is_forced = _hides_by_name(named, patterns - as_list)
    if is_forced and as_list:
        raise both_ways(".".join(map(str, path)))
    is_recursive = bool(path) and path[-1] in item_keys
    is_unlikely = is_recursive or nested >= _MOST_NESTED or (is_single and not _is_from_xml(value))
    if as_list or (is_unlikely and not is_forced):
        return _plain(value, patterns, path, nested)
    readings = {BY_NAME + json.dumps(pair): _fields(named, patterns, path, nested + 1)}
    return readings if is_forced else readings | {PLAIN: _plain(value, patterns, path, nested + 1)}


def _plain(value: Any, patterns: Patterns, path: Path, nested: int) -> Document:
    if isinstance(value, dict):
        return _fields(value, patterns, path, nested)
    items = [
        _fields(item, patterns, path, nested)
        if isinstance(item, dict)
        else _read(item, patterns, path, nested)
        for item in value
    ]
    return type(value)(items) if isinstance(value, list) else items


def _fields(value: dict[Any, Document], patterns: Patterns, path: Path, nested: int) -> Document:
    check_depth(path, len(path))
    fields = Pairs() if isinstance(value, Pairs) else {}
    for key, child in value.items():
        if isinstance(child, dict | list | tuple) or (isinstance(child, str) and starts_like_json(child)):
            child = _read(child, _below(patterns, key), (*path, key), nested)
        fields[key] = child
    return fields


def _below(patterns: Patterns, key: str) -> Patterns:
    return patterns if key == TEXT_KEY else advance(patterns, key)


def _text(text: str, patterns: Patterns, path: Path, nested: int) -> Document:
    if ROOT in patterns or (TEXT_KEY,) in patterns:
        return text
    opened = json_in(text)
    if opened is None:
        return {OPENED: None} if _may_hide(text, patterns) else text
    readings = {OPENED: _read(opened, patterns, path, nested)}
    return readings if _hides(opened, patterns) else readings | {PLAIN: text}


def _may_hide(broken: str, patterns: Patterns) -> bool:
    """Whether JSON that is cut short, or otherwise broken, spells the last key of a pattern."""
    keys = ([step for step in pattern if isinstance(step, str)] for pattern in patterns)
    return any(re.search(rf"""["']{re.escape(own[-1])}["'\\]""", broken) for own in keys if own)


def _hides_by_name(named: Pairs, patterns: Patterns) -> bool:
    """Whether a pattern leads through one of the names to something."""
    by_any = advance(patterns, Wild.VALUES)
    return bool(patterns) and any(
        _hides(value, advance(patterns, name) - by_any) for name, value in named.items()
    )


def _hides(value: Document, patterns: Patterns) -> bool:
    """Whether a pattern names something in `value`, in any reading."""
    if not patterns or ROOT in patterns:
        return bool(patterns)
    if isinstance(value, str):
        opened = json_in(value)
        return _hides(opened, patterns) or (
            opened is None and starts_like_json(value) and _may_hide(value, patterns)
        )
    if isinstance(value, dict):
        if any(_hides(child, _below(patterns, key)) for key, child in value.items()):
            return True
        pair = pair_keys_of([value])
        return pair is not None and _hides_by_name(by_name([value], pair), patterns)
    return isinstance(value, list | tuple) and any(_hides(item, patterns) for item in value)
