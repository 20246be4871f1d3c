"""The network in the shape of an extractor."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from hmilkit.batch.batch import Batch
from hmilkit.nn.architecture import Architecture, steps_of
from hmilkit.nn.encoder import Encoder
from hmilkit.nn.prepared import Dropout, Noise, Prepared
from hmilkit.nn.printing import network_tree
from hmilkit.nn.sites import Site


class Network(nn.Module):
    """Maps a `Batch` to `[documents, out_features]`. It prints as a tree with parameter counts.

    Attributes:
        dropout: Applies while training, to a `batch[rows]`.
        sparse_gradient: Gives the lookup table a sparse gradient, for an optimiser that takes one.
    """

    def __init__(self, encoder: Encoder, architecture: Architecture) -> None:
        super().__init__()
        self.extractor = encoder.extractor
        self.architecture = architecture
        self.dropout = Dropout()
        self.sparse_gradient = False
        self._rng = np.random.default_rng(torch.initial_seed())
        self.groups = encoder
        rows = encoder.features if encoder.row_of is None else 1 + int(encoder.row_of.count_nonzero())
        self.table = nn.Parameter(torch.zeros(rows, architecture.width * architecture.members))
        self.steps = steps_of(encoder, architecture)
        self.nodes = nn.ModuleList(dict.fromkeys(step.node for step in self.steps))
        self.bags = nn.ModuleList(
            dict.fromkeys(each for step in self.steps for each in step.poolings.values())
        )
        self.out_features = self.steps[-1].out_features

    def forward(self, batch: Batch | Mapping[str, Tensor], noise: Noise | None = None) -> Tensor:
        """The documents' vectors. A mapping holds the batch's arrays as tensors."""
        return self.site_outputs(batch, noise)[self.steps[-1].site]

    def site_outputs(
        self, batch: Batch | Mapping[str, Tensor], noise: Noise | None = None, summed_at: Site | None = None
    ) -> dict[Site, Tensor]:
        """The vectors of the distinct rows at each site. It stops at `summed_at`, before the activation."""
        noise = noise or Noise(self.dropout if self.training else Dropout(), self._rng, self.sparse_gradient)
        features = self.groups(batch, self.table, noise)
        outputs: dict[Site, Tensor] = {}
        for site, node, poolings, _ in self.steps:
            if (rows := features.rows.get(site)) is None:
                continue
            parts = [features.dense.get(site)]
            for path, pooling in poolings.items():
                items = site.bags.get(path)
                if items in outputs:
                    parts += pooling(outputs[items], features.bags[items])
                else:
                    parts += pooling.all_empty(self.table, rows)
            parts += [outputs[inner] for inner in site.inner]
            stop = site is summed_at
            outputs[site] = (node.summed if stop else node)(parts, features.looked_up.get(site), rows)
            if stop:
                break
            if node.normalise and node.layer is None:  # a short way up, or a deep signal would fade
                for items in (own for own in site.bags.values() if own.path == site.path and own in outputs):
                    outputs[site] = torch.maximum(outputs[site], features.bags[items].max(outputs[items]))
        return outputs

    def prepare(self, batch: Batch) -> Prepared:
        """The features of the whole batch. They are computed once, at the first `network(batch[rows])`."""
        return self.groups.prepare(batch)

    def __repr__(self) -> str:
        return network_tree(self)
