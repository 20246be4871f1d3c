"""`records=` as a path into each document."""

from collections.abc import Iterable, Iterator
from typing import Any

from hmilkit.chunks.chunker import is_table
from hmilkit.display import closest
from hmilkit.formats.contract import BadRecord, JsonLines
from hmilkit.formats.json.text import parse_lines
from hmilkit.tree.documents import Document
from hmilkit.tree.paths import Path, Wild, parse_path, select


def pick_records(items: Iterable[Any], records: str, optional: bool) -> Iterator[Any]:
    """The records inside `items`. If `optional`, an item with no list of objects there is a record itself."""
    path = parse_path(records)
    path = path[:-1] if path[-1:] == (Wild.ITEMS,) else path
    number = 0
    for item in items:
        if optional and is_table(item) and path and path[0] not in item.schema.names:
            yield item
            continue
        for document in _parsed(item):
            number += 1
            found = None if type(document) is BadRecord else _records_at(document, path)
            if optional and not (isinstance(found, list) and all(isinstance(r, dict) for r in found)):
                yield document
            elif found is not None:
                yield from found if isinstance(found, list) else [found]
            elif type(document) is BadRecord:
                yield document
            else:
                keys = [str(key) for key in document] if isinstance(document, dict) else []
                hint = f"; closest keys: {closest(records, keys)}" if keys else ""
                yield BadRecord(f"value {number}", f"records '{records}' matches nothing{hint}")


def _parsed(item: Any) -> list[Any]:
    if type(item) is JsonLines:
        return parse_lines(item)[0]
    if is_table(item):
        from hmilkit.formats.arrow.values import table_documents

        return table_documents(item)
    return [item]


def _records_at(document: Document, path: Path) -> Document:
    """The value at `path`. Where the path passes through a list, the lists at its end are joined."""
    found = select(document, path)
    if not (path and isinstance(path[-1], str)):
        return None if found == [] and path[-1:] == (Wild.VALUES,) and _lacks(document, path) else found
    parents = select(document, path[:-1])
    if not isinstance(parents, list):
        return found
    if (parents and not found) or _lacks(document, path):
        return None
    return [record for part in found for record in (part if isinstance(part, list) else [part])]


def _lacks(document: Document, path: Path) -> bool:
    return isinstance(path[0], str) and select(document, path[:1]) is None
