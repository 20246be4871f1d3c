"""Runs the leaves of one group on a batch's table of values."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hmilkit.batch.parts import Group
from hmilkit.errors import PluginError
from hmilkit.leaves.contract import Leaf, Sparse
from hmilkit.nn.segments import segment_owners


class LeafGroup(nn.Module):
    """Features for every value of the paths whose leaves are encoded together.

    Sparse ids come out as rows of the network's one lookup table, where the group starts at `first_row`.
    """

    limits: Tensor
    starts: Tensor

    def __init__(self, index: int, leaves: Sequence[Leaf], first_row: int) -> None:
        super().__init__()
        self.index = index
        self.leaf = leaves[0]
        self.members = len(leaves)
        self.sparse = self.leaf.sparse
        self.width = self.leaf.width
        self.first_row = first_row
        self.encode = self.leaf.encoder()
        widths = self.widths = [leaf.width if self.sparse else 0 for leaf in leaves]
        self.rows = sum(widths)
        self._masks = all(width.bit_count() == 1 for width in widths)  # many times faster than a remainder
        self.register_buffer("limits", torch.tensor(widths) - int(self._masks), persistent=False)
        self.register_buffer(
            "starts", torch.tensor(list(accumulate(widths[:-1], initial=first_row))), persistent=False
        )
        constants = [leaf.constants() for leaf in leaves]
        self.constant_names = list(constants[0])
        for name in self.constant_names:
            stacked = torch.from_numpy(np.array([own[name] for own in constants], np.float64))
            self.register_buffer(f"constant_{name}", stacked, persistent=False)

    @property
    def learns(self) -> bool:
        """Whether training changes the features."""
        return isinstance(self.encode, nn.Module) and any(
            own.requires_grad for own in self.encode.parameters()
        )

    def dense_features(self, values: Group) -> Tensor:
        """`[values, width]`."""
        features = self.encoded(values)
        if not isinstance(features, Tensor) or features.dim() != 2 or features.shape[1] != self.width:
            raise self._broken(f"a tensor [values, {self.width}]", features)
        self._check_rows(features.shape[0], values)
        return features.float()

    def sparse_features(self, values: Group) -> list[Sparse]:
        """Parts to be added up, with ids that are rows of the lookup table."""
        encoded = self.encoded(values)
        parts = encoded if isinstance(encoded, list) else [encoded]
        if not parts or not all(
            isinstance(part, Sparse) and not part.ids.is_floating_point() for part in parts
        ):
            raise self._broken("Sparse features with integer ids", encoded)
        placed = []
        for part in parts:
            self._check_rows(part.ids.shape[0] if part.offsets is None else part.offsets.shape[0] - 1, values)
            placed.append(part._replace(ids=self._placed(part.ids.long(), part.offsets, values.members)))
        return placed

    def _placed(self, ids: Tensor, offsets: Tensor | None, members: Tensor) -> Tensor:
        """Ids wrapped around at their leaf's width, and moved to its rows."""
        if self.members == 1:
            return (ids & (self.width - 1) if self._masks else ids % self.width) + self.first_row
        own = members if offsets is None else members.gather(0, segment_owners(offsets, ids))
        limits = self.limits.gather(0, own)
        starts = self.starts.gather(0, own)
        if ids.dim() == 2:
            limits = limits[:, None]
            starts = starts[:, None]
        return (ids & limits if self._masks else ids % limits) + starts

    def encoded(self, values: Group) -> Any:
        """What the leaf makes of values."""
        constants = {
            name: getattr(self, f"constant_{name}").index_select(0, values.members)
            for name in self.constant_names
        }
        return self.encode(*values.inputs, **constants)

    def _check_rows(self, rows: int, values: Group) -> None:
        if not torch.compiler.is_exporting() and rows != (count := len(values.members)):
            raise PluginError(f"the leaf '{self.leaf.name}' gave features for {rows} values, but got {count}")

    def _broken(self, expected: str, got: object) -> PluginError:
        shown = f"a tensor {list(got.shape)}" if isinstance(got, Tensor) else type(got).__name__
        return PluginError(f"the leaf '{self.leaf.name}' must return {expected}, but returned {shown}")


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """In evaluation mode within the block."""
    modes = {each: each.training for each in module.modules()}
    module.eval()
    try:
        yield
    finally:
        for each, training in modes.items():
            each.training = training


def with_offsets(part: Sparse) -> tuple[Tensor, Tensor, Tensor | None]:
    """Flat ids, offsets and weights, whichever way the part gives them."""
    weights = None if part.weights is None else part.weights.float().reshape(-1)
    if part.offsets is not None:
        return part.ids, part.offsets, weights
    each = part.ids.shape[1] if part.ids.dim() == 2 else 1
    return part.ids.reshape(-1), torch.arange(part.ids.shape[0] + 1, device=part.ids.device) * each, weights
