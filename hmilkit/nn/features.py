"""What the nodes of a network take from a batch, computed straight from its tensors, as in an export."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from hmilkit.leaves.contract import Sparse
from hmilkit.nn.bags import Bags
from hmilkit.nn.leaf_group import LeafGroup, with_offsets
from hmilkit.nn.segments import segment_sum
from hmilkit.nn.sites import Site

_MOST_GATHERED = 16
"""More columns than this are summed by a segment op, which never holds a vector for every cell."""


@dataclass
class Features:
    """By site: its number of rows, its dense features, the sum of its looked-up vectors, and its bags."""

    rows: dict[Site, int] = field(default_factory=dict)
    dense: dict[Site, Tensor] = field(default_factory=dict)
    looked_up: dict[Site, Tensor] = field(default_factory=dict)
    bags: dict[Site, Bags] = field(default_factory=dict)
    """The bags that the rows of a level's site belong to."""


def direct_features(
    tensors: Mapping[str, Tensor],
    sites: Sequence[Site],
    groups: Sequence[LeafGroup],
    table: Tensor,
    row_of: Tensor | None,
) -> Features:
    """Each distinct value is encoded and looked up once, and the cells gather the results."""
    features, dense = Features(), dense_tables(tensors, groups)
    vectors = {g.index: _looked_up(g.sparse_features(tensors), table, row_of) for g in groups if g.sparse}
    for site in sites:
        cells = tensors[f"level{site.level}.cells"]
        features.rows[site] = cells.shape[0]
        if (own := dense_features(site, cells, dense)) is not None:
            features.dense[site] = own
        sums = [_summed(vectors[g], cells, columns) for g, columns in site.columns.items() if g in vectors]
        if sums:
            features.looked_up[site] = sum(sums[1:], sums[0])
        for items in site.bags.values():
            name = f"level{items.level}"
            bags = Bags(tensors[f"{name}.items"], tensors[f"{name}.offsets"])
            weights = item_weights(items, tensors[f"{name}.cells"], dense)
            features.bags[items] = bags if weights is None else bags.weighted(weights)
    return features


def dense_tables(tensors: Mapping[str, Tensor], groups: Iterable[LeafGroup]) -> dict[int, Tensor]:
    """The features of each dense group's values."""
    return {group.index: group.dense_features(tensors) for group in groups if not group.sparse}


def dense_features(site: Site, cells: Tensor, tables: Mapping[int, Tensor]) -> Tensor | None:
    """A site's dense features side by side, then a flag for each missing value."""
    parts = [
        _gathered(tables[group], cells, columns).flatten(1)
        for group, columns in site.columns.items()
        if group in tables
    ]
    if site.flagged:
        parts.append((_chosen(cells, site.flagged) == 0).float())
    return side_by_side(parts) if parts else None


def item_weights(site: Site, cells: Tensor, tables: Mapping[int, Tensor]) -> Tensor | None:
    """The weight of each row of a weighted level."""
    if site.weight is None:
        return None
    own = cells[:, site.weight.column]
    return tables[site.weight.encoding.group].index_select(0, own)[:, 0] + (own == 0)


def side_by_side(parts: Sequence[Tensor], axis: int = 1) -> Tensor:
    """`torch.cat` that does not copy a lone part."""
    return parts[0] if len(parts) == 1 else torch.cat(list(parts), axis)


def _chosen(cells: Tensor, columns: list[int]) -> Tensor:
    if columns == list(range(cells.shape[1])):
        return cells
    return cells.index_select(1, torch.tensor(columns, device=cells.device))


def _gathered(table: Tensor, cells: Tensor, columns: list[int]) -> Tensor:
    own = cells[:, columns[0]] if len(columns) == 1 else _chosen(cells, columns)
    return torch.nn.functional.embedding(own, table)


def _summed(vectors: Tensor, cells: Tensor, columns: list[int]) -> Tensor:
    if len(columns) > _MOST_GATHERED:
        return segment_sum(vectors, *with_offsets(Sparse(_chosen(cells, columns))))
    gathered = _gathered(vectors, cells, columns)
    return gathered if len(columns) == 1 else gathered.sum(1)


def _looked_up(parts: list[Sparse], table: Tensor, row_of: Tensor | None) -> Tensor:
    """`[1 + values, width]`, with zeros in row 0 for the cells of missing values."""
    vectors = []
    for part in parts:
        if row_of is not None:
            part = part._replace(
                ids=row_of[part.ids].long() if part.ids.dim() == 2 else row_of.gather(0, part.ids).long()
            )
        if part.offsets is None and part.weights is None and part.ids.dim() == 1:
            own = torch.nn.functional.embedding(part.ids, table)
        else:
            own = segment_sum(table, *with_offsets(part))
        vectors.append(own if part.scale is None else own * part.scale.float()[:, None])
    return torch.nn.functional.pad(sum(vectors[1:], vectors[0]), (0, 0, 1, 0))
