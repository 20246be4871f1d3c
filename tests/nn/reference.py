"""The network as a textbook would have it: Python recursion over one document, with a network's weights.

It shares no batching, value tables, equal subtrees, segment ops or aggregation code with the library.
"""

from collections import defaultdict

import torch
from torch.nn import functional

from hmilkit import Text


class Row:
    """What one document, or one item of a bag, holds: a value by slot, and the items' rows by level."""

    def __init__(self, *tops, position=None):
        self.values, self.bags = {}, defaultdict(list)
        for node, value in tops:
            self._walk(node, value)
            if node.position:
                self.values[node.position] = position

    def _walk(self, node, value):
        if value is None or value == []:
            return
        if node.items:
            for position, item in enumerate(value if isinstance(value, list) else [value]):
                self.bags[node.items.level].append(Row((node.items, item), position=position))
        elif isinstance(value, list):
            if node.vectors:
                self.values |= dict.fromkeys(node.vectors, value)
            elif len(value) == 1:
                self._walk(node, value[0])
        elif isinstance(value, dict):
            for key, child in value.items():
                if key in node.fields:
                    self._walk(node.fields[key], child)
                elif node.values and child is not None and child != []:
                    self.bags[node.values.level].append(Row((node.keys, key), (node.values, child)))
        else:
            self.values |= dict.fromkeys(node.slots, value)


class Reference:
    def __init__(self, network):
        self.network, self.extractor = network, network.extractor
        paths = list(dict.fromkeys(site.path for site in network.groups.sites))
        self.nodes = dict(zip(paths, network.nodes, strict=True))
        modules = iter(network.bags)
        self.bags = {path: {} for path in paths}
        for path in paths:
            for bag in dict.fromkeys(
                bag for site in network.groups.sites if site.path == path for bag in site.bags
            ):
                self.bags[path][bag] = next(modules)

    def __call__(self, documents):
        root = self.extractor.layout.nodes[0]
        return torch.stack(
            [self.vector(self.network.groups.sites[-1], Row((root, each))) for each in documents]
        )

    def vector(self, site, row):
        node, features = self.nodes[site.path], {slot.column: self.features(slot, row) for slot in site.slots}
        total, dense = node.bias, [torch.zeros(0)]
        for column in (column for columns in site.columns.values() for column in columns):
            leaf, own = features[column]
            if not leaf.sparse:
                dense.append(torch.zeros(leaf.width) if own is None else own)
            elif own is not None:
                total = total + own
        dense.append(torch.tensor([float(features[column][1] is None) for column in site.flagged]))
        parts = [torch.cat(dense)]
        for path, bag in self.bags[site.path].items():
            items = site.bags.get(path)
            parts += self.pooled(bag, items, row.bags[items.level] if items else [])
        parts += [self.vector(inner, row) for inner in site.inner]
        common = [part for part, split in zip(parts, node.is_split, strict=True) if not split]
        if node.common is not None:
            total = total + torch.cat(common) @ node.common
        members = list(total.chunk(node.members))
        for member in range(node.members):
            own = [
                p.chunk(node.members)[member] for p, split in zip(parts, node.is_split, strict=True) if split
            ]
            if own:
                members[member] = members[member] + torch.cat(own) @ node.split.weight[member]
            if node.normalise:
                members[member] = functional.layer_norm(members[member], members[member].shape, eps=1e-2)
        output = torch.cat(members).relu()
        if node.layer is not None:
            return node.layer(output[None])[0]
        for items in site.bags.values():
            if items.path == site.path and row.bags[items.level]:
                below = torch.stack([self.vector(items, each) for each in row.bags[items.level]])
                output = torch.maximum(output, below.amax(0))
        return output

    def pooled(self, bag, site, rows):
        weights = torch.tensor([self.weight(site, row) for row in rows])[:, None]
        if not rows:
            return [*map(torch.zeros, bag.widths[:-1]), torch.ones(1)]
        items = torch.stack([self.vector(site, row) for row in rows])
        weightless = not weights.sum()  # such a bag counts as empty, except to max, which ignores weights
        parts = [
            torch.zeros(width) if weightless and each.name != "max" else aggregate(each, items, weights)
            for each, width in zip(bag.aggregations, bag.widths, strict=False)
        ]
        return [*parts, torch.tensor([float(weightless)])]

    def weight(self, site, row):
        given = None if site.weight is None else self.features(site.weight, row)[1]
        return 1.0 if given is None else float(given)

    def features(self, slot, row):
        """The slot's leaf, and its dense features or the sum of its looked-up vectors; None if missing."""
        leaf = self.extractor.groups[slot.encoding.group][slot.encoding.member]
        (source,), value = leaf.inputs(), row.values.get(slot)
        if value is None or (value := source.convert(value)) is None:
            return leaf, None
        if source.tensor == "text":
            given = Text(torch.tensor([*value, 0], dtype=torch.uint8), torch.tensor([0, len(value) + 1]))
        else:
            given = torch.tensor(value, dtype=torch.int64 if source.tensor == "category" else torch.float64)[
                None
            ]
        constants = {
            name: torch.tensor(own, dtype=torch.float64)[None] for name, own in leaf.constants().items()
        }
        encoded = leaf.encode(given, **constants)
        if not leaf.sparse:
            return leaf, encoded[0].float()
        start, total = self.network.groups[slot.encoding.group].starts[slot.encoding.member], 0
        for part in encoded if isinstance(encoded, list) else [encoded]:
            vectors = self.network.table[start + part.ids.flatten().long() % leaf.width]
            vectors = vectors if part.weights is None else vectors * part.weights.reshape(-1, 1)
            total = total + vectors.sum(0) * (1 if part.scale is None else part.scale)
        return leaf, total


def aggregate(module, x, weights):
    size = weights.sum()

    def mean(values):
        return (values * weights).sum(0) / size

    match module.name:
        case "mean":
            return mean(x)
        case "max":
            return x.amax(0)
        case "sum":
            return (x * weights).sum(0)
        case "norm":
            return ((x * x * weights).sum(0) + 2**-14).sqrt() - 2**-7
        case "size":
            return size.log1p()[None]
        case "lse":
            r = functional.softplus(module.sharpness) + 0.05
            return (mean((r * x).double().exp()).log() / r).float()
        case "pnorm":
            p = 1 + functional.softplus(module.power)
            return mean(((x - module.centre).abs() + 1e-6) ** p) ** (1 / p)
    raise NotImplementedError(f"the reference has no aggregation '{module.name}'")
