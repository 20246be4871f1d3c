"""The segment ops as the exporter sees them: placeholders for `hmilkit.export.lowering` to fill in.

`x` is float32 `[rows, d]`. Bag `b` holds the rows `x[items[offsets[b] : offsets[b + 1]]]`.
Call these only while `torch.compiler.is_exporting()`: they give shapes, not values.
"""

import torch
from torch import Tensor

DOMAIN = "hmilkit"


def segment_sum(x: Tensor, items: Tensor, offsets: Tensor, weights: Tensor | None = None) -> Tensor:
    """`[bags, d]`: each bag's sum of `x[items[i]] * weights[i]`, or 0 for an empty bag."""
    if weights is None:
        return _pooled("sum", x, items, offsets)
    _expect("weights", weights, torch.float32, 1)
    return _pooled("sum", x, items, offsets, weights)


def segment_max(x: Tensor, items: Tensor, offsets: Tensor) -> Tensor:
    """`[bags, d]`: each bag's maximum by column, or 0 for an empty bag."""
    return _pooled("max", x, items, offsets)


def segment_owners(offsets: Tensor, like: Tensor) -> Tensor:
    """int64 `[like.shape[0]]`: the bag of each item."""
    _expect("offsets", offsets, torch.int64, 1)
    return torch.onnx.ops.symbolic(
        f"{DOMAIN}::owners", [offsets, like], dtype=torch.int64, shape=[like.shape[0]], version=1
    )


def _pooled(kind: str, x: Tensor, items: Tensor, offsets: Tensor, *weights: Tensor) -> Tensor:
    _expect("x", x, torch.float32, 2)
    _expect("items", items, torch.int64, 1)
    _expect("offsets", offsets, torch.int64, 1)
    width = int(x.shape[1])
    return torch.onnx.ops.symbolic(
        f"{DOMAIN}::{kind}",
        [x, items, offsets, *weights],
        {"width": width},
        dtype=torch.float32,
        shape=[offsets.shape[0] - 1, width],
        version=1,
    )


def _expect(name: str, tensor: Tensor, dtype: torch.dtype, rank: int) -> None:
    if (tensor.dtype, tensor.dim()) != (dtype, rank):
        raise TypeError(f"a segment op needs {name} as {rank}-d {dtype}, not {tensor.dim()}-d {tensor.dtype}")
