"""Replace the placeholders that tracing leaves for the segment ops with standard ONNX nodes."""

from collections import defaultdict
from collections.abc import Sequence

import onnx.parser
import onnx_ir as ir

from hmilkit.export import segment_graphs
from hmilkit.export.segment_graphs import Reduction
from hmilkit.nn.traced_ops import DOMAIN


def lower_segment_ops(model: ir.Model) -> None:
    """Rewrite the model in place, so that it holds no placeholder."""
    for graph in list(model.graphs()):
        for node in graph:
            if (node.domain, node.op_type) == (DOMAIN, "owners"):
                _splice(graph, [node], segment_graphs.OWNERS, node.inputs)
        for nodes in _poolings_that_share_bags(graph):
            _fuse(graph, nodes)
    model.graph.sort()
    model.opset_imports.pop(DOMAIN, None)


def _poolings_that_share_bags(graph: ir.Graph) -> list[list[ir.Node]]:
    """Group sums and maxima by their bags and their depth: at one depth, none needs another's result."""
    depths: dict[ir.Value | None, int] = {}
    groups = defaultdict(list)
    for node in graph:
        depth = max((depths.get(value, 0) for value in _needs(node)), default=0)
        if node.domain == DOMAIN:
            depth += 1
            groups[depth, *node.inputs[1:3]].append(node)
        depths.update(dict.fromkeys(node.outputs, depth))
    return list(groups.values())


def _needs(node: ir.Node) -> list[ir.Value | None]:
    """The values that a node reads, itself or in its subgraphs."""
    subgraphs = [a.as_graph() for a in node.attributes.values() if a.type == ir.AttributeType.GRAPH]
    return [*node.inputs, *(value for graph in subgraphs for inner in graph for value in _needs(inner))]


def _fuse(graph: ir.Graph, nodes: Sequence[ir.Node]) -> None:
    """Replace sums and maxima over the same bags with one pooling graph."""
    operands: dict[ir.Value | None, str] = {}
    reductions = []
    for node in nodes:
        x, _items, _offsets, *weights = node.inputs
        names = [operands.setdefault(value, f"operand{len(operands)}") for value in (x, *weights)]
        reductions.append(Reduction(node.op_type, node.attributes["width"].as_int(), *names))
    text = segment_graphs.pooling(list(operands.values()), reductions)
    _splice(graph, nodes, text, [*nodes[0].inputs[1:3], *operands])


def _splice(
    graph: ir.Graph, nodes: Sequence[ir.Node], text: str, arguments: Sequence[ir.Value | None]
) -> None:
    """Put the graph in `text`, applied to `arguments`, in place of `nodes`, which have one output each."""
    part = ir.serde.deserialize_graph(onnx.parser.parse_graph(text))
    values = [*part.initializers.values(), *(value for node in part.all_nodes() for value in node.outputs)]
    for value in (*values, *(value for subgraph in part.subgraphs() for value in subgraph.inputs)):
        value.name = f"{nodes[0].outputs[0].name}/{value.name}"
    new_nodes, results, constants = list(part), list(part.outputs), list(part.initializers.values())
    for parameter, argument in zip(part.inputs, arguments, strict=True):
        assert argument is not None
        parameter.replace_all_uses_with(argument)
    part.outputs.clear()
    part.initializers.clear()
    part.remove(new_nodes)
    for constant in constants:
        graph.register_initializer(constant)
    old_results = [node.outputs[0] for node in nodes]
    ir.convenience.replace_nodes_and_values(graph, nodes[-1], nodes, new_nodes, old_results, results)
