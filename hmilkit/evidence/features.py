"""What the leaves of an extractor make of whole documents, as yes-or-no features."""

from collections.abc import Iterable
from functools import cache

import numpy as np
import torch
from scipy.sparse import csr_array, hstack, vstack

from hmilkit.batch.batch import Batch
from hmilkit.batch.incidence import documents_by_rows
from hmilkit.batch.layout import Node, Slot
from hmilkit.batch.parts import Group
from hmilkit.evidence.statistics import above_thresholds
from hmilkit.leaves.contract import Leaf
from hmilkit.leaves.extractor import Extractor
from hmilkit.nn.leaf_group import LeafGroup, with_offsets


class DocumentFeatures:
    """Each method gives `[documents, features]`. In a list, a document has the features of all its items."""

    def __init__(self, extractor: Extractor, batch: Batch) -> None:
        self._extractor = extractor
        self._batch = batch
        self._holds = documents_by_rows(batch)
        self.of_slot = cache(self._of_slot)

    def leaf_of(self, slot: Slot) -> Leaf:
        """The leaf that fills a slot."""
        return self._extractor.groups[slot.encoding.group][slot.encoding.member]

    def joined(self, parts: Iterable[csr_array]) -> csr_array:
        """Side by side."""
        return hstack([csr_array((len(self._batch), 0)), *parts], format="csr")

    def presence(self, node: Node) -> csr_array:
        """Whether anything is read at the path or below it."""
        cells = self._batch.levels[node.level].cells[:, [slot.column for slot in node.all_slots]]
        counts = self._holds[node.level] @ cells.any(1)[:, None]
        for child in node.fields.values():
            counts = counts + self.presence(child).toarray()
        if item := node.items or node.values:
            counts = counts + self._holds[item.level].sum(1)[:, None]
        return csr_array(counts > 0, dtype=np.float32)

    def _of_slot(self, level: int, slot: Slot) -> csr_array:
        cells = self._batch.levels[level].cells[:, slot.column]
        filled = np.flatnonzero(cells)
        if not len(filled):
            return self.joined([])
        used, places = np.unique(cells[filled] - 1, return_inverse=True)
        has = self._holds[level][:, filled] @ csr_array(
            (np.ones(len(places)), places, np.arange(len(places) + 1))
        )
        values = self._batch.groups[slot.encoding.group].take(used)
        by_value = _encoded(self.leaf_of(slot), values._replace(members=np.zeros(len(used), np.int64)))
        return pooled(has, by_value) if isinstance(by_value, np.ndarray) else (has @ by_value).sign()


def pooled(has: csr_array, numbers: np.ndarray) -> csr_array:
    """Features of the mean of each document's numbers, and of any one of them. `has` says which it has."""
    counts = has.sum(1)[:, None]
    means = above_thresholds(has @ numbers / np.where(counts, counts, np.nan))
    if counts.max(initial=0) <= 1:
        return means
    extremes = (has @ above_thresholds(np.hstack([numbers, -numbers]))).sign()
    return hstack([means, extremes], format="csr")


@torch.no_grad()
def _encoded(leaf: Leaf, values: Group) -> np.ndarray | csr_array:
    group = LeafGroup(0, [leaf], 0).eval()
    stretches = (own.converted(torch.from_numpy) for own in values.stretches())
    if not leaf.sparse:
        return torch.cat(list(map(group.dense_features, stretches))).numpy()
    blocks = []
    for stretch in stretches:
        shape = len(stretch.members), leaf.width
        block = csr_array(shape, dtype=np.float32)
        for ids, offsets, _ in map(with_offsets, group.sparse_features(stretch)):
            block += csr_array((np.ones(len(ids), np.float32), ids.numpy(), offsets.numpy()), shape=shape)
        blocks.append(block)
    return vstack(blocks, format="csr")
