"""Features computed once for a whole batch, from which a training step takes its documents.

Indices are worked out on the host and the features stay on the device, so a step reads nothing back.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hmilkit.extraction.value_tables import Arrays
from hmilkit.leaves.contract import Sparse
from hmilkit.nn.bags import Bags
from hmilkit.nn.features import Features, dense_features, dense_tables, item_weights
from hmilkit.nn.leaf_group import LeafGroup, with_offsets
from hmilkit.nn.segments import segment_sum
from hmilkit.nn.sites import Site
from hmilkit.tree.columns import offsets_of, take_runs

_NONE: np.ndarray = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Dropout:
    """The shares of sparse features and of bag items that a training step leaves out.

    Equal subtrees are computed once, so within a step they lose the same features and inner items.
    Each occurrence is dropped from its own bag independently, and no bag loses all its items.
    The branches of a recursive shape are never dropped.
    """

    features: float = 0.0
    items: float = 0.0


class Prepared:
    """Every site's dense features, and one list of sparse features for all rows of all sites."""

    offsets: np.ndarray
    ids: np.ndarray
    weights: np.ndarray

    def __init__(
        self, arrays: Arrays, sites: Sequence[Site], groups: Sequence[LeafGroup], device: torch.device
    ) -> None:
        self.arrays, self.sites, self.device = arrays, sites, device
        tensors = as_tensors(arrays, device)
        tables = dense_tables(tensors, groups)
        cells = {site: tensors[f"level{site.level}.cells"] for site in sites}
        self.dense = {s: own for s in sites if (own := dense_features(s, cells[s], tables)) is not None}
        self.item_weights = {s: own for s in sites if (own := item_weights(s, cells[s], tables)) is not None}
        self._join_sparse({group.index: group.sparse_features(tensors) for group in groups if group.sparse})
        self._scratch = {site.level: np.empty(len(cells[site]), np.int64) for site in sites}

    def renumber(self, row_of: np.ndarray) -> None:
        """Move the sparse features to new rows of the lookup table, and forget those whose row is 0."""
        ids = row_of[self.ids]
        kept = ids.nonzero()[0]
        self.offsets, self.ids, self.weights = (
            kept.searchsorted(self.offsets),
            ids[kept].astype(np.int64),
            self.weights[kept],
        )

    def take(
        self, documents: np.ndarray, table: Tensor, dropout: Dropout, rng: np.random.Generator, sparse: bool
    ) -> Features:
        """The features of some documents. Sites that have no rows for them are left out."""
        features, rows = Features(), {0: documents}
        for site in reversed(self.sites):
            own = rows.get(site.level)
            if own is None:
                continue
            features.rows[site] = len(own)
            if site in self.dense:
                features.dense[site] = self.dense[site].index_select(0, self._moved(own))
            for items in site.bags.values():
                if taken := self._take_bags(items, own, 0 if items.path == site.path else dropout.items, rng):
                    rows[items.level], features.bags[items] = taken
        if sparse_sites := [site for site in self.first_row if site in features.rows]:
            chosen = np.concatenate([rows[site.level] + self.first_row[site] for site in sparse_sites])
            offsets, positions = take_runs(self.offsets, chosen)
            scale = np.float32(1 / (1 - dropout.features))
            if dropout.features:
                kept = (rng.random(len(positions), np.float32) >= dropout.features).nonzero()[0]
                offsets, positions = kept.searchsorted(offsets), positions[kept]
            ids, weights = self._moved(self.ids[positions]), self._moved(self.weights[positions] * scale)
            sums = segment_sum(table, ids, self._moved(offsets), weights, sparse)
            parts = sums.split([features.rows[s] for s in sparse_sites]) if len(sparse_sites) > 1 else [sums]
            features.looked_up = dict(zip(sparse_sites, parts, strict=True))
        return features

    def _take_bags(
        self, site: Site, parents: np.ndarray, dropout: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, Bags] | None:
        """The distinct rows in the bags of `parents`, and those bags; None if all are empty."""
        offsets, positions = take_runs(self.arrays[f"level{site.level}.offsets"], parents)
        if not len(positions):
            return None
        sizes, weights = offsets[1:] - offsets[:-1], None
        if dropout and site not in self.item_weights:
            keep = rng.random(len(positions), np.float32) >= dropout
            keep[(offsets[:-1] + rng.integers(1 << 30) % np.maximum(sizes, 1))[sizes > 0]] = True
            kept = keep.nonzero()[0]
            offsets, positions = kept.searchsorted(offsets), positions[kept]
            left = offsets[1:] - offsets[:-1]  # the items that are left stand for the whole bag
            weights = self._moved((sizes / np.maximum(left, 1)).astype(np.float32).repeat(left))
        items, scratch = self.arrays[f"level{site.level}.items"][positions], self._scratch[site.level]
        order = np.arange(len(items))
        scratch[items] = order
        rows = items[scratch[items] == order]
        scratch[rows] = order[: len(rows)]
        bags = Bags(
            self._moved(scratch[items]),
            self._moved(offsets),
            weights,
            self._moved(sizes.astype(np.float32)[:, None]),
        )
        if site in self.item_weights:
            bags = bags.weighted(self.item_weights[site].index_select(0, self._moved(rows)))
        return rows, bags

    def _moved(self, array: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(array)
        return tensor if self.device.type == "cpu" else tensor.to(self.device, non_blocking=True)

    def _join_sparse(self, encoded: dict[int, list[Sparse]]) -> None:
        """Give each row the features of all its cells."""
        first_runs, value_offsets, ids, weights = _runs_of(encoded)
        self.first_row: dict[Site, int] = {}
        lengths, positions, rows = [_NONE], [_NONE], 0
        for site in self.sites:
            uses = [(c, run) for g, own in site.columns.items() for run in first_runs.get(g, ()) for c in own]
            if uses:
                columns, starts = np.array(uses).T
                runs = self.arrays[f"level{site.level}.cells"][:, columns] + starts
                offsets, own_positions = take_runs(value_offsets, runs.ravel())
                lengths.append(np.diff(offsets[:: len(uses)]))
                positions.append(own_positions)
                self.first_row[site], rows = rows, rows + len(runs)
        chosen = np.concatenate(positions)
        self.offsets, self.ids, self.weights = (
            offsets_of(np.concatenate(lengths)),
            ids[chosen],
            weights[chosen],
        )


def _runs_of(
    encoded: dict[int, list[Sparse]],
) -> tuple[dict[int, list[int]], np.ndarray, np.ndarray, np.ndarray]:
    """A run of ids and weights for each value of each part: each part's first run, offsets, ids and weights.

    Each part starts with an empty run, for the cells of missing values.
    """
    first_runs: dict[int, list[int]] = {group: [] for group in encoded}
    lengths, ids, weights = [_NONE], [_NONE], [_NONE.astype(np.float32)]
    for group, parts in encoded.items():
        for part in parts:
            flat, offsets, own = with_offsets(part)
            counts = offsets.diff().cpu().numpy()
            scale = (
                np.ones(len(counts), np.float32) if part.scale is None else part.scale.float().cpu().numpy()
            )
            first_runs[group].append(sum(map(len, lengths)))
            lengths += [np.zeros(1, np.int64), counts]
            ids.append(flat.cpu().numpy())
            weights.append(scale.repeat(counts) if own is None else scale.repeat(counts) * own.cpu().numpy())
    return first_runs, offsets_of(np.concatenate(lengths)), np.concatenate(ids), np.concatenate(weights)


def as_tensors(arrays: Arrays, device: torch.device) -> dict[str, Tensor]:
    """A batch's arrays on a device."""
    return {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}
