"""What the nodes of a network take from a batch, computed straight from its tensors, as in an export."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from hmilkit.batch.batch import Batch
from hmilkit.batch.parts import Group
from hmilkit.leaves.contract import Sparse
from hmilkit.nn.bags import Bags
from hmilkit.nn.leaf_group import LeafGroup, with_offsets
from hmilkit.nn.segments import segment_sum
from hmilkit.nn.sites import Site

_MOST_GATHERED = 16
"""More columns than this are summed by a segment op, which never holds a vector for every cell."""

Tables = dict[int, Tensor]
"""By group, `[1 + values, width]`. Row 0 is zeros, for the cells of missing values."""


@dataclass
class Features:
    """By site: its number of rows, its dense features, the sum of its looked-up vectors, and its bags."""

    rows: dict[Site, int] = field(default_factory=dict)
    dense: dict[Site, Tensor | None] = field(default_factory=dict)
    looked_up: dict[Site, Tensor | None] = field(default_factory=dict)
    bags: dict[Site, Bags] = field(default_factory=dict)
    """The bags that the rows of a level's site belong to."""


def direct_features(
    batch: Batch, sites: Sequence[Site], groups: Sequence[LeafGroup], table: Tensor, row_of: Tensor | None
) -> Features:
    """Each distinct value is encoded and looked up once, and the cells gather the results."""
    features = Features()
    dense, vectors = tables_of(groups, batch.groups, table, row_of)
    for site in sites:
        cells = batch.levels[site.level].cells
        features.rows[site] = cells.shape[0]
        features.dense[site] = dense_features(site, cells, dense)
        features.looked_up[site] = summed_vectors(site, cells, vectors)
        for items in site.bags.values():
            features.bags[items] = bags_of(items, batch, dense)
    return features


def tables_of(
    groups: Iterable[LeafGroup],
    values: Mapping[int, Group] | Sequence[Group],
    table: Tensor,
    row_of: Tensor | None,
) -> tuple[Tables, Tables]:
    """The features of the dense groups' values, and the looked-up vectors of the sparse groups'."""
    dense, vectors = {}, {}
    for group in groups:
        if group.sparse:
            parts = group.sparse_features(values[group.index])
            vectors[group.index] = with_missing(looked_up(parts, table, row_of))
        else:
            dense[group.index] = with_missing(group.dense_features(values[group.index]))
    return dense, vectors


def looked_up(
    parts: Sequence[Sparse], table: Tensor, row_of: Tensor | None = None, sparse_gradient: bool = False
) -> Tensor:
    """`[values, width]`: for each value, the weighted sum of its features' rows of `table`."""
    vectors = []
    for part in parts:
        if row_of is not None:
            rows = row_of[part.ids] if part.ids.dim() == 2 else row_of.gather(0, part.ids)
            part = part._replace(ids=rows.long())
        if part.offsets is None and part.weights is None and part.ids.dim() == 1:
            own = torch.nn.functional.embedding(part.ids, table)
        else:
            own = segment_sum(table, *with_offsets(part), sparse_gradient)
        vectors.append(own if part.scale is None else own * part.scale.float()[:, None])
    return sum(vectors[1:], vectors[0])


def with_missing(by_value: Tensor) -> Tensor:
    """With a first row of zeros, so that cells can index it."""
    return torch.nn.functional.pad(by_value, (0, 0, 1, 0))


def dense_features(site: Site, cells: Tensor, tables: Tables) -> Tensor | None:
    """A site's dense features side by side, then a flag for each missing value."""
    parts = [
        _gathered(tables[group], cells, columns).flatten(1)
        for group, columns in site.columns.items()
        if group in tables
    ]
    if site.flagged:
        parts.append((_chosen(cells, site.flagged) == 0).float())
    return side_by_side(parts) if parts else None


def summed_vectors(site: Site, cells: Tensor, tables: Tables) -> Tensor | None:
    """The sum of the looked-up vectors of a site's cells."""
    sums = [
        _summed(tables[group], cells, columns) for group, columns in site.columns.items() if group in tables
    ]
    return sum(sums[1:], sums[0]) if sums else None


def bags_of(site: Site, batch: Batch, tables: Tables) -> Bags:
    """The bags of a level's site, with any weights."""
    level = batch.levels[site.level]
    bags = Bags(level.items, level.offsets)
    return bags if site.weight is None else bags.weighted(item_weights(site, level.cells, tables))


def item_weights(site: Site, cells: Tensor, tables: Tables) -> Tensor:
    """The weight of each row of a weighted level."""
    assert site.weight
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
        return looked_up([Sparse(_chosen(cells, columns))], vectors)
    gathered = _gathered(vectors, cells, columns)
    return gathered if len(columns) == 1 else gathered.sum(1)
