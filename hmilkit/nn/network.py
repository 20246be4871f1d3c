"""The network in the shape of an extractor."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hmilkit.display import draw_tree
from hmilkit.errors import HmilkitError, PluginError
from hmilkit.extraction.batch import Batch
from hmilkit.extraction.layout import Slot
from hmilkit.leaves.extractor import Extractor
from hmilkit.nn.contract import Aggregation
from hmilkit.nn.features import Features, direct_features
from hmilkit.nn.leaf_group import LeafGroup
from hmilkit.nn.members import Members, PerMember, joined
from hmilkit.nn.mixing import refuse_mixed_rows, refuse_mixed_values
from hmilkit.nn.nodes import FusedNode, Pooling, Standardiser
from hmilkit.nn.prepared import Dropout, Prepared, as_tensors
from hmilkit.nn.sites import Site, sites_of
from hmilkit.tree.paths import ROOT, Path, format_path

LayerFactory = Callable[[int], nn.Module]
_Line = tuple[Path, Site, Pooling | None]
"""A line of the printed tree: a site, or the bag that holds it."""
_FIRST_DEVIATION = 0.03


@dataclass
class Architecture:
    """Everything but the extractor that decides a network's shape."""

    width: int
    members: int
    aggregation: Sequence[type[Aggregation]]
    aggregations: Mapping[Path, Sequence[type[Aggregation]]] = field(default_factory=dict)
    layers: Mapping[Path, LayerFactory] = field(default_factory=dict)
    sharp_members: int = 0
    """How many of the last members standardise their root node. `fit` also makes their features sparse."""
    members_apart: bool = True
    """False in models of version 1, where one instance of each layer and aggregation spans all members."""

    @property
    def first_sharp_column(self) -> int:
        """Where the columns of the sharp members start."""
        return (self.members - self.sharp_members) * self.width


class Network(nn.Module):
    """Maps a `Batch` to `[documents, out_features]`. It prints as a tree with parameter counts.

    A part that mixes the documents of a batch is refused, unless it is `stored`: a saved model always opens.

    Attributes:
        dropout: Applies while training, to a `batch[rows]`.
        sparse_gradient: Gives the lookup table a sparse gradient, for an optimiser that takes one.
    """

    row_of: Tensor | None
    table: nn.Parameter

    def __init__(self, extractor: Extractor, architecture: Architecture, *, stored: bool = False) -> None:
        super().__init__()
        self.extractor = extractor
        self.architecture = architecture
        self.dropout = Dropout()
        self.sparse_gradient = False
        self.rng = np.random.default_rng(torch.initial_seed())
        self.sites = sites_of(extractor, architecture.layers)
        self._cache_key = object()
        self._build_leaves()
        self._build_nodes()
        if not stored:
            self._refuse_mixing()

    def forward(self, batch: Batch | Mapping[str, Tensor]) -> Tensor:
        """The documents' vectors. A mapping holds the batch's arrays as tensors."""
        return self.site_outputs(batch)[self.sites[-1]]

    def site_outputs(
        self, batch: Batch | Mapping[str, Tensor], summed_at: Site | None = None
    ) -> dict[Site, Tensor]:
        """The vectors of the distinct rows at each site. It stops at `summed_at`, before the activation."""
        features = self._features(batch)
        outputs: dict[Site, Tensor] = {}
        for site, node, bag_nodes in self._steps:
            if site not in features.rows:
                continue
            rows = features.rows[site]
            parts = [features.dense.get(site)]
            for path, bag_node in bag_nodes:
                items = site.bags.get(path)
                if items in outputs:
                    parts += bag_node(outputs[items], features.bags[items])
                else:
                    parts += bag_node.all_empty(self.table, rows)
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
        key = (self._cache_key, self.table.device)
        if key not in batch.cache:
            self._check(batch)
            with torch.inference_mode(False), torch.no_grad():
                batch.cache[key] = Prepared(batch.whole, self.sites, self._groups, self.table.device)
            if self.row_of is not None:
                batch.cache[key].renumber(self.row_of.cpu().numpy())
        return batch.cache[key]

    def keep_features(self, kept: np.ndarray, *prepared: Prepared) -> None:
        """Shrink a new network's lookup table to the features in the mask `kept`. Others count as zero."""
        row_of = (kept.cumsum() * kept).astype(np.int32)
        self.row_of = torch.from_numpy(row_of)
        self.table = nn.Parameter(self.table.new_zeros(1 + int(kept.sum()), self.table.shape[1]))
        for each in prepared:
            each.renumber(row_of)

    def randomise_table(self) -> None:
        """Give the lookup table, which starts as zeros, its first weights."""
        self.table.data[0 if self.row_of is None else 1 :].normal_(std=_FIRST_DEVIATION)

    def path_of_module(self, name: str) -> str | None:
        """The path, or the leaf, that one of `named_modules` serves."""
        kind, index = [*name.split("."), ""][:2]
        if kind == "groups":
            return f"the leaf '{self._groups[int(index)].leaf.name}'"
        paths = {"nodes": self._node_paths, "bags": self._bag_paths}.get(kind)
        return format_path(paths[int(index)]) if paths else None

    def __str__(self) -> str:
        steps = {site: (node, dict(bags)) for site, node, bags in self._steps}
        shown = set()

        def below(entry: _Line) -> list[_Line]:
            _, site, pooling = entry
            if pooling or site.path in shown:
                return [(site.path, site, None)] if pooling else []
            shown.add(site.path)
            bags = [(path, items, steps[site][1][path]) for path, items in site.bags.items()]
            return [*((inner.path, inner, None) for inner in site.inner), *bags]

        def label(entry: _Line) -> str:
            path, site, pooling = entry
            if pooling:
                names = ", ".join(kind.name for kind in pooling.kinds)
                return f"{format_path(path)}: bag by {names}; {_count(pooling):,} parameters"
            if path in shown:
                return f"{format_path(path)}: again, with the same weights"
            leaves = [self.extractor.groups[s.encoding.group][s.encoding.member] for s in site.slots]
            node = steps[site][0]
            parts = [f"{count} {name}" for name, count in Counter(leaf.name for leaf in leaves).items()]
            parts += [] if node.layer is None else [_name_of(node.layer)]
            total = _count(node) + sum(map(self._table_rows, site.slots)) * self.table.shape[1]
            return f"{format_path(path)}: {', '.join(parts) or 'object'}; {total:,} parameters"

        top: _Line = ROOT, self.sites[-1], None
        tree = draw_tree(top, label, below)
        return f"{tree}\n{_count(self):,} parameters, {self.out_features} outputs"

    __repr__ = __str__

    def _table_rows(self, slot: Slot) -> int:
        group = self._groups[slot.encoding.group]
        start = int(group.starts[slot.encoding.member])
        rows = group.widths[slot.encoding.member]
        return rows if self.row_of is None else int(self.row_of[start : start + rows].count_nonzero())

    def _features(self, batch: Batch | Mapping[str, Tensor]) -> Features:
        if not isinstance(batch, Batch):
            return direct_features(batch, self.sites, self._groups, self.table, self.row_of)
        if batch.rows is None or self.leaves_learn:
            self._check(batch)
            return self._features(as_tensors(batch.arrays, self.table.device))
        dropout = self.dropout if self.training else Dropout()
        return self.prepare(batch).take(batch.rows, self.table, dropout, self.rng, self.sparse_gradient)

    def _check(self, batch: Batch) -> None:
        if batch.layout is not self.extractor.layout and batch.layout.digest != self.extractor.layout.digest:
            raise HmilkitError("the batch comes from another extractor than the network was built for")

    def _build_leaves(self) -> None:
        self._groups: list[LeafGroup] = []
        for index, leaves in enumerate(self.extractor.groups):
            self._groups.append(LeafGroup(index, leaves, sum(group.rows for group in self._groups)))
        self.groups = nn.ModuleList(self._groups)
        self.leaves_learn = any(True for _ in self.groups.parameters())
        shape = (
            sum(group.rows for group in self._groups),
            self.architecture.width * self.architecture.members,
        )
        self.table = nn.Parameter(
            torch.from_numpy(np.zeros(shape, np.float32))
        )  # takes memory only when used
        self.register_buffer("row_of", None)

    def _build_nodes(self) -> None:
        shape = self.architecture
        width = self.table.shape[1]
        members = Members(shape.members if shape.members_apart else 1)
        alike: dict[Path, list[Site]] = {}
        for site in self.sites:
            alike.setdefault(site.path, []).append(site)
        layers = {
            path: members.instances(shape.layers[path], width) for path in alike if path in shape.layers
        }
        widths = dict.fromkeys(alike, width)
        for path, instances in layers.items():
            widths[path] = sum(_output_width(each, width // members.count, path) for each in instances)
        nodes, bag_nodes, steps = {}, {}, {}
        for path, sites in alike.items():
            bags = {bag: items for site in sites for bag, items in site.bags.items()}
            groups = [self._groups[slot.encoding.group] for slot in sites[0].slots]
            parts = [len(sites[0].flagged) + sum(group.width for group in groups if not group.sparse)]
            by_member = [False]
            for bag, items in bags.items():
                kinds = shape.aggregations.get(bag, shape.aggregation)
                bag_nodes[bag] = Pooling(widths[items.path], kinds, members)
                parts += bag_nodes[bag].widths
                by_member += bag_nodes[bag].by_member
            parts += [widths[inner.path] for inner in sites[0].inner]
            by_member += [True for _ in sites[0].inner]
            if not shape.members_apart:
                by_member = [False, *(own == width for own in parts[1:])]
            layer = joined(layers[path]) if path in layers else None
            recursive = any(items.path == path for items in bags.values())
            nodes[path] = FusedNode(parts, by_member, width, shape.members, layer, normalise=recursive)
            steps[path] = nodes[path], [(bag, bag_nodes[bag]) for bag in bags]
        if shape.sharp_members:
            nodes[ROOT].standardiser = Standardiser(width, shape.first_sharp_column)
        self.nodes = nn.ModuleList(nodes.values())
        self.bags = nn.ModuleList(bag_nodes.values())
        self._node_paths = list(nodes)
        self._bag_paths = list(bag_nodes)
        self._steps: list[Any] = [(site, *steps[site.path]) for site in self.sites]
        self.out_features = widths[()]

    def _refuse_mixing(self) -> None:
        for group in self._groups:
            refuse_mixed_values(group)
        steps = {site.path: (node, bag_nodes) for site, node, bag_nodes in self._steps}
        for path, (node, bag_nodes) in steps.items():
            for _, pooling in bag_nodes:
                pooling.refuse_mixing()
            if node.layer is not None:
                title = f"the layer {_name_of(node.layer)} at {format_path(path)}"
                refuse_mixed_rows(node.layer, self.table.shape[1], title)


def _output_width(layer: nn.Module, width: int, path: Path) -> int:
    try:
        with torch.no_grad():
            output = layer.eval()(torch.zeros(2, width))
    except (RuntimeError, TypeError, AttributeError, AssertionError) as error:
        raise PluginError(f"the layer at {format_path(path)} must take [rows, {width}]: {error}") from error
    layer.train()
    if not isinstance(output, Tensor) or output.dim() != 2 or len(output) != 2:
        raise PluginError(
            f"the layer at {format_path(path)} must return a matrix with a row for each input row"
        )
    return output.shape[1]


def _name_of(layer: nn.Module) -> str:
    return type(layer[0] if isinstance(layer, PerMember) else layer).__name__


def _count(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())
