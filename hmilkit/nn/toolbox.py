"""Leaf, bag and object nodes, for assembling a network by hand. `reflect` builds a faster, fused one."""

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor, nn

from hmilkit.batch.batch import Batch
from hmilkit.batch.layout import Slot
from hmilkit.batch.parts import Group
from hmilkit.display import draw_tree
from hmilkit.errors import HmilkitError
from hmilkit.leaves.extractor import Extractor
from hmilkit.nn.encoder import on_device
from hmilkit.nn.features import bags_of, looked_up, with_missing
from hmilkit.nn.leaf_group import LeafGroup
from hmilkit.nn.members import Members
from hmilkit.nn.mixing import refuse_mixed_rows, refuse_mixed_values
from hmilkit.nn.nodes import Pooling
from hmilkit.nn.printing import parameter_count
from hmilkit.nn.reflect import AggregationSpec, aggregation_classes
from hmilkit.nn.sites import sites_of
from hmilkit.tree.paths import format_path, resolve

Tensors = Mapping[str, Tensor]


class Node(nn.Module):
    """Maps a batch to `[rows, out_features]`. It prints as a tree with parameter counts.

    Outside any list, the rows are the documents. Inside one, they are that list's distinct items, which
    a `BagNode` pools. A subclass defines `vectors`.

    Args:
        extractor: The extractor whose batches the node takes.
        level: The list that the rows belong to, as another node's `level`; 0 for the documents.
        out_features: The length of each row's vector.
    """

    def __init__(self, extractor: Extractor, level: int, out_features: int) -> None:
        super().__init__()
        self.extractor = extractor
        self.level = level
        self.out_features = out_features

    def forward(self, batch: Batch | Tensors) -> Tensor:
        if isinstance(batch, Batch):
            batch = on_device(batch, self.extractor, next(self.parameters()).device).arrays
        return self.vectors(batch)

    def vectors(self, tensors: Tensors) -> Tensor:
        """The output, from the batch's arrays as tensors. Inner nodes are called with the same `tensors`."""
        raise NotImplementedError

    def extra_repr(self) -> str:
        return type(self).__name__

    def __repr__(self) -> str:
        def label(node: Node) -> str:
            own = parameter_count(node) - sum(map(parameter_count, _inner_nodes(node)))
            return f"{node.extra_repr()}; {own:,} parameters"

        tree = draw_tree(self, label, _inner_nodes)
        return f"{tree}\n{parameter_count(self):,} parameters, {self.out_features} outputs"


class LeafNode(Node):
    """`relu(linear(features))` of the extractor's leaves at `path`. A missing value gets a learned vector.

    At the items of an ordered list, the item's position is among the features.
    """

    def __init__(self, extractor: Extractor, path: str, width: int = 32) -> None:
        slots = {
            n.path: [s for s in n.all_slots if _name(extractor, s) != "weight"]
            for n in extractor.layout.nodes
        }
        found = resolve(path, [own for own in slots if slots[own]], "leaf path")
        if len(found) > 1:
            raise HmilkitError(f"a leaf node takes one path, but '{path}' matches {len(found)}")
        level = next(node.level for node in extractor.layout.nodes if node.path == found[0])
        super().__init__(extractor, level, width)
        self._label = f"{format_path(found[0])}: {', '.join(_name(extractor, s) for s in slots[found[0]])}"
        self.lookups = nn.ModuleList(_Lookup(extractor, slot, width) for slot in slots[found[0]])
        self.bias = nn.Parameter(torch.zeros(width))

    def vectors(self, tensors: Tensors) -> Tensor:
        batch = Batch.from_arrays(self.extractor.layout, tensors)
        return sum(
            (lookup(batch, batch.levels[self.level].cells) for lookup in self.lookups), self.bias
        ).relu()

    def extra_repr(self) -> str:
        return self._label


class ObjectNode(Node):
    """`layer(relu(linear(fields side by side)))`, for nodes of the same list, or of none.

    Args:
        fields: The nodes to combine.
        width: The number of outputs of the linear map.
        layer: Any module from `[rows, width]` to `[rows, out_features]`, each row from that row alone.
        out_features: What `layer` returns, if that is not `width`.
    """

    def __init__(
        self, fields: Iterable[Node], width: int = 32, layer: nn.Module | None = None, out_features: int = 0
    ) -> None:
        fields = list(fields)
        if len({(field.extractor.layout.digest, field.level) for field in fields}) != 1:
            raise HmilkitError(
                "an object node needs fields of one extractor and one list: pool inner lists with a BagNode"
            )
        super().__init__(fields[0].extractor, fields[0].level, out_features or width)
        if layer is not None:
            refuse_mixed_rows(layer, width, f"the layer {type(layer).__name__}")
        self.fields = nn.ModuleList(fields)
        self.layer = layer
        self.linear = nn.Linear(sum(field.out_features for field in fields), width)

    def vectors(self, tensors: Tensors) -> Tensor:
        x = self.linear(torch.cat([field(tensors) for field in self.fields], 1)).relu()
        return x if self.layer is None else self.layer(x)

    def extra_repr(self) -> str:
        return "object" if self.layer is None else f"object, {type(self.layer).__name__}"


class BagNode(Node):
    """`relu(linear(aggregations side by side))` over the list that `item` reads from.

    An empty bag gets a learned vector. The extractor's `weights` apply.
    """

    def __init__(self, item: Node, aggregation: AggregationSpec = ("mean", "max"), width: int = 32) -> None:
        extractor = item.extractor
        if not item.level:
            raise HmilkitError("a bag node needs a node of a path inside a list, such as 'services[*].port'")
        super().__init__(extractor, extractor.layout.levels[item.level].parent, width)
        self.item = item
        self.pooling = Pooling(item.out_features, aggregation_classes(aggregation), Members(1))
        self.pooling.refuse_mixing()
        self.linear = nn.Linear(sum(self.pooling.widths), width)
        self._site = next(site for site in sites_of(extractor, ()) if site.level == item.level)
        self.weigh = self._site.weight and _group_of(extractor, self._site.weight)

    def vectors(self, tensors: Tensors) -> Tensor:
        batch = Batch.from_arrays(self.extractor.layout, tensors)
        tables = {}
        if self.weigh:
            tables[self.weigh.index] = with_missing(self.weigh.dense_features(_alone(batch, self.weigh)))
        bags = bags_of(self._site, batch, tables)
        return self.linear(torch.cat(self.pooling(self.item(tensors), bags), 1)).relu()

    def extra_repr(self) -> str:
        top = next(node.path for node in self.extractor.layout.nodes if node.level == self.item.level)
        return f"{format_path(top[:-1])}: bag by {', '.join(kind.name for kind in self.pooling.kinds)}"


class _Lookup(nn.Module):
    """The first layer for one leaf's dense or sparse features."""

    def __init__(self, extractor: Extractor, slot: Slot, width: int) -> None:
        super().__init__()
        self.column = slot.column
        self.group = _group_of(extractor, slot)
        refuse_mixed_values(self.group)
        deviation = 0.1 if self.group.sparse else self.group.width**-0.5
        self.weight = nn.Parameter(torch.randn(self.group.width, width) * deviation)
        self.missing = nn.Parameter(torch.randn(1, width) * 0.1)

    def forward(self, batch: Batch, cells: Tensor) -> Tensor:
        values = _alone(batch, self.group)
        if self.group.sparse:
            vectors = looked_up(self.group.sparse_features(values), self.weight)
        else:
            vectors = self.group.dense_features(values) @ self.weight
        return torch.cat([self.missing, vectors]).index_select(0, cells[:, self.column])


def _group_of(extractor: Extractor, slot: Slot) -> LeafGroup:
    return LeafGroup(slot.encoding.group, [extractor.groups[slot.encoding.group][slot.encoding.member]], 0)


def _alone(batch: Batch, group: LeafGroup) -> Group:
    """As if all the group's values were this leaf's. Those of other paths are encoded, but never used."""
    members, inputs = batch.groups[group.index]
    return Group(torch.zeros_like(members), inputs)


def _name(extractor: Extractor, slot: Slot) -> str:
    return extractor.groups[slot.encoding.group][slot.encoding.member].name


def _inner_nodes(module: nn.Module) -> list[Node]:
    return [
        n
        for child in module.children()
        for n in ([child] if isinstance(child, Node) else _inner_nodes(child))
    ]
