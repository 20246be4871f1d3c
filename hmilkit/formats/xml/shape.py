"""xmltodict's output in a shape that does not depend on what an element happens to hold."""

import re
from collections import Counter
from functools import lru_cache
from typing import Any

from hmilkit.limits import MAX_DEPTH
from hmilkit.tree.documents import TEXT_KEY, Document, Elements

SEPARATOR = " "
"""Between a namespace and a local name, as the parser reports them."""

_XSI = "http://www.w3.org/2001/XMLSchema-instance"
_USUAL_PREFIXES = {_XSI: "xsi", "http://www.w3.org/XML/1998/namespace": "xml"}
_NIL = f"@{_XSI} nil"
_NOT_DATA = (_NIL, f"@{_XSI} schemaLocation", f"@{_XSI} noNamespaceSchemaLocation")


def shape_element(element: Any, home: str | None, depth: int = 1) -> Document:
    """An element as a dict. `home` is the record's namespace, or None if the file has declared none."""
    if type(element) is not dict:
        return {TEXT_KEY: element or ""}
    if depth > MAX_DEPTH:
        raise RecursionError
    if home is not None:
        if element.get(_NIL, "").strip() in ("true", "1"):
            return None
        element = _with_short_names(element, home) or {TEXT_KEY: ""}
    for key, value in element.items():
        if key[0] not in "@#":
            children = value if type(value) is list else (value,)
            element[key] = Elements([shape_element(child, home, depth + 1) for child in children])
    return element


def _with_short_names(element: dict[str, Any], home: str) -> dict[str, Any]:
    names = {key: _short_name(key, home) for key in element if key not in _NOT_DATA}
    short = {name: element[key] for key, name in names.items()}
    if len(short) == len(names):
        return short
    uses = Counter(names.values())
    return {
        name if uses[name] == 1 else key.replace(SEPARATOR, ":"): element[key] for key, name in names.items()
    }


@lru_cache(maxsize=4096)
def _short_name(key: str, home: str) -> str:
    """A name outside `home` gets the last word of its namespace: a file's own prefixes are not data."""
    mark = "@" if key.startswith("@") else ""
    namespace, _, local = key[len(mark) :].rpartition(SEPARATOR)
    if namespace in ("", home):
        return mark + local
    words = [word for word in re.split(r"[/:#]", namespace) if not re.fullmatch(r"[vV]?[\d.\-]*", word)]
    prefix = _USUAL_PREFIXES.get(namespace) or re.sub(r"[^\w-]", "-", words[-1] if words else namespace)
    return f"{mark}{prefix}:{local}"
