"""Scalars by the core schema of YAML 1.2. PyYAML's own 1.1 rules read `NO` as false and `22:22` as 1342."""

import re
from base64 import b64decode
from collections.abc import Callable
from typing import Any

STANDARD = "tag:yaml.org,2002:"
_RULES: dict[str, tuple[str, Callable[[str], Any]]] = {
    "null": (r"~|null|Null|NULL|", lambda text: None),
    "bool": (r"true|True|TRUE|false|False|FALSE", lambda text: text[0] in "tT"),
    "int": (
        r"[-+]?[0-9]+|0o[0-7]+|0x[0-9a-fA-F]+",
        lambda text: int(text, 0 if text[1:2] in ("o", "x") else 10),
    ),
    "float": (
        r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)",
        lambda text: float(text.replace(".", "") if text[-1].isalpha() else text),
    ),
}
_ANY_RULE = re.compile("|".join(f"(?P<{name}>{pattern})" for name, (pattern, _) in _RULES.items()))


def scalar(text: str, tag: str | None, quoted: bool) -> Any:
    """The value of a scalar. Raises `ValueError` for a tag that is not standard, or does not fit the text."""
    if tag is None:
        match = None if quoted else _ANY_RULE.fullmatch(text)
        return _RULES[str(match.lastgroup)][1](text) if match else text
    name = tag.removeprefix(STANDARD)
    if name in ("!", "str", "timestamp"):
        return text
    if name == "binary":
        return b64decode("".join(text.split()), validate=True)
    if name not in _RULES:
        raise unknown_tag(tag)
    if not re.fullmatch(_RULES[name][0], text):
        raise ValueError(f"{text[:40]!r} is not a valid {name}")
    return _RULES[name][1](text)


def unknown_tag(tag: str) -> ValueError:
    """The error for a tag that would need code to run."""
    return ValueError(f"the tag {tag.replace(STANDARD, '!!')} is not plain data")
