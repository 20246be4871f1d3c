"""Brings plain documents into the shape of a layout, before either filler sees them."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from hmilkit.batch.drift import NEW, Findings
from hmilkit.batch.layout import Layout, Node
from hmilkit.tree.documents import TEXT_KEY, Document, Elements, Pairs
from hmilkit.tree.embedded import by_name, json_in, starts_like_json
from hmilkit.tree.paths import parse_path
from hmilkit.tree.plain import KIND_OF, plain_value
from hmilkit.tree.reshape import Reshape


class Reshaper:
    """Opens JSON text and lists of pairs, which takes a visit to few nodes.

    Respelling keys and lifting deep items takes a visit to all, so it waits until a filler has met the need.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._nodes = {node.path: node for node in layout.nodes}
        self._opening: set[Node] = set()
        """The nodes at or above one that opens something."""
        for node in reversed(layout.nodes):
            if node.reshape.json or node.reshape.pairs or not self._opening.isdisjoint(node.children):
                self._opening.add(node)
        self._can_place = lru_cache(maxsize=4096)(self._has_place)

    @property
    def opens(self) -> bool:
        """Whether `opened` has anything to do."""
        return bool(self._opening)

    def opened(self, documents: list[Document]) -> list[Document]:
        """The documents with their JSON text and lists of pairs opened."""
        walk = _Walk(self._opening)
        return [walk.value(self._layout.nodes[0], document) for document in documents]

    def placed(self, documents: list[Document], lifts: bool = True) -> list[Document]:
        """Like `opened`, with keys in the layout's spelling, and items lifted to its deepest levels."""
        walk = _Walk(None, self._layout.dotted, lifts)
        return [walk.value(self._layout.nodes[0], document) for document in documents]

    def can_place(self, findings: Findings) -> bool:
        """Whether `placed` may find a place for one of the keys that were new to a filler."""
        return any(kind == NEW and self._can_place(path) for kind, path, _ in findings)

    def _has_place(self, path: str) -> bool:
        *parent, key = parse_path(path)
        node = self._nodes.get(tuple(parent))
        if node is None or not isinstance(key, str):
            return False
        is_dotted = self._layout.dotted and (key in node.dotted_starts or _known_start(node, key) is not None)
        return is_dotted or key in node.aliases or key in node.reshape.lifted


class _Walk:
    """Visits the nodes in `only`, or else all. It changes no document in place."""

    def __init__(self, only: set[Node] | None, dotted: bool = False, lifts: bool = False) -> None:
        self._only = only
        self._dotted = dotted
        self._lifts = lifts

    def value(self, node: Node, value: Document) -> Document:
        if self._only is not None and node not in self._only:
            return value
        if type(value) not in KIND_OF:
            value = plain_value(value, node.path)
        if node.reshape:
            value = _opened(node.reshape, value)
        if isinstance(value, list | tuple):
            kind = Elements if isinstance(value, Elements) else list
            if node.items:
                return kind([self.value(node.items, item) for item in self._lifted(node.items, value)])
            return kind([self.value(node, value[0])]) if len(value) == 1 and not node.vectors else value
        if node.items and value is not None:
            items = [self.value(node.items, item) for item in self._lifted(node.items, [value])]
            return items[0] if len(items) == 1 and not isinstance(items[0], list | tuple) else items
        return self._object(node, value) if isinstance(value, dict) else value

    def _object(self, node: Node, value: dict[str, Document]) -> Document:
        if self._only is None and not node.values:
            value = self._respelled(node, value)
        fields = Pairs() if isinstance(value, Pairs) else {}
        for key, child in value.items():
            below = node if key == TEXT_KEY else node.fields.get(key, node.values)
            fields[key] = child if below is None else self.value(below, child)
        return fields

    def _respelled(self, node: Node, value: dict[str, Document]) -> dict[str, Document]:
        """Where two keys come to the same, the one that was spelled as in the layout counts."""
        fields = {}
        nested: dict[str, dict[str, Document]] = {}
        entries = list(value.items())
        for key, child in entries:
            if child is None:
                continue
            if node.knows(key) or not isinstance(key, str):
                fields[key] = child
            elif key in node.aliases:
                fields.setdefault(node.aliases[key], child)
            elif self._dotted and key in node.dotted_starts and isinstance(child, Mapping):
                inner = ((f"{key}.{own}", each) for own, each in child.items())
                entries += [entry for entry in inner if value.get(entry[0]) is None]
            elif self._dotted and (start := _known_start(node, key)) is not None:
                nested.setdefault(start, {})[key[len(start) + 1 :]] = child
            else:
                fields[key] = child
        for key, parts in nested.items():
            if (own := fields.get(key)) is None or isinstance(own, dict):
                fields[key] = parts | (own or {})
        return fields

    def _lifted(self, node: Node, items: Any) -> Any:
        """The items, and after them all generations below them for which the layout has no level."""
        links = node.reshape.lifted
        if not (self._lifts and links):
            return items
        items = list(items)
        for at, item in enumerate(items):
            if isinstance(item, dict):
                items[at] = fields = dict(self._respelled(node, item))
                for key in links:
                    below = fields.pop(key, None)
                    items += below if isinstance(below, list | tuple) else [] if below is None else [below]
        return items


def _opened(reshape: Reshape, value: Document) -> Document:
    if reshape.json:
        value = _with_json_opened(value, reshape.guarded)
    if reshape.pairs and isinstance(value, list | tuple):
        return by_name(value, reshape.pairs) if value else value
    return by_name([value], reshape.pairs) if reshape.pairs and reshape.pairs.is_pair(value) else value


def _with_json_opened(value: Document, guarded: bool) -> Document:
    """The text may be in a list of one, and be that of an element with attributes."""
    element = value[0] if isinstance(value, list | tuple) and len(value) == 1 else value
    text = element.get(TEXT_KEY) if isinstance(element, dict) else element
    if not isinstance(text, str) or not starts_like_json(text):
        return value
    opened = json_in(text)
    if opened is None and not guarded:
        return value
    if not isinstance(element, dict) or len(element) == 1:
        return opened
    others = {key: child for key, child in element.items() if key != TEXT_KEY}
    return [*opened, others] if isinstance(opened, list) else others | (opened or {})


def _known_start(node: Node, key: str) -> str | None:
    """The part of `key` before its first dot, if the node has that key."""
    start, dot, _ = key.partition(".")
    return start if dot and node.knows(start) else None
