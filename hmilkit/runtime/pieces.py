"""Runs a huge batch in pieces, since one run holds several vectors for every distinct row and value.

From the deepest level up, each heavy bag is pooled a piece at a time and the results are merged. The runs
above it are then given that result. No item is left out.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hmilkit.extraction.batch import Batch
from hmilkit.extraction.value_tables import Arrays
from hmilkit.tree.columns import offsets_of, take_runs

MOST_VECTORS = 2**16
"""About how many rows and values one run gets."""

_MERGING = {"sum": np.add, "max": np.maximum}
Opened = tuple[Any, dict[int, dict[str, str]]]
"""A session of the graph that `opened` gives, and its pooled results."""


def is_huge(arrays: Arrays) -> bool:
    """Whether a batch has too many distinct rows and values for one run."""
    return sum(map(len, arrays.values())) > MOST_VECTORS and (
        sum(len(array) for name, array in arrays.items() if name.endswith((".cells", ".members")))
        > MOST_VECTORS
    )


def run_in_pieces(batch: Batch, output: str, session: Any, open_graph: Callable[[], Opened]) -> np.ndarray:
    """One output for all documents. `open_graph` is called only if a single bag is heavy."""
    return _Run(batch, session, open_graph).result(output)


class _Run:
    """A row's weight is the most rows and values that it can bring into a run."""

    def __init__(self, batch: Batch, session: Any, open_graph: Callable[[], Opened]) -> None:
        self.layout, self.arrays = batch.layout, dict(batch.arrays)
        self.session, self.open_graph = session, open_graph
        self.pooled: dict[int, dict[str, str]] = {}
        self.given: dict[int, dict[int, list[np.ndarray]]] = {}
        """By level and then by parent row, the pooled results of heavy bags."""
        self.weights = [
            np.full(len(self.arrays[f"level{index}.cells"]), 1 + len(level.groups))
            for index, level in enumerate(self.layout.levels)
        ]

    def result(self, output: str) -> np.ndarray:
        for level in range(len(self.layout.levels) - 1, 0, -1):
            self.weights[self.layout.levels[level].parent] += self._lightened_bags(level)
        documents = np.arange(len(self.weights[0]))
        return np.concatenate([results[0] for results in self._runs(0, documents, [output])])

    def _lightened_bags(self, level: int) -> np.ndarray:
        """The weight of each bag, once the heavy ones are pooled."""
        offsets, items = self.arrays[f"level{level}.offsets"], self.arrays[f"level{level}.items"]
        weights = np.diff(offsets_of(self.weights[level][items])[offsets])
        heavy = np.flatnonzero(weights > MOST_VECTORS).tolist()
        if heavy:
            self.session, self.pooled = self.open_graph()
        if heavy and level in self.pooled:
            items = self.arrays[f"level{level}.items"] = items.copy()
            given = {}
            for bag in heavy:
                own = items[offsets[bag] : offsets[bag + 1]]
                given[bag] = self._pool(level, own)
                own[:] = own[0]  # the bag keeps its size, and brings in one row
                weights[bag] = self.weights[level][own[0]]
            self.given[level] = given
        return weights

    def _pool(self, level: int, items: np.ndarray) -> list[np.ndarray]:
        kinds = self.pooled[level]
        by_name = zip(*self._runs(level, items, list(kinds)), strict=True)
        return [
            _MERGING[kind].reduce(np.concatenate(parts, dtype=np.float64))
            for kind, parts in zip(kinds.values(), by_name, strict=True)
        ]

    def _runs(self, level: int, items: np.ndarray, outputs: list[str]) -> Iterator[list[np.ndarray]]:
        numbers = self.weights[level][items].cumsum() // MOST_VECTORS
        for piece in np.split(items, np.flatnonzero(np.diff(numbers)) + 1):
            yield self.session.run(outputs, self._feed(level, piece))

    def _feed(self, top: int, items: np.ndarray) -> Arrays:
        """These documents, or one document that holds nothing but one bag of these items."""
        levels, arrays, rows = self.layout.levels, Arrays(), dict[int, np.ndarray]()
        above = [top]
        while above[-1]:
            above.append(levels[above[-1]].parent)
        for index, level in enumerate(levels):
            name = f"level{index}"
            if index == top:
                offsets, own = np.array([0, len(items)]), items
            elif level.parent in rows:
                offsets, positions = take_runs(self.arrays[f"{name}.offsets"], rows[level.parent])
                own = self.arrays[f"{name}.items"][positions]
            else:
                parents = len(arrays[f"level{level.parent}.cells"]) if index else 1
                own = np.zeros(int(index in above), np.int64)
                offsets = np.arange(parents + 1) * len(own)
            distinct, own = np.unique(own, return_inverse=True)
            if index == top or level.parent in rows:
                rows[index], arrays[f"{name}.cells"] = distinct, self.arrays[f"{name}.cells"][distinct]
            else:
                arrays[f"{name}.cells"] = np.zeros((len(own), len(level.groups)), np.int64)
            if index:
                arrays[f"{name}.offsets"], arrays[f"{name}.items"] = offsets, own
        with_own_values = Batch(self.layout, self.arrays | arrays)[:].arrays
        return with_own_values | self._given_inputs(rows)

    def _given_inputs(self, rows: dict[int, np.ndarray]) -> Arrays:
        inputs: Arrays = {}
        for level, names in self.pooled.items():
            given, parents = self.given.get(level), rows.get(self.layout.levels[level].parent)
            if not given or parents is None:
                inputs[f"level{level}.is_given"] = np.zeros((1, 1), bool)
                inputs |= {f"{name}.given": np.zeros((1, 1), np.float32) for name in names}
                continue
            is_given = inputs[f"level{level}.is_given"] = np.isin(parents, list(given))[:, None]
            for position, (name, like) in enumerate(zip(names, next(iter(given.values())), strict=True)):
                values = inputs[f"{name}.given"] = np.zeros((len(parents), len(like)), np.float32)
                for at in np.flatnonzero(is_given):
                    values[at] = given[parents[at]][position]
        return inputs
