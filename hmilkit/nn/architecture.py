"""A network's shape, and the nodes that it calls for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor, nn

from hmilkit.errors import PluginError
from hmilkit.nn.contract import Aggregation
from hmilkit.nn.encoder import Encoder
from hmilkit.nn.members import Members, joined
from hmilkit.nn.nodes import FusedNode, Pooling, Standardiser
from hmilkit.nn.sites import Site
from hmilkit.tree.paths import ROOT, Path, format_path

LayerFactory = Callable[[int], nn.Module]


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


class Step(NamedTuple):
    """What runs at a site. All depths of a recursive shape have the same modules."""

    site: Site
    node: FusedNode
    poolings: dict[Path, Pooling]
    out_features: int


def steps_of(encoder: Encoder, shape: Architecture) -> list[Step]:
    """New modules for each of the encoder's sites, in their order."""
    width = shape.width * shape.members
    members = Members(shape.members if shape.members_apart else 1)
    alike: dict[Path, list[Site]] = {}
    for site in encoder.sites:
        alike.setdefault(site.path, []).append(site)
    layers = {path: members.instances(shape.layers[path], width) for path in alike if path in shape.layers}
    widths = dict.fromkeys(alike, width)
    for path, instances in layers.items():
        widths[path] = sum(_output_width(each, width // members.count, path) for each in instances)
    modules = {}
    for path, sites in alike.items():
        bags = {bag: items for site in sites for bag, items in site.bags.items()}
        groups = [encoder.leaf_groups[slot.encoding.group] for slot in sites[0].slots]
        parts = [len(sites[0].flagged) + sum(group.width for group in groups if not group.sparse)]
        by_member = [False]
        poolings = {}
        for bag, items in bags.items():
            poolings[bag] = Pooling(
                widths[items.path], shape.aggregations.get(bag, shape.aggregation), members
            )
            parts += poolings[bag].widths
            by_member += poolings[bag].by_member
        parts += [widths[inner.path] for inner in sites[0].inner]
        by_member += [True for _ in sites[0].inner]
        if not shape.members_apart:
            by_member = [False, *(own == width for own in parts[1:])]
        layer = joined(layers[path]) if path in layers else None
        recursive = any(items.path == path for items in bags.values())
        node = FusedNode(parts, by_member, width, shape.members, layer, normalise=recursive)
        if path == ROOT and shape.sharp_members:
            node.standardiser = Standardiser(width, shape.first_sharp_column)
        modules[path] = node, poolings, widths[path]
    return [Step(site, *modules[site.path]) for site in encoder.sites]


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
