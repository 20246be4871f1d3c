"""The modules that a network is made of."""

from collections.abc import Sequence
from math import sqrt

import torch
from torch import Tensor, nn

from hmilkit.errors import PluginError
from hmilkit.nn.aggregations import AGGREGATIONS, SizeAggregation
from hmilkit.nn.bags import Bags
from hmilkit.nn.contract import Aggregation
from hmilkit.nn.features import side_by_side
from hmilkit.nn.members import Members, joined
from hmilkit.nn.mixing import refuse_mixed_bags

_FLOOR = 1e-3


class Pooling(nn.Module):
    """Pools item vectors with each aggregation, and flags empty bags so that they get a learned vector.

    The built-in aggregations work by column, so one instance serves all members. Of any other, each member
    has its own.

    Attributes:
        widths: Those of the parts that `forward` gives.
        by_member: Whether each part has the members side by side. The others are facts of the data.
    """

    def __init__(self, width: int, kinds: Sequence[type[Aggregation]], members: Members) -> None:
        super().__init__()
        self.width = width
        self.kinds = list(kinds)
        self.aggregations = nn.ModuleList(
            kind(width) if kind in AGGREGATIONS else joined(members.instances(kind, width)) for kind in kinds
        )
        with torch.no_grad():
            probe = self.eval()(torch.zeros(3, width), Bags.of_sizes([3, 0]))
        self.widths = [part.shape[1] for part in probe]
        self.by_member = [*(kind is not SizeAggregation for kind in kinds), False]
        self.train()

    def forward(self, items: Tensor, bags: Bags) -> list[Tensor]:
        """`[bags, ...]` from each aggregation, zero for an empty bag, and last the flag."""
        empty = bags.sizes == 0
        parts = []
        expanded = None
        for kind, aggregation in zip(self.kinds, self.aggregations, strict=True):
            if kind.direct:
                parts.append(aggregation(items, bags))
                continue
            expanded = expanded or bags.expanded(items)
            pooled = aggregation(*expanded)
            if not torch.compiler.is_exporting() and (pooled.dim() != 2 or len(pooled) != len(empty)):
                raise PluginError(
                    f"the aggregation '{kind.name}' must return a matrix with a row for each of the "
                    f"{len(empty)} bags, but returned {list(pooled.shape)}"
                )
            parts.append(pooled.masked_fill(empty, 0))
        return [*parts, empty.float()]

    def refuse_mixing(self) -> None:
        """Raise `PluginError` if an aggregation lets one bag affect another."""
        for kind, aggregation in zip(self.kinds, self.aggregations, strict=True):
            if kind not in AGGREGATIONS:
                refuse_mixed_bags(aggregation, self.width, getattr(kind, "name", kind.__name__))

    def all_empty(self, like: Tensor, bags: int) -> list[Tensor]:
        """What `forward` gives when no bag has an item."""
        return [*(like.new_zeros(bags, width) for width in self.widths[:-1]), like.new_ones(bags, 1)]


class MemberLinear(nn.Module):
    """A linear map for each member of an ensemble, from its own share of each part to its own outputs."""

    def __init__(self, members: int, inputs: int, outputs: int, deviation: float) -> None:
        super().__init__()
        self.members = members
        self.outputs = outputs
        shape = (members, inputs, outputs) if members > 1 else (inputs, outputs)
        self.weight = nn.Parameter(torch.randn(shape) * deviation)

    def forward(self, parts: Sequence[Tensor], base: Tensor) -> Tensor:
        """`base` plus the map of `parts`. All have the members side by side in their second axis."""
        if self.members == 1:
            return torch.addmm(base, side_by_side(parts), self.weight)
        own = side_by_side([part.unflatten(1, (self.members, -1)) for part in parts], 2)
        return base + torch.bmm(own.transpose(0, 1), self.weight).transpose(0, 1).flatten(1)


class Standardiser(nn.Module):
    """Batch normalisation of the columns from `start` on.

    It brings out small differences between documents that are mostly alike.
    """

    mean: Tensor
    variance: Tensor

    def __init__(self, width: int, start: int) -> None:
        super().__init__()
        self.start = start
        self.gain, self.shift = (nn.Parameter(torch.full((width - start,), value)) for value in (1.0, 0.0))
        self.register_buffer("mean", torch.zeros(width - start))
        self.register_buffer("variance", torch.ones(width - start))

    def forward(self, x: Tensor) -> Tensor:
        if self.training and len(x) > 1:
            plain, own = x.split([self.start, len(self.mean)], 1)
            own = nn.functional.batch_norm(
                own, self.mean, self.variance, self.gain, self.shift, True, eps=_FLOOR
            )
            return torch.cat([plain, own], 1)
        gain = self.gain * (self.variance + _FLOOR).rsqrt()
        pad = nn.functional.pad
        return x * pad(gain, (self.start, 0), value=1) + pad(self.shift - self.mean * gain, (self.start, 0))


class FusedNode(nn.Module):
    """`layer(relu(linear(parts) + looked_up))`: one matrix product for everything that a path holds.

    Of a part that is `by_member`, each member reads only its own share. All members read the other parts.
    """

    def __init__(
        self,
        widths: Sequence[int],
        by_member: Sequence[bool],
        width: int,
        members: int = 1,
        layer: nn.Module | None = None,
        normalise: bool = False,
    ) -> None:
        super().__init__()
        self.members = members
        self.layer = layer
        self.normalise = normalise
        self.bias = nn.Parameter(torch.zeros(width))
        self.standardiser: Standardiser | None = None
        self.common: nn.Parameter | None = None
        self.split: MemberLinear | None = None
        self.dense_features = widths[0]
        self.is_split = [members > 1 and own for own in by_member]
        common = sum(own for own, split in zip(widths, self.is_split, strict=True) if not split)
        own_inputs = (sum(widths) - common) // members
        deviation = 1 / sqrt(max(common + own_inputs, 1))
        # A recursive node starts from its own fields, not from noise below.
        pooled_share = 0.01 if normalise else 1
        if common:
            self.common = nn.Parameter(torch.randn(common, width) * deviation)
            self.common.data[widths[0] :] *= pooled_share
        if own_inputs:
            self.split = MemberLinear(members, own_inputs, width // members, deviation * pooled_share)

    def forward(self, parts: Sequence[Tensor | None], looked_up: Tensor | None, rows: int) -> Tensor:
        """`parts` are the dense features, or None, and then the outputs of bags and inner nodes."""
        x = self.summed(parts, looked_up, rows)
        if self.standardiser:
            x = self.standardiser(x)
        if self.normalise:
            each = x.unflatten(1, (self.members, -1))
            x = nn.functional.layer_norm(each, each.shape[2:], eps=1e-2).flatten(1)
        return x.relu() if self.layer is None else self.layer(x.relu())

    def summed(self, parts: Sequence[Tensor | None], looked_up: Tensor | None, rows: int) -> Tensor:
        """The node's vectors before the activation."""
        x = self.bias if looked_up is None else looked_up + self.bias
        given = [(part, split) for part, split in zip(parts, self.is_split, strict=True) if part is not None]
        if self.common is not None:
            x = torch.addmm(x, side_by_side([part for part, split in given if not split]), self.common)
        if self.split is not None:
            x = self.split([part for part, split in given if split], x)
        return x.expand(rows, -1) if x.dim() == 1 else x
