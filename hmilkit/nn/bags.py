"""The bags of one list level, and the ops that aggregations are written with."""

import torch
from torch import Tensor

from hmilkit.errors import PluginError
from hmilkit.nn.segments import segment_max, segment_owners, segment_sum

_TINY = 1e-20


class Bags:
    """Which items belong to which bag. The ops take `[items, d]` and give `[bags, d]`, zero for an empty bag.

    `sum`, `mean` and `softmax` respect the weights of a weighted bag; `max` does not.
    """

    def __init__(
        self, items: Tensor, offsets: Tensor, weights: Tensor | None = None, sizes: Tensor | None = None
    ) -> None:
        self._items, self._offsets, self._weights, self._sizes = items, offsets, weights, sizes
        self._last_sum: tuple[Tensor, Tensor] | None = None
        self._last_max: tuple[Tensor, Tensor] | None = None

    @classmethod
    def of_sizes(cls, sizes: list[int]) -> "Bags":
        """Bags of consecutive items."""
        return cls(torch.arange(sum(sizes)), torch.tensor([0, *sizes]).cumsum(0))

    @classmethod
    def of_offsets(cls, offsets: Tensor, like: Tensor) -> "Bags":
        """Bag `i` holds the rows `like[offsets[i] : offsets[i + 1]]`, such as the bytes of a `Text` value."""
        return cls(torch.arange(like.shape[0], device=like.device), offsets)

    @property
    def sizes(self) -> Tensor:
        """`[bags, 1]`: the number of items, or their total weight."""
        if self._sizes is not None:
            return self._sizes
        if self._weights is None:
            self._sizes = (self._offsets[1:] - self._offsets[:-1]).float()[:, None]
        else:
            positions = torch.arange(self._items.shape[0], device=self._items.device)
            self._sizes = segment_sum(self._weights[:, None], positions, self._offsets)
        return self._sizes

    def sum(self, x: Tensor) -> Tensor:
        """The sum of each bag's items."""
        if self._last_sum is None or self._last_sum[0] is not x:
            self._last_sum = x, segment_sum(_matrix(x), self._items, self._offsets, self._weights)
        return self._last_sum[1]

    def mean(self, x: Tensor) -> Tensor:
        """The mean of each bag's items."""
        return self.sum(x) / self.sizes.clamp(min=_TINY)

    def max(self, x: Tensor) -> Tensor:
        """The maximum of each bag's items, by column."""
        if self._last_max is None or self._last_max[0] is not x:
            self._last_max = x, segment_max(_matrix(x), self._items, self._offsets)
        return self._last_max[1]

    def broadcast(self, per_bag: Tensor) -> Tensor:
        """`[bags, d]` to `[items, d]`: each item gets its bag's row."""
        return per_bag.index_select(0, segment_owners(self._offsets, self._items))

    def softmax(self, scores: Tensor) -> Tensor:
        """`[items, d]`: the softmax of each column within each bag, so that `sum` of it is 1."""
        powers = (scores - self.broadcast(self.max(scores.detach()))).exp()
        return powers / self.broadcast(self.sum(powers).clamp(min=_TINY))

    def expanded(self, x: Tensor) -> tuple[Tensor, "Bags"]:
        """A row for every item, where `x` holds equal items once, and the bags of those rows."""
        positions = torch.arange(self._items.shape[0], device=x.device)
        return x.index_select(0, self._items), Bags(positions, self._offsets, self._weights, self._sizes)

    def weighted(self, row_weights: Tensor) -> "Bags":
        """The same bags with a weight for each distinct item."""
        return Bags(self._items, self._offsets, row_weights.index_select(0, self._items))


def _matrix(x: Tensor) -> Tensor:
    if x.dim() != 2 or x.dtype != torch.float32:
        raise PluginError(f"the ops of Bags take float32 [items, d], not {x.dtype} {list(x.shape)}")
    return x
