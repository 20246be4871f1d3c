"""Gives each document a key for the validation split. Documents that belong together get the same one.

Those are copies, documents that share a row of a label table, and the members of a group.
"""

import json
from collections import Counter
from collections.abc import Sequence
from hashlib import blake2b
from math import isnan, nan
from typing import Any

import numpy as np

from hmilkit.display import printable
from hmilkit.errors import HmilkitError
from hmilkit.inputs.coercions import to_number, to_text
from hmilkit.inputs.dates import to_time
from hmilkit.labels.source import Label

FINGERPRINT, ROW, VALUE = range(3)
"""The columns of `origins`: a document's fingerprint, its row of the label table, and its time or the hash of
its group. The last two are NaN where there is none."""

_FINGERPRINTS = 2**53
_MOST_SPREAD = 50_000
"""So many documents are spread evenly by class. With more, chance does as well."""
_MOST_STRATA = 1000
_GOLDEN = (5**0.5 - 1) / 2
_MOST_OF_ALL = 1 / 8
_MOST_OF_CLASS = 1 / 3


class SplitKeys:
    """A key is a time, or a number in [0, 1). It is NaN for documents that are never held out.

    `add` every document, then `finish`, and then ask for `keys`.
    """

    def __init__(self, by_time: bool) -> None:
        self._by_time = by_time
        self._seen: Counter[Label] = Counter()
        self._spread: dict[float, float] = {}
        self._row_contents: dict[float, tuple[int, Label]] = {}
        self._row_values: set[tuple[float, float]] = set()
        self._row_keys: dict[float, float] = {}
        self._merged_groups: dict[float, float] = {}
        self._too_large = np.zeros(0)

    def add(self, labels: Sequence[Label], origins: np.ndarray) -> None:
        """Take note of the next documents."""
        for label, (fingerprint, row, value) in zip(labels, origins.tolist(), strict=True):
            if isnan(row):
                if isnan(value):
                    self._place(fingerprint, label)
            elif self._by_time:
                self._row_keys[row] = max(value, self._row_keys.get(row, value))
            elif isnan(value):
                content = self._row_contents.get(row, (0, label))[0] + int(fingerprint)
                self._row_contents[row] = content % _FINGERPRINTS, label
            else:
                self._row_values.add((row, value))

    def finish(self, origins: np.ndarray, classes: np.ndarray | None) -> None:
        """Settle the keys, given a sample of the documents and, for classification, their classes.

        Copies, or a row's documents, are never held out if training could not do without them.
        """
        for row, (content, label) in self._row_contents.items():
            self._row_keys[row] = self._place(content, label)
        if self._row_values:
            self._merge_groups()
        self._row_contents.clear()
        ungrouped = np.isnan(origins[:, VALUE])
        keys, first, sizes = np.unique(self.keys(origins[ungrouped]), return_index=True, return_counts=True)
        most: Any = _MOST_OF_ALL * len(origins)
        if classes is not None:
            of_class = np.bincount(classes + 1)[classes[ungrouped][first] + 1]
            most = np.minimum(most, _MOST_OF_CLASS * of_class)
        self._too_large = keys[(sizes > 1) & (sizes > most)]

    def keys(self, origins: np.ndarray) -> np.ndarray:
        """The key of each document."""
        keys = np.fromiter(map(self._key, *origins.T.tolist()), np.float64, len(origins))
        return np.where(np.isin(keys, self._too_large), nan, keys)

    def _key(self, fingerprint: float, row: float, value: float) -> float:
        if not isnan(row):
            return self._row_keys[row]
        if not isnan(value):
            return self._merged_groups.get(value, value)
        return self._spread.get(fingerprint, fingerprint / _FINGERPRINTS)

    def _place(self, content: float, label: Label) -> float:
        """The key for new content is the next in its class's sequence, which fills [0, 1) evenly."""
        if content not in self._spread and len(self._spread) < _MOST_SPREAD:
            stratum = label if label in self._seen or len(self._seen) < _MOST_STRATA else None
            self._spread[content] = (self._seen[stratum] * _GOLDEN + hashed(label)) % 1
            self._seen[stratum] += 1
        return self._key(content, nan, nan)

    def _merge_groups(self) -> None:
        """Groups that share a row become one."""
        from scipy.cluster.hierarchy import DisjointSet

        groups = DisjointSet(sorted(value for _, value in self._row_values))
        anchors = dict(sorted(self._row_values))
        for row, value in sorted(self._row_values):
            groups.merge(anchors[row], value)
        self._merged_groups = {value: groups[value] for value in groups}
        self._row_keys |= {row: groups[value] for row, value in anchors.items()}


def hashed(value: Any) -> float:
    """A number in [0, 1) for a label or a group's value."""
    text = to_text(value) or json.dumps(value, default=str, sort_keys=True)
    return int.from_bytes(blake2b(f"0:{text}".encode(), digest_size=6).digest()) / 2**48


def split_values(values: Sequence[Any], time: str | None) -> list[float]:
    """The `VALUE` of each document, from what it holds at the path of its `time`, or else of its group."""
    if time:
        return [_moment(value, time) for value in values]
    return [nan if value is None else hashed(value) for value in values]


def _moment(value: Any, path: str) -> float:
    if isinstance(value, list) and value:  # a bag of events is as late as its last
        return max(_moment(item, path) for item in value)
    moment = to_number(value)
    if (moment := to_time(value) if moment is None else moment) is None:
        found = "it is missing" if value is None else f"it is {printable(repr(value))[:60]}"
        raise HmilkitError(
            f"a split by time needs a number or an unambiguous date at '{path}' in every document, "
            f"but in one {found}"
        )
    return moment
