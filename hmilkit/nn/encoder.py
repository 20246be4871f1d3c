"""From a batch to the features of a network's sites."""

from collections.abc import Container, Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from hmilkit.batch.batch import Batch
from hmilkit.errors import HmilkitError
from hmilkit.leaves.extractor import Extractor
from hmilkit.nn.features import Features, direct_features
from hmilkit.nn.leaf_group import LeafGroup
from hmilkit.nn.prepared import Noise, Prepared
from hmilkit.nn.sites import sites_of
from hmilkit.tree.paths import Path


class Encoder(nn.ModuleList):
    """An extractor's groups of leaves. Their sparse features number the rows of one lookup table.

    Attributes:
        features: How many sparse features there are.
        row_of: The row of each, if only some are kept. Row 0 stands for the others.
    """

    row_of: Tensor | None
    _here: Tensor

    def __init__(self, extractor: Extractor, own_layer: Container[Path]) -> None:
        super().__init__()
        self.extractor = extractor
        self.sites = sites_of(extractor, own_layer)
        self.leaf_groups: list[LeafGroup] = []
        self.features = 0
        for index, leaves in enumerate(extractor.groups):
            self.leaf_groups.append(LeafGroup(index, leaves, self.features))
            self.features += self.leaf_groups[-1].rows
        self.extend(self.leaf_groups)
        self.register_buffer("row_of", None)
        self.register_buffer("_here", torch.zeros(0), persistent=False)
        self._loads = 0
        self.register_load_state_dict_post_hook(_count_load)

    def keep(self, kept: np.ndarray) -> None:
        """Give rows only to the features in the mask `kept`, and to those of leaves that learn."""
        for group in self.leaf_groups:
            kept[group.first_row : group.first_row + group.rows] |= group.learns
        self.row_of = torch.from_numpy((kept.cumsum() * kept).astype(np.int32))

    def forward(self, batch: Batch | Mapping[str, Tensor], table: Tensor, noise: Noise) -> Features:
        """Only a view gets the `noise`, and features that were computed once for its whole batch."""
        if isinstance(batch, Batch) and batch.rows is not None:
            return self.prepare(batch).take(batch.rows, table, self.row_of, noise)
        tensors = on_device(batch, self.extractor, table.device)
        return direct_features(tensors, self.sites, self.leaf_groups, table, self.row_of)

    def prepare(self, batch: Batch) -> Prepared:
        """The features of the whole batch, which keeps them for as long as they are right."""
        by_encoder = batch.cache.setdefault(Encoder, WeakKeyDictionary())
        state = self._here.device, self._loads, [group.learns for group in self.leaf_groups]
        if by_encoder.get(self, [None])[0] != state:
            _check(batch, self.extractor)
            with torch.inference_mode(False), torch.no_grad():
                by_encoder[self] = state, Prepared(batch, self.sites, self.leaf_groups, self._here.device)
        prepared = by_encoder[self][1]
        if self.row_of is not None and not prepared.is_renumbered:
            prepared.renumber(self.row_of.cpu().numpy())
        return prepared


def on_device(batch: Batch | Mapping[str, Tensor], extractor: Extractor, device: torch.device) -> Batch:
    """A batch of tensors, from a batch of `extractor` or from the named tensors of an export."""
    if not isinstance(batch, Batch):
        return Batch.from_arrays(extractor.layout, batch)
    _check(batch, extractor)
    return batch.tensors(device)


def _check(batch: Batch, extractor: Extractor) -> None:
    if batch.layout is not extractor.layout and batch.layout.digest != extractor.layout.digest:
        raise HmilkitError("the batch comes from another extractor than the network was built for")


def _count_load(encoder: Encoder, _: Any) -> None:
    """New weights of a frozen leaf outdate its features."""
    if next(encoder.parameters(), None) is not None:
        encoder._loads += 1
