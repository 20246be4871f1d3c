"""Structure that documents spell indirectly: JSON held in text, and lists of names and values."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import jiter

from hmilkit.tree.documents import TEXT_KEY, Document, Elements, Pairs

_JSON_START = re.compile(r"[ \t\r\n]*[{\[]")
_NAME_KEYS = [
    re.compile(r"name|key"),
    re.compile(r".*(name|key)"),
    re.compile(r"[kn]|field|attr(ibute)?|prop(erty)?|param(eter)?|header|tag|label|metric"),
    re.compile(r"(.*_)?type|id|code"),
]
_VALUE_KEYS = [re.compile(r"values?"), re.compile(r".*values?|val|v|[#_]+text|#?content|_|\$t?")]
"""These match a key in lower case and without the `@` of an attribute. Earlier ones are preferred."""


def starts_like_json(text: str) -> bool:
    """Whether `text` starts as an object or a list does."""
    return _JSON_START.match(text) is not None


def json_in(text: str) -> Document:
    """The object or list that `text` spells, or None."""
    if not starts_like_json(text):
        return None
    try:
        return jiter.from_json(text.encode())
    except ValueError:
        return None


class PairKeys(NamedTuple):
    """The keys at which the items of a list hold their name and their value. The first that fits counts."""

    names: tuple[str, ...]
    values: tuple[str, ...]

    @classmethod
    def union(cls, several: Iterable["PairKeys"]) -> "PairKeys":
        """The keys of all of them."""
        names, values = zip(*several, strict=True)
        return cls(tuple(sorted(set().union(*names))), tuple(sorted(set().union(*values))))

    def name_key(self, item: Document) -> str | None:
        """The key that holds the name of `item`, if it has one."""
        if isinstance(item, dict):
            for key in self.names:
                if _name(item.get(key)) is not None:
                    return key
        return None

    def value_key(self, item: dict[str, Document]) -> str | None:
        """The key that holds the value of `item`, if it has one."""
        for key in self.values:
            if item.get(key) is not None:
                return key
        return None

    def is_pair(self, item: Document) -> bool:
        """Whether `item` has both a name and a value."""
        return self.name_key(item) is not None and self.value_key(item) is not None


@lru_cache(maxsize=4096)
def pair_keys_among(keys: tuple[str, ...]) -> PairKeys | None:
    """The keys of an object that are spelled like those of a name and of a value."""
    name, value = _preferred(keys, _NAME_KEYS), _preferred(keys, _VALUE_KEYS)
    return PairKeys((name,), (value,)) if name and value else None


def _preferred(keys: Iterable[str], spellings: list[re.Pattern[str]]) -> str | None:
    texts = sorted(key for key in keys if isinstance(key, str))
    found = (key for spelling in spellings for key in texts if spelling.fullmatch(key.lstrip("@").lower()))
    return next(found, None)


def pair_keys_of(items: Sequence[Document]) -> PairKeys | None:
    """The keys of those `items` that are pairs, if any is."""
    found = set()
    for item in items:
        keys = pair_keys_among(tuple(item)) if isinstance(item, dict) else None
        if keys and keys not in found and keys.name_key(item) is not None:
            found.add(keys)
    return PairKeys.union(found) if found else None


def by_name(items: Sequence[Document], keys: PairKeys) -> Pairs:
    """The object with a key for each name. Items with no name are at "", and a repeated name has a list."""
    named = Pairs()
    repeated: dict[str, Elements] = {}
    for item in items:
        name, value = _entry(item, keys)
        if name in repeated:
            repeated[name].append(value)
        elif name in named:
            named[name] = repeated[name] = Elements([named[name], value])
        else:
            named[name] = value
    return named


def _entry(item: Document, keys: PairKeys) -> tuple[str, Document]:
    """An item's name and value. Beside other keys, the value is the object's own text."""
    name_key = keys.name_key(item)
    if name_key is None:
        return "", item
    value_key = keys.value_key(item)
    value = "" if value_key is None else item[value_key]
    others = {key: own for key, own in item.items() if key not in (name_key, value_key) and own is not None}
    return _name(item[name_key]) or "", others | {TEXT_KEY: value} if others else value


def _name(value: Document) -> str | None:
    """Text, also in a list of one or as an element's text, which is how XML gives it."""
    if isinstance(value, list | tuple) and len(value) == 1:
        value = value[0]
    if isinstance(value, dict):
        value = value.get(TEXT_KEY)
    return value if isinstance(value, str) else None
