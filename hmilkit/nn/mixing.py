"""Refuses a layer, aggregation or leaf whose result for one document would depend on the rest of its batch.

Each is run in evaluation mode on a few generated examples, in changing company.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate

import torch
from torch import Tensor, nn

from hmilkit.batch.parts import Group
from hmilkit.errors import PluginError
from hmilkit.inputs.contract import Input
from hmilkit.leaves.contract import Sparse, Text
from hmilkit.nn.bags import Bags
from hmilkit.nn.leaf_group import LeafGroup, evaluating, with_offsets
from hmilkit.nn.segments import segment_sum

_EXAMPLES = 12
_FIRST_BATCH = [0, 1, 2, 3, 4, 5]
_OTHER_COMPANY = [6, 1, 8, 9, 4, 11]
_WATCHED = [4, 1]
"""The examples that both batches have, each at its own number."""
_BAG_SIZES = [0, 3, 1, 4, 2, 5] * 2
_SAME_SHAPE_TOLERANCE = 1e-4
_OTHER_SHAPE_TOLERANCE = 3e-2
"""Another shape can select another kernel, which in 16-bit floats rounds differently."""
_NEARLY_ZERO = 1e-2
_HARM = "so a prediction would depend on the rest of its batch"


def refuse_mixed_rows(layer: Callable[[Tensor], Tensor], width: int, title: str) -> None:
    """Raise `PluginError` if a row of the layer's output depends on another row."""
    rows = _noise(_EXAMPLES, width).relu()
    module = layer if isinstance(layer, nn.Module) else nn.Module()
    if _mixes(module, lambda examples: layer(rows[examples])):
        raise PluginError(
            f"{title} mixes rows, {_HARM}: compute each row from that row alone, "
            "and combine the items of a list in an aggregation"
        )


def refuse_mixed_bags(aggregation: nn.Module, width: int, name: str) -> None:
    """Raise `PluginError` if a bag's result depends on another bag."""
    items = _noise(sum(_BAG_SIZES), width).relu().split(_BAG_SIZES)

    def pooled(examples: list[int]) -> Tensor:
        bags = Bags.of_sizes([_BAG_SIZES[at] for at in examples])
        return aggregation(torch.cat([items[at] for at in examples]), bags)

    if _mixes(aggregation, pooled):
        raise PluginError(
            f"the aggregation '{name}' gives a bag a result that depends on the other bags, {_HARM}: "
            "reduce over items only with the ops of Bags"
        )


def refuse_mixed_values(group: LeafGroup) -> None:
    """Raise `PluginError` if a value's features depend on another value."""

    def features(examples: list[int]) -> Tensor:
        inputs = [_values(source, examples) for source in group.leaf.inputs()]
        encoded = group.encoded(Group(torch.zeros(len(examples), dtype=torch.int64), inputs))
        if not group.sparse:
            return encoded
        parts = encoded if isinstance(encoded, list) else [encoded]
        return torch.cat([_fingerprints(part, group.width) for part in parts], 1)

    if _mixes(group, features):
        raise PluginError(
            f"the leaf '{group.leaf.name}' gives a value features that depend on the other values, {_HARM}: "
            "work out any statistics in its `fit`"
        )


def _mixes(module: nn.Module, results_for: Callable[[list[int]], Tensor]) -> bool:
    """False also where the examples cannot tell: if the module is random, lazy, or cannot take them."""
    if any(map(nn.parameter.is_lazy, module.state_dict(keep_vars=True).values())):
        return False
    with torch.random.fork_rng([]), torch.no_grad(), evaluating(module), _as_if_trained(module):
        try:
            first, again, among_others = (
                results_for(examples)[_WATCHED] for examples in (_FIRST_BATCH, _FIRST_BATCH, _OTHER_COMPANY)
            )
            return _agree(again, first, _SAME_SHAPE_TOLERANCE) and not (
                _agree(among_others, first, _SAME_SHAPE_TOLERANCE)
                and _agree(results_for(_WATCHED), first, _OTHER_SHAPE_TOLERANCE)
            )
        except Exception:  # if it fails on real values too, the error is clearer there
            return False


@contextmanager
def _as_if_trained(module: nn.Module) -> Iterator[None]:
    """With noise for weights that start at zero, which would hide a branch."""
    zeros = {each: each.data for each in module.parameters() if (each.abs() < _NEARLY_ZERO).all()}
    for parameter in zeros:
        parameter.data = (0.3 * _noise(parameter.numel())).view_as(parameter).to(parameter)
    try:
        yield
    finally:
        for parameter, data in zeros.items():
            parameter.data = data


def _agree(actual: Tensor, expected: Tensor, tolerance: float) -> bool:
    largest = expected.double().nan_to_num(0, 0, 0).abs().max().item()
    return torch.allclose(actual.double(), expected.double(), 0, tolerance * largest + 1e-6, equal_nan=True)


def _noise(*shape: int) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def _values(source: Input, examples: Sequence[int]) -> Tensor | Text:
    numbers = torch.tensor(examples)
    if source.tensor == "category":
        return numbers % (len(getattr(source, "vocabulary", "a")) + 1)
    if source.tensor == "text":
        texts = [f"word{at} ".encode() * (1 + at) + b"\0" for at in examples]
        offsets = torch.tensor(list(accumulate(map(len, texts), initial=0)))
        return Text(torch.tensor(list(b"".join(texts)), dtype=torch.uint8), offsets)
    sizes = [source.size] if source.tensor == "vector" else []  # type: ignore[attr-defined]
    return _noise(_EXAMPLES, *sizes)[numbers].double().exp()


def _fingerprints(part: Sparse, width: int) -> Tensor:
    """`[values, 1]`: a number that changes with a value's ids and weights."""
    ids, offsets, weights = with_offsets(part)
    sums = segment_sum((ids.long() % width).float().sin()[:, None], torch.arange(len(ids)), offsets, weights)
    return sums if part.scale is None else sums * part.scale[:, None]
