"""The vectors that a network computes at a path."""

from typing import Any

import numpy as np
import torch

from hmilkit.batch.batch import Batch
from hmilkit.errors import PathError
from hmilkit.explain.edits import without
from hmilkit.nn.network import Network
from hmilkit.tree.paths import parse_path, resolve


class PathVectors:
    """A vector for each document, or for a path inside a list or map for each item.

    The document, an item and a path with its own layer give their node's output. Any other path is fused
    into such a node, and gives what it adds to that node's sum: zeros where the path is missing.
    """

    def __init__(self, model: Any, path: str) -> None:
        network: Network = model.network
        extractor = network.extractor
        nodes = {node.path: node for node in extractor.layout.nodes}
        found = resolve(path, list(extractor.choices), "the path")
        if not (used := [nodes[each] for each in found if each in nodes and extractor.choices[each].used]):
            raise PathError(f"the model does not read '{path}': {extractor.describe(found[0])}")
        used = [node for node in used if node.path == parse_path(path)] or used  # `*` is also a map's bag
        if len(used) > 1:
            names = ", ".join(node.name for node in used[:4])
            raise PathError(f"'{path}' matches {len(used)} paths, such as {names}: name one")
        self.model = model
        self.node = used[0]
        original = extractor.choices[self.node.path].shares or self.node.path
        sites = [site for site in network.groups.sites if site.level == self.node.level]
        site = next((site for site in sites if original[: len(site.path)] == site.path), sites[-1])
        self.site_number = network.groups.sites.index(site)
        self.fused = site.path != original
        self.width = self._distinct(model.batcher(())).shape[1]

    @property
    def by_item(self) -> bool:
        """Whether a document can have any number of vectors."""
        return self.node.level > 0

    def __call__(self, batch: Batch) -> np.ndarray:
        """For each document its vector, or `by_item` the matrix of its items."""
        batch = batch.take()
        distinct = self._distinct(batch)
        if not self.by_item:
            return distinct
        rows, documents = _occurrences(batch, self.node.level)
        ends = np.bincount(documents, minlength=len(batch)).cumsum()
        return np.fromiter(np.split(distinct[rows], ends[:-1]), object, len(batch))

    @torch.no_grad()
    def _distinct(self, batch: Batch) -> np.ndarray:
        network: Network = self.model.network
        site = network.groups.sites[self.site_number]
        if not self.fused:
            return network.site_outputs(batch)[site].cpu().numpy()
        present, missing = (
            network.site_outputs(each, summed_at=site)[site] for each in (batch, without(batch, self.node))
        )
        return (present - missing).cpu().numpy()


def _occurrences(batch: Batch, level: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct row that stands for each item of a level, and the item's document."""
    if not level:
        return np.arange(len(batch)), np.arange(len(batch))
    parents, documents = _occurrences(batch, batch.layout.levels[level].parent)
    bags = batch.levels[level].for_parents(parents)
    return bags.items, documents.repeat(np.diff(bags.offsets))
