"""Runs a huge batch in pieces, since one run holds several vectors for every distinct row and value.

From the deepest level up, each heavy bag is pooled a piece at a time and the results are merged. The runs
above it are then given that result. No item is left out.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hmilkit.batch.batch import Batch
from hmilkit.batch.names import level_name
from hmilkit.batch.parts import Level
from hmilkit.batch.selection import select
from hmilkit.batch.sizes import MOST, row_sizes

_PIECE = MOST // 4
"""A piece may share nothing, and then each of its values needs a vector."""
_MERGING = {"sum": np.add, "max": np.maximum}
Opened = tuple[Any, dict[int, dict[str, str]]]
"""A session of the graph that `opened` gives, and its pooled results."""


def run_in_pieces(batch: Batch, output: str, session: Any, open_graph: Callable[[], Opened]) -> np.ndarray:
    """One output for all documents. `open_graph` is called only if a single bag is heavy."""
    return _Run(batch.take(), session, open_graph).result(output)


class _Run:
    """A row's size is the most that it can bring into a run."""

    def __init__(self, batch: Batch, session: Any, open_graph: Callable[[], Opened]) -> None:
        self.layout = batch.layout
        self.levels = list(batch.levels)
        self.groups = batch.groups
        self.session = session
        self.open_graph = open_graph
        self.pooled: dict[int, dict[str, str]] = {}
        self.given: dict[int, dict[int, list[np.ndarray]]] = {}
        """By level and then by parent row, the pooled results of heavy bags."""
        self.sizes = row_sizes(self.layout, self.levels, self.groups)

    def result(self, output: str) -> np.ndarray:
        for level in range(len(self.levels) - 1, 0, -1):
            self.sizes[self.layout.levels[level].parent] += self._lightened_bags(level)
        documents = np.arange(len(self.sizes[0]))
        return np.concatenate([results[0] for results in self._runs(0, documents, [output])])

    def _lightened_bags(self, index: int) -> np.ndarray:
        """The size of each bag, once the heavy ones are pooled."""
        level = self.levels[index]
        sizes = level.bag_sums(self.sizes[index])
        heavy = np.flatnonzero(sizes > _PIECE).tolist()
        if heavy:
            self.session, self.pooled = self.open_graph()
        if heavy and index in self.pooled:
            level = self.levels[index] = level._replace(items=level.items.copy())
            given = {}
            for bag in heavy:
                own = level.items[level.offsets[bag] : level.offsets[bag + 1]]
                given[bag] = self._pool(index, own)
                own[:] = own[0]  # the bag keeps its length, and brings in one row
                sizes[bag] = self.sizes[index][own[0]]
            self.given[index] = given
        return sizes

    def _pool(self, level: int, items: np.ndarray) -> list[np.ndarray]:
        kinds = self.pooled[level]
        by_name = zip(*self._runs(level, items, list(kinds)), strict=True)
        return [
            _MERGING[kind].reduce(np.concatenate(parts, dtype=np.float64))
            for kind, parts in zip(kinds.values(), by_name, strict=True)
        ]

    def _runs(self, level: int, rows: np.ndarray, outputs: list[str]) -> Iterator[list[np.ndarray]]:
        numbers = self.sizes[level][rows].cumsum() // _PIECE
        for piece in np.split(rows, np.flatnonzero(np.diff(numbers)) + 1):
            levels = self._only_bag(level, piece) if level else self.levels
            documents = np.zeros(1, np.int64) if level else piece
            arrays = Batch(self.layout, levels, self.groups).take(documents).arrays
            yield self.session.run(outputs, arrays | self._given_inputs(levels, documents))

    def _only_bag(self, index: int, items: np.ndarray) -> list[Level]:
        """The levels of one document that holds nothing but one bag of these items."""
        levels = list(self.levels)
        cells = levels[index].cells
        while index:
            parent = self.layout.levels[index].parent
            for other in self.layout.child_levels[parent]:
                levels[other] = Level(levels[other].cells, np.zeros(2, np.int64), items[:0])
            levels[index] = Level(cells, np.array([0, len(items)]), items)
            cells = np.zeros_like(levels[parent].cells[:1])
            items = np.zeros(1, np.int64)
            index = parent
        return [Level(cells), *levels[1:]]

    def _given_inputs(self, levels: list[Level], documents: np.ndarray) -> dict[str, np.ndarray]:
        selected = select(self.layout, levels, documents)
        inputs = {}
        for index, names in self.pooled.items():
            parents = selected.get(self.layout.levels[index].parent)
            given = self.given.get(index, {}) if parents and levels[index] is self.levels[index] else {}
            rows = parents.rows if parents and given else np.zeros(1, np.int64)
            is_given = inputs[f"{level_name(index)}.is_given"] = np.isin(rows, list(given))[:, None]
            for position, name in enumerate(names):
                width = max((len(results[position]) for results in given.values()), default=1)
                values = inputs[f"{name}.given"] = np.zeros((len(rows), width), np.float32)
                for at in np.flatnonzero(is_given):
                    values[at] = given[rows[at]][position]
        return inputs
