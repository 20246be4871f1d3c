"""A document as a tree of the values that a model reads, from which any of them can be left out."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from hmilkit.batch.layout import Layout, Node
from hmilkit.tree.documents import TEXT_KEY, Document, Elements
from hmilkit.tree.paths import ROOT, Path, advance
from hmilkit.tree.plain import key_text


@dataclass(slots=True)
class Part:
    """A leaf, or an object or list with `size` leaves below it. A number vector is one leaf."""

    path: Path
    """The place in the original document, with list indices."""
    value: Document
    size: int = 1
    children: Sequence["Part"] = ()
    ordered: bool = False

    @classmethod
    def holding(cls, path: Path, children: list["Part"], ordered: bool) -> "Part | None":
        """The object or list of `children`. In an ordered list, null holds the place of an absent item."""
        if not children:
            return None
        last = children[-1].path[-1]
        value: Any
        if isinstance(last, int) and not ordered:
            value = [child.value for child in children]
        else:
            value = {child.path[-1]: child.value for child in children}
            value = list(map(value.get, range(last + 1))) if isinstance(last, int) else value
        return cls(path, value, sum(child.size for child in children), children, ordered)

    def only(self, kept: np.ndarray) -> "Part | None":
        """The part with just the leaves in the mask `kept`, or None if there are none."""
        if kept.all():
            return self
        return self._only([0, *kept.cumsum().tolist()], 0)

    def _only(self, kept_before: list[int], start: int) -> "Part | None":
        children = []
        for child in self.children:
            count = kept_before[start + child.size] - kept_before[start]
            if own := count and (child if count == child.size else child._only(kept_before, start)):
                children.append(own)
            start += child.size
        return Part.holding(self.path, children, self.ordered)

    def leaves(self) -> Iterator["Part"]:
        """In the document's order."""
        stack = [self]
        while stack:
            part = stack.pop()
            if part.children:
                stack += reversed(part.children)
            else:
                yield part

    def seams(self) -> list[int]:
        """For each leaf but the last, the depth of the object or list that it shares with the next one."""
        depths: list[int] = []
        for child in self.children:
            if child.children:
                depths += child.seams()
            depths.append(len(self.path))
        return depths[:-1]


def parts_of(document: Document, layout: Layout) -> Part | None:
    """What the layout reads of a document, without XML's wrapping. None if it reads nothing."""
    return _read(document, layout.nodes[0], ROOT, frozenset(layout.ignored))


def _read(value: Document, node: Node, path: Path, ignored: frozenset[Path]) -> Part | None:
    value = _plain(value)
    if value is None:
        return None
    if isinstance(value, list):
        if node.vectors:
            return Part(path, list(map(_plain, value))) if value else None
        if node.items:
            items = [_item(item, node.items, (*path, at), ignored) for at, item in enumerate(value)]
            return Part.holding(path, items, node.items.position is not None)
        only = len(value) == 1 and _read(value[0], node, (*path, 0), ignored)
        return Part.holding(path, [only], False) if only else None
    if node.items:
        return _item(value, node.items, path, ignored)
    if not isinstance(value, dict):
        return Part(path, value) if node.slots and (TEXT_KEY,) not in ignored else None
    fields = (_field(key_text(key), child, node, path, ignored) for key, child in value.items())
    return Part.holding(path, list(filter(None, fields)), False)


def _field(key: str, value: Document, node: Node, path: Path, ignored: frozenset[Path]) -> Part | None:
    if key == TEXT_KEY:
        return _read(value, node, (*path, key), ignored)
    ignored = advance(ignored, key) if ignored else ignored
    if () in ignored:
        return None
    if key in node.fields:
        return _read(value, node.fields[key], (*path, key), ignored)
    if key in node.reshape.lifted and (below := _plain(value)) is not None:
        if not isinstance(below, list):
            return _item(below, node, (*path, key), ignored)
        items = [_item(item, node, (*path, key, at), ignored) for at, item in enumerate(below)]
        return Part.holding((*path, key), items, False)
    if node.values and key not in node.unused_keys and _plain(value) not in (None, []):
        return _item(value, node.values, (*path, key), ignored)
    return None


def _item(value: Document, node: Node, path: Path, ignored: frozenset[Path]) -> Part:
    """An item in which nothing is read still counts in its bag."""
    value = _plain(value)
    return _read(value, node, path, ignored) or Part(path, {} if isinstance(value, dict) else value)


def _plain(value: Document) -> Document:
    if type(value) in (str, int, float, list, bytes):
        return value
    if isinstance(value, Elements) and len(value) == 1:
        return _plain(value[0])
    if isinstance(value, Mapping):
        return value[TEXT_KEY] if len(value) == 1 and TEXT_KEY in value else dict(value)
    if isinstance(value, np.ndarray):
        return value.tolist()
    is_list = isinstance(value, Sequence | Set) and not isinstance(value, str | bytearray | memoryview)
    return list(value) if is_list else value
