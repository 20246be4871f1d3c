"""Decides which documents validate which member of the ensemble.

At random or by group, each member holds out its own share and the others train on it, so the ensemble
learns from every document. By time, all members hold out the latest documents.
"""

from dataclasses import dataclass

import numpy as np

from hmilkit.errors import HmilkitError

FEWEST_DOCUMENTS = 40
"""With fewer that differ, nothing is held out."""
MOST_VALIDATED = 20_000

_SHARE = 0.125
_ENOUGH = 3000
"""Once this many distinct keys validate, the share that is held out falls."""
_LATEST_SHARE = 0.15
_SILVER = 2**0.5 - 1


@dataclass(frozen=True)
class Split:
    """How documents are held out: at random, by `group` or by `time`."""

    seed: int
    group: str | None = None
    time: str | None = None

    def __post_init__(self) -> None:
        if self.group and self.time:
            raise HmilkitError("split by group or by time, not both")

    def seeded(self, keys: np.ndarray) -> np.ndarray:
        """The keys for this seed. Stored keys depend on no seed, so that a cache serves them all."""
        return keys if self.time else (keys + self.seed % 2**24 * _SILVER % 1) % 1

    def bounds(self, keys: np.ndarray, documents: int, varied: bool, folds: int) -> np.ndarray:
        """`[folds, 2]`: each fold holds out the keys from its first bound up to its second.

        `keys` may be a sample of the `documents`. `varied` says that `FEWEST_DOCUMENTS` of them differ.
        """
        if self.time:
            share = min(_LATEST_SHARE, MOST_VALIDATED / documents)
            start = np.quantile(keys, 1 - share, method="higher")
            if start <= keys.min():
                raise HmilkitError(f"cannot split by time: nearly all documents have the same '{self.time}'")
            return np.tile([start, np.inf], (folds, 1))
        movable = keys[~np.isnan(keys)]
        if not varied or not len(movable):
            return np.zeros((folds, 2))
        distinct = np.unique(movable)
        if self.group and len(distinct) < 2:
            raise HmilkitError(f"cannot split by group: all documents have the same '{self.group}'")
        units = documents * len(distinct) / len(keys)
        share = min(_SHARE, min(1, max(_ENOUGH / units, min(0.04, MOST_VALIDATED / units))) / folds)
        steps = np.arange(folds + 1)
        places = distinct.searchsorted(np.quantile(movable, steps * share, method="lower"))
        places = (
            np.maximum.accumulate(places - steps) + steps
        )  # each fold gets a key, however uneven they are
        edges = np.append(distinct, 1)[places.clip(max=len(distinct))]
        return np.stack([edges[:-1], edges[1:]], 1)


def held_out(keys: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """`[documents, members]`: whether the member must not train on the document."""
    return (keys[:, None] >= bounds[:, 0]) & (keys[:, None] < bounds[:, 1])
