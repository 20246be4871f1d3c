"""A network, and its parts, in words."""

from collections import Counter
from typing import TYPE_CHECKING

from torch import nn

from hmilkit.batch.layout import Slot
from hmilkit.display import draw_tree
from hmilkit.nn.leaf_group import LeafGroup
from hmilkit.nn.members import PerMember
from hmilkit.nn.nodes import Pooling
from hmilkit.nn.sites import Site
from hmilkit.tree.paths import ROOT, Path, format_path

if TYPE_CHECKING:
    from hmilkit.nn.network import Network

_Line = tuple[Path, Site, Pooling | None]
"""A line of the printed tree: a site, or the bag that holds it."""


def network_tree(network: "Network") -> str:
    """A line for each node and bag, with parameter counts."""
    steps = {step.site: step for step in network.steps}
    shown = set()

    def below(line: _Line) -> list[_Line]:
        _, site, pooling = line
        if pooling or site.path in shown:
            return [(site.path, site, None)] if pooling else []
        shown.add(site.path)
        bags = [(path, items, steps[site].poolings[path]) for path, items in site.bags.items()]
        return [*((inner.path, inner, None) for inner in site.inner), *bags]

    def label(line: _Line) -> str:
        path, site, pooling = line
        if pooling:
            names = ", ".join(kind.name for kind in pooling.kinds)
            return f"{format_path(path)}: bag by {names}; {parameter_count(pooling):,} parameters"
        if path in shown:
            return f"{format_path(path)}: again, with the same weights"
        leaves = Counter(network.extractor.groups[slot.encoding.group][0].name for slot in site.slots)
        node = steps[site].node
        parts = [f"{count} {name}" for name, count in leaves.items()]
        parts += [layer_name(node.layer)] if node.layer else []
        table_rows = sum(_table_rows(network, slot) for slot in site.slots)
        total = parameter_count(node) + table_rows * network.table.shape[1]
        return f"{format_path(path)}: {', '.join(parts) or 'object'}; {total:,} parameters"

    top: _Line = ROOT, network.steps[-1].site, None
    tree = draw_tree(top, label, below)
    return f"{tree}\n{parameter_count(network):,} parameters, {network.out_features} outputs"


def place_of(network: "Network", module_name: str) -> str | None:
    """The path, or the leaf, that one of the network's `named_modules` serves."""
    module = network.get_submodule(".".join(module_name.split(".")[:2]))
    if isinstance(module, LeafGroup):
        return f"the leaf '{module.leaf.name}'"
    for step in network.steps:
        for path, own in ((step.site.path, step.node), *step.poolings.items()):
            if own is module:
                return format_path(path)
    return None


def layer_name(layer: nn.Module) -> str:
    """The name of the layer's class."""
    return type(layer[0] if isinstance(layer, PerMember) else layer).__name__


def parameter_count(module: nn.Module) -> int:
    """How many numbers the module learns."""
    return sum(parameter.numel() for parameter in module.parameters())


def _table_rows(network: "Network", slot: Slot) -> int:
    group = network.groups.leaf_groups[slot.encoding.group]
    start = int(group.starts[slot.encoding.member])
    rows = group.widths[slot.encoding.member]
    row_of = network.groups.row_of
    return rows if row_of is None else int(row_of[start : start + rows].count_nonzero())
