"""Segment ops: reductions over runs of gathered rows. Each has a fast eager form and an ONNX form.

Run `b` is the rows `x[items[offsets[b] : offsets[b + 1]]]`. An empty run gives zeros.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hmilkit.nn import traced_ops

_LONG_RUN = 4096


def segment_sum(
    x: Tensor, items: Tensor, offsets: Tensor, weights: Tensor | None = None, sparse_gradient: bool = False
) -> Tensor:
    """Each run's sum, with an optional weight for each item."""
    if torch.compiler.is_exporting():
        return traced_ops.segment_sum(x, items, offsets, weights)
    if (
        x.is_cpu
        and x.requires_grad
        and torch.is_grad_enabled()
        and (weights is None or not weights.requires_grad)
    ):
        return _Sum.apply(x, items, offsets, weights, sparse_gradient)
    if x.is_cpu and len(items) > _LONG_RUN and offsets.diff().max() > _LONG_RUN:
        return _sum_in_two_stages(x, items, offsets, weights)
    return _sum(x, items, offsets, weights)


def segment_max(x: Tensor, items: Tensor, offsets: Tensor) -> Tensor:
    """Each run's maximum by column. Of tied items, one gets the gradient."""
    if torch.compiler.is_exporting():
        return traced_ops.segment_max(x, items, offsets)
    return _Max.apply(x, items, offsets)


def segment_owners(offsets: Tensor, like: Tensor) -> Tensor:
    """The run of each item, where `like` has a row for each item."""
    if torch.compiler.is_exporting():
        return traced_ops.segment_owners(offsets, like)
    return torch.repeat_interleave(offsets.diff(), output_size=len(like))


def _sum(x: Tensor, items: Tensor, offsets: Tensor, weights: Tensor | None) -> Tensor:
    return functional.embedding_bag(
        items, x.contiguous(), offsets, mode="sum", per_sample_weights=weights, include_last_offset=True
    )


def _sum_in_two_stages(x: Tensor, items: Tensor, offsets: Tensor, weights: Tensor | None) -> Tensor:
    """Adding a long run one by one in float32 drifts from what an exported graph gives."""
    cuts = torch.cat([offsets, torch.arange(0, len(items), _LONG_RUN // 8)]).unique()
    parts = _sum(x, items, cuts, weights)
    return _sum(parts, torch.arange(len(parts)), torch.searchsorted(cuts, offsets), None)


class _Sum(torch.autograd.Function):
    """The gradient is the same kind of sum over the transposed index, many times faster than torch's own."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, items: Tensor, offsets: Tensor, weights: Tensor | None, sparse: bool
    ) -> Tensor:
        ctx.index, ctx.shape, ctx.sparse = (items, offsets, weights), x.shape, sparse
        return _sum(x.detach(), items, offsets, weights)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        items, offsets, weights = ctx.index
        items, offsets = items.numpy(), offsets.numpy()
        packed = (items << 32) | np.arange(len(items))
        packed.sort()
        order, items = packed & 0xFFFFFFFF, packed >> 32
        edges = np.ones(len(items) + 1, bool)
        np.not_equal(items[1:], items[:-1], out=edges[1:-1])
        starts = edges.nonzero()[0]
        owners = np.arange(len(offsets) - 1).repeat(offsets[1:] - offsets[:-1])[order]
        weights = None if weights is None else torch.from_numpy(weights.numpy()[order])
        summed = _sum(gradient, torch.from_numpy(owners), torch.from_numpy(starts), weights)
        if ctx.sparse:
            rows = torch.from_numpy(items[None, starts[:-1]])
            summed = torch.sparse_coo_tensor(
                rows, summed, ctx.shape, is_coalesced=True, check_invariants=False
            )
        elif len(summed) < ctx.shape[0]:
            summed = gradient.new_zeros(ctx.shape).index_copy_(
                0, torch.from_numpy(items[starts[:-1]]), summed
            )
        return summed, None, None, None, None


class _Max(torch.autograd.Function):
    """torch's own gradient for this op loops over the columns."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, items: Tensor, offsets: Tensor) -> Tensor:
        maximum_mode = 2
        top, _, _, winners = torch.embedding_bag(
            x.contiguous(), items, offsets, False, maximum_mode, False, None, True
        )
        ctx.winners, ctx.offsets, ctx.shape = winners, offsets, x.shape
        return top

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        total = gradient.new_zeros(ctx.shape)
        if len(total):
            filled = (ctx.offsets[1:] > ctx.offsets[:-1])[:, None]
            total.scatter_add_(0, ctx.winners[: len(gradient)] * filled, gradient * filled)
        return total, None, None
