"""Checks for an `Aggregation` class."""

import torch

from hmilkit.nn.bags import Bags
from hmilkit.nn.contract import Aggregation
from hmilkit.testing.checks import require, require_close
from hmilkit.testing.torch_tools import WIDTH, awkward_rows, random_rows, require_finite_gradients, seeded

_SIZES = [3, 1, 7, 2, 4]


def _pooled(aggregation: type[Aggregation], items: torch.Tensor, bags: Bags) -> torch.Tensor:
    return seeded(lambda: aggregation(WIDTH))(items.clone(), bags).detach()


def check_shape(aggregation: type[Aggregation]) -> None:
    """The output is float32, with a row for each bag and a fixed number of columns."""
    columns = set()
    for sizes in (_SIZES, [2], [1, 9]):
        pooled = _pooled(aggregation, random_rows(sum(sizes)), Bags.of_sizes(sizes))
        require(
            pooled.dim() == 2 and len(pooled) == len(sizes) and pooled.dtype == torch.float32,
            f"expected float32 [{len(sizes)}, columns], but got {pooled.dtype} {list(pooled.shape)}",
        )
        columns.add(pooled.shape[1])
    require(len(columns) == 1, "the number of columns depends on the bags")


def check_order_invariance(aggregation: type[Aggregation]) -> None:
    """The order of a bag's items does not matter."""
    items = random_rows(sum(_SIZES))
    bags = Bags.of_sizes(_SIZES)
    expected = _pooled(aggregation, items, bags)
    for reorder in (lambda bag: bag.flip(0), lambda bag: bag.roll(1, 0)):
        moved = torch.cat([reorder(bag) for bag in items.split(_SIZES)])
        require_close(_pooled(aggregation, moved, bags), expected, "reordering a bag changes its result")


def check_batch_independence(aggregation: type[Aggregation]) -> None:
    """A bag gives the same alone as among others, empty ones included."""
    sizes = [0, *_SIZES[:2], 0, *_SIZES[2:]]
    items = random_rows(sum(sizes))
    together = _pooled(aggregation, items, Bags.of_sizes(sizes))
    for row, bag in zip(together, items.split(sizes), strict=True):
        if len(bag):
            alone = _pooled(aggregation, bag, Bags.of_sizes([len(bag)]))
            require_close(row, alone[0], "a bag's result depends on the other bags")


def check_empty_bags(aggregation: type[Aggregation]) -> None:
    """Empty bags, and no bags at all, are taken. Their rows are ignored, but must not spoil gradients."""
    module = seeded(lambda: aggregation(WIDTH))
    for sizes in ([0, 2, 0, 3, 0], [0, 0], []):
        items = random_rows(sum(sizes)).requires_grad_()
        bags = Bags.of_sizes(sizes)
        pooled = module(items.clone(), bags)
        require(len(pooled) == len(sizes), f"bags of sizes {sizes} give {len(pooled)} rows")
        require_finite_gradients(
            module, pooled.masked_fill(bags.sizes == 0, 0), f"bags of sizes {sizes}", items
        )


def check_finite_gradients(aggregation: type[Aggregation]) -> None:
    """Outputs and gradients are finite on zeros, ties, large values and bags of one."""
    module = seeded(lambda: aggregation(WIDTH))
    for description, items in awkward_rows(sum(_SIZES)).items():
        pooled = module(items.requires_grad_().clone(), Bags.of_sizes(_SIZES))
        require_finite_gradients(module, pooled, description, items)


def check_items_unchanged(aggregation: type[Aggregation]) -> None:
    """The items, which other aggregations also get, are not changed in place."""
    items = random_rows(sum(_SIZES))
    with torch.no_grad():
        seeded(lambda: aggregation(WIDTH))(items, Bags.of_sizes(_SIZES))
    require(items.equal(random_rows(sum(_SIZES))), "it changes the items in place")


def check_direct(aggregation: type[Aggregation]) -> None:
    """With `direct = True`, equal items may come once, and an empty bag gives zeros."""
    if not aggregation.direct:
        return
    distinct = random_rows(3)
    shared = Bags(torch.tensor([2, 0, 2, 2, 1, 0, 1]), torch.tensor([0, 4, 4, 7]))
    expected = _pooled(aggregation, *shared.expanded(distinct))
    require(not expected[1].any(), "it is marked direct, but an empty bag does not give zeros")
    require_close(
        _pooled(aggregation, distinct, shared), expected, "it is marked direct, but needs a row for each item"
    )
