"""Features computed once for a whole batch, from which a training step takes its documents.

Indices are worked out on the host and the features stay on the device, so a step reads nothing back.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from hmilkit.batch.batch import Batch
from hmilkit.batch.selection import Selected, select, take_values
from hmilkit.leaves.contract import Sparse
from hmilkit.nn.bags import Bags
from hmilkit.nn.features import (
    Features,
    dense_features,
    item_weights,
    looked_up,
    summed_vectors,
    tables_of,
    with_missing,
)
from hmilkit.nn.leaf_group import LeafGroup, evaluating
from hmilkit.nn.sites import Site
from hmilkit.nn.sparse_rows import SparseRows
from hmilkit.tree.columns import take_runs


@dataclass(frozen=True)
class Dropout:
    """The shares of sparse features and of bag items that a training step leaves out.

    Equal subtrees are computed once, so within a step they lose the same features and inner items.
    Each occurrence is dropped from its own bag independently, and no bag loses all its items.
    The branches of a recursive shape are never dropped, and neither are the features of a leaf that learns.
    """

    features: float = 0.0
    items: float = 0.0


class Noise(NamedTuple):
    """How one step treats a network's features."""

    dropout: Dropout
    rng: np.random.Generator
    sparse_gradient: bool


class Prepared:
    """Every site's dense and sparse features. Only the leaves that learn are encoded again at each step."""

    def __init__(
        self, batch: Batch, sites: Sequence[Site], groups: Sequence[LeafGroup], device: torch.device
    ) -> None:
        # The batch holds this, so holding the batch would keep both from being freed.
        self._layout = batch.layout
        self._levels = batch.levels
        self._values = batch.groups
        self._sites = sites
        self._device = device
        self._learning = {group.index: group for group in groups if group.learns}
        fixed = [group for group in groups if not group.learns]
        tables = {g.index: with_missing(torch.cat(list(self._encoded(g)))) for g in fixed if not g.sparse}
        self._tables = tables if self._learning else {}
        self._dense: dict[Site, Tensor | None] = {}
        self._item_weights: dict[Site, Tensor] = {}
        for site in sites:
            cells = self._moved(batch.levels[site.level].cells)
            if self._learning.keys().isdisjoint(site.columns):
                self._dense[site] = dense_features(site, cells, tables)
            if site.weight:
                self._item_weights[site] = item_weights(site, cells, tables)
        del tables
        self.sparse = SparseRows({g.index: self._encoded(g) for g in fixed if g.sparse}, sites, batch.levels)
        self.is_renumbered = False
        self._bag_sites = {items.level: items for site in sites for items in site.bags.values()}
        branches = (items for site in sites for items in site.bags.values() if items.path == site.path)
        self._never_thinned = {site.level for site in (*branches, *self._item_weights)}

    def renumber(self, row_of: np.ndarray) -> None:
        """As `SparseRows.renumber`."""
        self.sparse.renumber(row_of)
        self.is_renumbered = True

    def take(self, documents: np.ndarray, table: Tensor, row_of: Tensor | None, noise: Noise) -> Features:
        """The features of some documents. Sites that have no rows for them are left out."""
        thin = partial(self._thinned, noise) if noise.dropout.items else None
        selected = select(self._layout, self._levels, documents, thin)
        features = Features()
        for site in self._sites:
            if own := selected.get(site.level):
                features.rows[site] = len(own.rows)
                if (dense := self._dense.get(site)) is not None:
                    features.dense[site] = dense.index_select(0, self._moved(own.rows))
                if self._bag_sites.get(site.level) is site:
                    features.bags[site] = self._bags(site, own)
        self._look_up(features, selected, table, noise)
        if self._learning:
            self._add_learned(features, selected, table, row_of)
        return features

    def _thinned(self, noise: Noise, level: int, offsets: np.ndarray) -> np.ndarray | None:
        if level in self._never_thinned:
            return None
        sizes = offsets[1:] - offsets[:-1]
        keep = noise.rng.random(offsets[-1], np.float32) >= noise.dropout.items
        keep[(offsets[:-1] + noise.rng.integers(1 << 30) % np.maximum(sizes, 1))[sizes > 0]] = True
        return keep.nonzero()[0]

    def _bags(self, site: Site, own: Selected) -> Bags:
        sizes = (own.full_offsets[1:] - own.full_offsets[:-1]).astype(np.float32)
        weights = None
        if own.offsets is not own.full_offsets:
            left = own.offsets[1:] - own.offsets[:-1]  # the items that are left stand for the whole bag
            weights = self._moved((sizes / np.maximum(left, 1)).astype(np.float32).repeat(left))
        bags = Bags(self._moved(own.items), self._moved(own.offsets), weights, self._moved(sizes[:, None]))
        if site in self._item_weights:
            return bags.weighted(self._item_weights[site].index_select(0, self._moved(own.rows)))
        return bags

    def _look_up(
        self, features: Features, selected: dict[int, Selected], table: Tensor, noise: Noise
    ) -> None:
        """One lookup serves all sites."""
        first_row = self.sparse.first_row
        if not (sites := [site for site in first_row if site in features.rows]):
            return
        matrix = self.sparse.matrix
        rows = np.concatenate([selected[site.level].rows + first_row[site] for site in sites])
        offsets, positions = take_runs(matrix.indptr, rows)
        if share := noise.dropout.features:
            kept = (noise.rng.random(len(positions), np.float32) >= share).nonzero()[0]
            offsets = kept.searchsorted(offsets)
            positions = positions[kept]
        ids = matrix.indices[positions].astype(np.int64)
        weights = matrix.data[positions] * np.float32(1 / (1 - share))
        part = Sparse(self._moved(ids), self._moved(offsets), self._moved(weights))
        sums = looked_up([part], table, sparse_gradient=noise.sparse_gradient)
        by_site = sums.split([features.rows[site] for site in sites]) if len(sites) > 1 else [sums]
        features.looked_up = dict(zip(sites, by_site, strict=True))

    def _add_learned(
        self, features: Features, selected: dict[int, Selected], table: Tensor, row_of: Tensor | None
    ) -> None:
        cells = {level: self._levels[level].cells[own.rows] for level, own in selected.items()}
        taken = take_values(self._layout, self._values, cells, self._learning)
        values = {index: group.converted(self._moved) for index, group in taken.items()}
        dense, vectors = tables_of(self._learning.values(), values, table, row_of)
        for site in (site for site in features.rows if site not in self._dense):
            own = self._moved(cells[site.level])
            features.dense[site] = dense_features(site, own, self._tables | dense)
            if (learned := summed_vectors(site, own, vectors)) is not None:
                fixed = features.looked_up.get(site)
                features.looked_up[site] = learned if fixed is None else learned + fixed

    def _encoded(self, group: LeafGroup) -> Iterator[Any]:
        """A stretch of the values at a time, since encoding takes many times the memory of its result."""
        encode = group.sparse_features if group.sparse else group.dense_features
        with evaluating(group):
            for stretch in self._values[group.index].stretches():
                yield encode(stretch.converted(self._moved))

    def _moved(self, array: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(array)
        return tensor if self._device.type == "cpu" else tensor.to(self._device, non_blocking=True)
