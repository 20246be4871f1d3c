"""Decides which documents validate which member of the ensemble.

At random or by group, each member holds out its own share and the others train on it, so the ensemble
learns from every document. By time, all members hold out the latest documents.
"""

import json
from collections import Counter
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

import numpy as np

from hmilkit.display import printable
from hmilkit.errors import HmilkitError
from hmilkit.inputs.coercions import to_number, to_text
from hmilkit.inputs.dates import to_time
from hmilkit.labels.source import Label

FEWEST_DOCUMENTS = 40
"""With fewer, nothing is held out."""
MOST_VALIDATED = 20_000

_SHARE = 0.125
_ENOUGH = 3000
"""Once this many documents validate, the share that is held out falls."""
_LATEST_SHARE = 0.15
_MOST_STRATA = 1000
_GOLDEN = (5**0.5 - 1) / 2
_SILVER = 2**0.5 - 1


class Splitter:
    """Gives each document a key: its time, or a number in [0, 1) that is the same throughout a group."""

    def __init__(self, seed: int, group: str | None = None, time: str | None = None) -> None:
        if group and time:
            raise HmilkitError("split by group or by time, not both")
        self.seed, self.group, self.time = seed, group, time
        self._seen: Counter[Any] = Counter()

    def keys(self, labels: Sequence[Label], raw: list[Any] | None) -> np.ndarray:
        """The keys of the next documents. A random split spreads each class evenly."""
        if raw is not None and self.time:
            return np.array(list(map(self._moment, raw)), np.float64)
        seen, turns = self._seen, []
        for label in labels:
            stratum = label if label in seen or len(seen) < _MOST_STRATA else None
            turns.append(seen[stratum])
            seen[stratum] += 1
        starts = {label: self._hashed(label) for label in set(labels)}
        keys = (np.array(turns) * _GOLDEN + np.array(list(map(starts.__getitem__, labels)))) % 1
        if raw is not None:
            keys = np.array(
                [key if value is None else self._hashed(value) for key, value in zip(keys, raw, strict=True)]
            )
        return keys

    def seeded(self, keys: np.ndarray) -> np.ndarray:
        """The keys for this seed. `keys` gives the same for every seed, so that a cache serves them all."""
        return keys if self.time else (keys + self.seed % 2**24 * _SILVER % 1) % 1

    def bounds(self, keys: np.ndarray, documents: int, members: int) -> np.ndarray:
        """`[members, 2]`: each member holds out the keys from its first bound up to its second.

        `keys` may be a sample of the `documents`.
        """
        if self.time:
            share = min(_LATEST_SHARE, MOST_VALIDATED / documents)
            start = np.quantile(keys, 1 - share, method="higher")
            if start <= keys.min():
                raise HmilkitError(f"cannot split by time: nearly all documents have the same '{self.time}'")
            return np.tile([start, np.inf], (members, 1))
        if documents < FEWEST_DOCUMENTS:
            return np.zeros((members, 2))
        share = min(
            _SHARE, 1 / members, max(_ENOUGH / documents, min(0.04, MOST_VALIDATED / documents)) / members
        )
        edges = np.arange(members + 1) * share
        if self.group:  # by share of documents, since groups may be few and uneven
            distinct = np.unique(keys)
            if len(distinct) < 2:
                raise HmilkitError(f"cannot split by group: all documents have the same '{self.group}'")
            places = distinct.searchsorted(np.quantile(keys, edges, method="lower"))
            places = np.maximum.accumulate(places - np.arange(members + 1)) + np.arange(members + 1)
            edges = np.append(distinct, 1)[places.clip(max=len(distinct))]
        return np.stack([edges[:-1], edges[1:]], 1)

    def _hashed(self, value: Any) -> float:
        text = to_text(value) or json.dumps(value, default=str, sort_keys=True)
        return int.from_bytes(blake2b(f"0:{text}".encode(), digest_size=6).digest()) / 2**48

    def _moment(self, value: Any) -> float:
        moment = to_number(value)
        if (moment := to_time(value) if moment is None else moment) is None:
            found = "it is missing" if value is None else f"it is {printable(repr(value))[:60]}"
            raise HmilkitError(
                f"a split by time needs a number or an unambiguous date at '{self.time}' in every document, "
                f"but in one {found}"
            )
        return moment


def held_out(keys: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """`[documents, members]`: whether the member must not train on the document."""
    return (keys[:, None] >= bounds[:, 0]) & (keys[:, None] < bounds[:, 1])
