"""The other spelling of a key: Protocol Buffers' JSON form writes `item_count` as `itemCount`."""

import re
from collections.abc import Collection


def aliases_of(keys: Collection[str]) -> dict[str, str]:
    """Each of `keys` by its other spelling, unless that is a key too."""
    known = set(keys)
    others = {_other_spelling(key): key for key in sorted(known, reverse=True)}
    return {other: key for other, key in sorted(others.items()) if other not in known}


def _other_spelling(key: str) -> str:
    if "_" in key.strip("_"):
        return re.sub(r"_+(.)", lambda match: match[1].upper(), key)
    return (
        re.sub(r"(?<=[a-z0-9])[A-Z]", lambda match: f"_{match[0].lower()}", key) if key[:1].islower() else key
    )
