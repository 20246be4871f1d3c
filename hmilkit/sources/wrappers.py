"""Tells documents that only wrap their records, such as `{"Records": [...]}`, from ordinary ones."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from hmilkit.tree.documents import Document, Elements
from hmilkit.tree.paths import Path, Wild, format_path, select, without_list_steps

_SAMPLED_ITEMS = 1000
_MOST_STEPS = 12
_PAYLOADS = ("_source", "node", "doc")
"""Where Elasticsearch, GraphQL and CouchDB put the document of each result."""
_PAGING = re.compile(
    r"@?_?(next|prev|last|first|total|page|per_?page|has_?(more|next)|start_?(at|index)|max_?(results|score)"
    r"|scroll|continuation|response_?metadata).*|.*(token|cursor)"
    r"|@?_?(count|offset|limit|links|meta|metadata|pagination|paging|took|timed_out|shards)",
    re.IGNORECASE,
)


@dataclass
class Place:
    """Where a sample of documents holds objects that could be records."""

    path: Path

    def option(self, syntax: str | None) -> str:
        """What `records` calls it in a format with this `records_syntax`."""
        keys = without_list_steps(self.path)
        if syntax == "element":
            return str(keys[-1]).rpartition(":")[2]
        return format_path(keys if syntax else self.path)


def has_value(documents: list[Document], path: Path) -> bool:
    """Whether one of the documents holds something at `path`."""
    found = (select(document, path) for document in documents)
    return any(len(own) if isinstance(own, list) else own is not None for own in found)


def places_in(documents: list[Document], wanted: Path | None) -> list[Place]:
    """The outermost lists whose objects have a value at `wanted`. With no such path, any list of objects."""
    return list(_places([each for each in documents if isinstance(each, dict)], (), wanted))


def _places(objects: list[dict[str, Document]], path: Path, wanted: Path | None) -> Iterator[Place]:
    children = defaultdict[str, list[Document]](list)
    for each in objects[:_SAMPLED_ITEMS]:
        for key, value in each.items():
            if isinstance(value, dict | list):
                children[key].append(value)
    for key, values in children.items():
        lists = [value if isinstance(value, list) else [value] for value in values]
        items = [item for each in lists for item in each[:_SAMPLED_ITEMS] if isinstance(item, dict)]
        repeats = any(map(_repeats, values))
        is_payload = key in _PAYLOADS and path[-1:] == (Wild.ITEMS,)
        if items and (repeats or is_payload) and (wanted is None or has_value(items, wanted)):
            yield Place((*path, key))
        elif len(path) < _MOST_STEPS:
            yield from _places(items, (*path, key, Wild.ITEMS) if repeats else (*path, key), wanted)


def _repeats(value: Document) -> bool:
    return len(value) > 1 if isinstance(value, Elements) else isinstance(value, list)


def own_field(documents: list[Document], place: Place) -> str | None:
    """A key beside the records whose value differs between the documents, and is not about paging."""
    objects = documents
    for step in without_list_steps(place.path):
        objects = [each for each in objects if isinstance(each, dict)]
        for key in dict.fromkeys(key for each in objects for key in each):
            values = [each[key] for each in objects if key in each]
            if key != step and not _PAGING.fullmatch(key) and any(value != values[0] for value in values):
                return key
        inner = [each.get(step) for each in objects]
        objects = [item for each in inner for item in (each if isinstance(each, list) else [each])]
        if any(map(_repeats, inner)) and place.path[-1] in _PAYLOADS:
            break
    return None
