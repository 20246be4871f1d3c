"""The classes that counted labels make, with one spelling for each."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from hmilkit.display import printable
from hmilkit.errors import LabelError
from hmilkit.labels.spellings import is_boolean, loose_key, strict_key

Counted = list[tuple[Any, int]]
"""Distinct labels, each with its count."""

_SHORTEST_WORD = 3
"""In shorter labels letter case may carry meaning, as in `Mb` and `MB`."""
log = logging.getLogger("hmilkit")


def classes_of(counted: Counted, name: str, kind: str, keep_case: bool) -> list[Any]:
    """The classes in order. Unless `keep_case`, words that differ only in letter case are one class."""
    counted = list(map(_merged, _groups(counted, strict_key)))
    groups = _groups(counted, loose_key)
    if clashes := [[label for label, _ in group] for group in groups if len(group) > 1]:
        words = [own for own in clashes if any(len(strict_key(label)) >= _SHORTEST_WORD for label in own)]
        listing = printable(" and ".join(repr(label)[:40] for label in (words or clashes)[0][:3]))
        if keep_case:
            log.warning("%s has the separate classes %s, since the task was given", name, listing)
        elif words:
            log.warning("%s spells a class in several ways, such as %s, which count as one", name, listing)
            counted = list(map(_merged, groups))
        else:
            raise LabelError(
                f"{name} has labels that differ only in case, such as {listing}: "
                f"spell them alike, or say --task {kind} to keep them apart"
            )
    return sorted((label for label, _ in counted), key=lambda label: (isinstance(label, str), label))


def _groups(counted: Counted, key: Callable[[Any], str]) -> Iterable[Counted]:
    groups: defaultdict[str, Counted] = defaultdict(list)
    for label, count in counted:
        groups[key(label)].append((label, count))
    return groups.values()


def _merged(spellings: Counted) -> tuple[Any, int]:
    """The best spelling, which is typed, tidy and frequent, with the count of all."""

    def rank(entry: tuple[Any, int]) -> tuple[Any, ...]:
        label, count = entry
        is_text = isinstance(label, str)
        untidy = is_text and label != " ".join(label.split())
        return is_text, not is_boolean(label), untidy, -count, repr(label)

    return min(spellings, key=rank)[0], sum(count for _, count in spellings)
