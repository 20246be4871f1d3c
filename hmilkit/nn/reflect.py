"""From an extractor to a network, and a network's shape as JSON values."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import nn

from hmilkit.errors import HmilkitError, PluginError
from hmilkit.leaves.extractor import Extractor
from hmilkit.nn.architecture import Architecture, LayerFactory
from hmilkit.nn.contract import Aggregation
from hmilkit.nn.encoder import Encoder
from hmilkit.nn.mixing import refuse_mixed_rows, refuse_mixed_values
from hmilkit.nn.network import Network
from hmilkit.nn.printing import layer_name
from hmilkit.plugin.registry import default_registry
from hmilkit.tree.paths import Path, format_path, parse_path, resolve

AggregationSpec = str | type[Aggregation] | Sequence[str | type[Aggregation]]
LayerSpec = str | LayerFactory | nn.Module

DEFAULT_AGGREGATION = ("norm", "size")
_FIRST_DEVIATION = 0.03


def reflect(
    extractor: Extractor,
    *,
    width: int = 64,
    aggregation: AggregationSpec = DEFAULT_AGGREGATION,
    aggregations: Mapping[str, AggregationSpec] | None = None,
    layers: Mapping[str, LayerSpec] | None = None,
    members: int = 1,
) -> Network:
    """Build a torch module in the extractor's shape.

    Args:
        extractor: From `suggest_extractor`.
        width: The length of each node's vector.
        aggregation: How bags are pooled: names or classes, whose results stand side by side.
        aggregations: The same, for the bag at a path.
        layers: For a path, a layer's name, a module, or a function from the width to a module.
            The path then gets a node of its own.
        members: Independent networks that run side by side, each with `width` outputs, and with layers
            and aggregations of its own.
    """
    architecture = architecture_of(extractor, width, members, aggregation, aggregations, layers)
    return new_network(Encoder(extractor, architecture.layers), architecture)


def new_network(encoder: Encoder, architecture: Architecture) -> Network:
    """A network with its first weights. Unlike a saved one, it is refused if a part mixes documents."""
    network = Network(encoder, architecture)
    network.table.data[0 if encoder.row_of is None else 1 :].normal_(std=_FIRST_DEVIATION)
    for group in encoder.leaf_groups:
        refuse_mixed_values(group)
    for path, step in {step.site.path: step for step in network.steps}.items():
        for pooling in step.poolings.values():
            pooling.refuse_mixing()
        if (layer := step.node.layer) is not None:
            refuse_mixed_rows(
                layer, network.table.shape[1], f"the layer {layer_name(layer)} at {format_path(path)}"
            )
    return network


def architecture_of(
    extractor: Extractor,
    width: int,
    members: int,
    aggregation: AggregationSpec,
    aggregations: Mapping[str, AggregationSpec] | None,
    layers: Mapping[str, LayerSpec] | None,
) -> Architecture:
    """The options of `reflect`, with names and paths resolved."""
    if width < 1 or members < 1:
        raise HmilkitError(f"width and members must be at least 1, not {width} and {members}")
    nodes = extractor.layout.nodes
    bags = [node.path for node in nodes if node.items or node.values]

    def originals(text: str, paths: list[Path], role: str) -> list[Path]:
        return [extractor.choices[path].shares or path for path in resolve(text, paths, role)]

    by_bag = {
        path: aggregation_classes(spec)
        for text, spec in (aggregations or {}).items()
        for path in originals(text, bags, "bag")
    }
    by_path = {
        path: _layer(spec)
        for text, spec in (layers or {}).items()
        for path in originals(text, [node.path for node in nodes], "layer path")
    }
    return Architecture(width, members, aggregation_classes(aggregation), by_bag, by_path)


def aggregation_classes(spec: AggregationSpec) -> list[type[Aggregation]]:
    """The classes that names, classes or a list of them stand for."""
    given = [spec] if isinstance(spec, str | type) else list(spec)
    classes = [
        default_registry().get("aggregation", each) if isinstance(each, str) else each for each in given
    ]
    if not classes or not all(isinstance(each, type) and issubclass(each, Aggregation) for each in classes):
        raise PluginError(
            f"an aggregation is a name or a subclass of Aggregation, or a list of them, not {spec!r}"
        )
    return classes


class _Given:
    """A factory for a module that the user already made."""

    def __init__(self, module: nn.Module) -> None:
        self.module = module
        self.__name__ = type(module).__name__

    def __call__(self, width: int) -> nn.Module:
        return self.module


def _layer(spec: LayerSpec) -> LayerFactory:
    if isinstance(spec, str):
        return default_registry().get("layer", spec)
    return _Given(spec) if isinstance(spec, nn.Module) else spec


def architecture_to_json(architecture: Architecture) -> dict[str, Any]:
    """Names each component. Raises `PluginError` for one that is not registered."""
    describe = default_registry().describe
    return {
        "width": architecture.width,
        "members": architecture.members,
        "sharp_members": architecture.sharp_members,
        "members_apart": architecture.members_apart,
        "aggregation": list(map(describe, architecture.aggregation)),
        "aggregations": {
            format_path(p): list(map(describe, own)) for p, own in architecture.aggregations.items()
        },
        "layers": {format_path(path): describe(layer) for path, layer in architecture.layers.items()},
    }


def architecture_from_json(stored: dict[str, Any]) -> Architecture:
    """The architecture that `architecture_to_json` described."""
    find = default_registry().find

    def aggregations(references: list[dict[str, Any]]) -> list[type[Aggregation]]:
        return [find("aggregation", reference) for reference in references]

    return Architecture(
        stored["width"],
        stored["members"],
        aggregations(stored["aggregation"]),
        {parse_path(path): aggregations(own) for path, own in stored["aggregations"].items()},
        {parse_path(path): find("layer", reference) for path, reference in stored["layers"].items()},
        stored["sharp_members"],
        stored.get("members_apart", False),
    )
