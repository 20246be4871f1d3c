"""Decides which documents validate which members of an ensemble.

At random or by group, each fold holds out its own share and the others train on it, so the ensemble learns
from every document. By time, all folds hold out the latest documents.
"""

import numpy as np

from hmilkit.dataset.dataset import FEWEST_DOCUMENTS, Dataset
from hmilkit.dataset.examples import Examples, fair_sample
from hmilkit.errors import HmilkitError

MOST_VALIDATED = 20_000

_SHARE = 0.125
_ENOUGH = 3000
"""Once this many distinct keys validate, the share that is held out falls."""
_LATEST_SHARE = 0.15
_MOST_SEEN = 2048
_SILVER = 2**0.5 - 1


class Folds:
    """With examples of the user's `own`, those validate every fold, and all of the data set is trained on.

    Attributes:
        held: The documents that some fold holds out, or a sample of them.
        judges: `[held, folds]`: whether the fold holds the document out.
        units: A number from 0 for each held document. Those with the same are not independent.
        seen: A sample of the documents that are trained on.
    """

    def __init__(self, dataset: Dataset, count: int, seed: int, own: Examples | None = None) -> None:
        self.count = count
        self._turn = None if dataset.time else seed % 2**24 * _SILVER % 1
        self._bounds = np.zeros((count, 2)) if own else self._bounds_for(dataset)
        windows = dataset.windows
        if own:
            self.held = own[np.flatnonzero(own.weights > 0)]
        elif len(windows) == 1:
            self.held = _at_most(2 * MOST_VALIDATED, windows.sample, self.holds_out(windows.sample.keys))
        else:
            parts = (_at_most(len(each), each, self.holds_out(each.keys)) for each in windows)
            self.held = fair_sample(parts, 2 * windows.sample.footprint(), 2 * MOST_VALIDATED)
        self.judges = np.ones((len(self.held), count), bool) if own else self.holds_out(self.held.keys)
        together = self.held.fingerprints if own or dataset.time else self.held.keys
        self.units = np.unique(together, return_inverse=True)[1]
        seen = _at_most(_MOST_SEEN, windows.sample, ~self.holds_out(windows.sample.keys))
        self.seen = seen if len(windows) == 1 else seen.take(np.arange(len(seen)))

    def holds_out(self, keys: np.ndarray) -> np.ndarray:
        """`[documents, folds]`: whether the fold's members must not train on the document."""
        keys = self._seeded(keys)[:, None]
        return (keys >= self._bounds[:, 0]) & (keys < self._bounds[:, 1])

    def _seeded(self, keys: np.ndarray) -> np.ndarray:
        """Stored keys depend on no seed, so that a cache serves them all."""
        return keys if self._turn is None else (keys + self._turn) % 1

    def _bounds_for(self, dataset: Dataset) -> np.ndarray:
        """`[folds, 2]`: each holds out the keys from its first bound up to its second."""
        keys = self._seeded(dataset.keys)
        if dataset.time:
            start = np.quantile(
                keys, 1 - min(_LATEST_SHARE, MOST_VALIDATED / dataset.documents), method="higher"
            )
            if start <= keys.min():
                raise HmilkitError(
                    f"cannot split by time: nearly all documents have the same '{dataset.time}'"
                )
            return np.tile([start, np.inf], (self.count, 1))
        movable = keys[~np.isnan(keys)]
        if dataset.distinct < FEWEST_DOCUMENTS or not len(movable):
            return np.zeros((self.count, 2))
        distinct = np.unique(movable)
        if dataset.group and len(distinct) < 2:
            raise HmilkitError(f"cannot split by group: all documents have the same '{dataset.group}'")
        units = dataset.documents * len(distinct) / len(keys)
        together = min(1, max(_ENOUGH / units, min(0.04, MOST_VALIDATED / units)))
        steps = np.arange(self.count + 1)
        shares = steps * min(_SHARE, together / self.count)
        places = distinct.searchsorted(np.quantile(movable, shares.clip(max=1), method="lower"))
        places = (
            np.maximum.accumulate(places - steps) + steps
        )  # each fold gets a key, however uneven they are
        edges = np.append(distinct, 1)[places.clip(max=len(distinct))]
        return np.stack([edges[:-1], edges[1:]], 1)


def _at_most(count: int, examples: Examples, by_fold: np.ndarray) -> Examples:
    """A view of the documents that have a weight and count for some fold."""
    rows = np.flatnonzero(by_fold.any(1) & (examples.weights > 0))
    return examples[np.sort(np.random.default_rng(0).permutation(rows)[:count])]
