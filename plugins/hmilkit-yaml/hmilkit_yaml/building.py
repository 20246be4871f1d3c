"""Builds plain documents from the parser's events, with no constructors and no recursion."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

import hmilkit as hk
from hmilkit_yaml.scalars import STANDARD, scalar, unknown_tag

MOST_GROWTH = 100
"""Aliases may make a document this many times its written size, beyond `FREE_GROWTH`."""
FREE_GROWTH = 100_000

_PARSER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_COLLECTION_TAGS = (None, "!", *(STANDARD + name for name in ("map", "seq", "set", "omap", "pairs")))


@dataclass(slots=True)
class _Node:
    value: Any
    text: str | None = None
    """A scalar as it is written, which is what a key becomes."""
    merges: bool = False
    size: int = 1
    """Values and characters, with aliases expanded."""
    depth: int = 0


@dataclass(slots=True)
class _Open:
    start: Any
    children: list[_Node] = field(default_factory=list)


class _TooDeepError(Exception):
    pass


def documents_in(text: bytes, first_line: int) -> Iterator[Any]:
    """The documents of a piece of a stream, up to a `BadRecord`. Empty ones are left out."""
    stack: list[_Open] = []
    anchors: dict[str, _Node] = {}
    line, aliased, document = 0, 0, None
    try:
        for event in yaml.parse(text, _PARSER):
            line = event.start_mark.line
            if isinstance(event, yaml.CollectionStartEvent):
                stack.append(_Open(event))
                if len(stack) > hk.MAX_DEPTH:
                    raise _TooDeepError
                if event.tag not in _COLLECTION_TAGS:
                    raise unknown_tag(event.tag)
            elif isinstance(event, yaml.NodeEvent | yaml.CollectionEndEvent):
                document = _finished(event, stack, anchors)
                # Counted as aliases are met, so that no merge copies more than the limit.
                aliased += document.size * isinstance(event, yaml.AliasEvent)
                if aliased > FREE_GROWTH + MOST_GROWTH * len(text):
                    cause = f"aliases make the document over {MOST_GROWTH} times its size"
                    yield hk.BadRecord(f"line {first_line + line}", cause, past_limit=True)
                    return
                if stack:
                    stack[-1].children.append(document)
            elif isinstance(event, yaml.StreamEndEvent | yaml.DocumentStartEvent) and document:
                if document.text != "":
                    yield document.value
                document = None
    except _TooDeepError:
        yield hk.BadRecord.too_deep(f"line {first_line + line}")
    except yaml.MarkedYAMLError as error:
        yield hk.BadRecord(f"line {first_line + error.problem_mark.line}", f"invalid YAML: {error.problem}")
    except yaml.reader.ReaderError as error:
        line = text.count(b"\n", 0, error.position)
        yield hk.BadRecord(f"line {first_line + line}", f"invalid YAML: {error.reason}")
    except ValueError as error:
        yield hk.BadRecord(f"line {first_line + line}", str(error))


def _finished(event: Any, stack: list[_Open], anchors: dict[str, _Node]) -> _Node:
    """The node that an alias, a scalar or the end of a collection completes."""
    if isinstance(event, yaml.AliasEvent):
        if event.anchor not in anchors:
            raise ValueError(f"the alias *{event.anchor} has no finished anchor before it")
        return anchors[event.anchor]
    if isinstance(event, yaml.ScalarEvent):
        value = scalar(event.value, event.tag, quoted=bool(event.style))
        node = _Node(value, event.value, event.value == "<<" and not event.style, 1 + len(event.value))
    else:
        opened = stack.pop()
        event, children = opened.start, opened.children
        value = (
            _mapping(children) if isinstance(event, yaml.MappingStartEvent) else [c.value for c in children]
        )
        depth = 1 + max((child.depth for child in children), default=0)
        if depth > hk.MAX_DEPTH:
            raise _TooDeepError
        node = _Node(value, size=1 + sum(child.size for child in children), depth=depth)
    if event.anchor:
        anchors[event.anchor] = node
    return node


def _mapping(children: list[_Node]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    own: dict[str, Any] = {}
    for key, child in zip(children[::2], children[1::2], strict=True):
        if key.text is None:
            raise ValueError("a key is a list or a mapping")
        if not key.merges:
            own[key.text] = child.value
            continue
        for source in reversed(child.value) if isinstance(child.value, list) else [child.value]:
            if not isinstance(source, dict):
                raise ValueError("<< needs a mapping, or a list of them")
            merged |= source
    return merged | own
