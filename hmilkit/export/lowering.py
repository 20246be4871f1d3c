"""Replace the placeholders that tracing leaves for the segment ops with standard ONNX nodes."""

from collections import defaultdict
from collections.abc import Sequence

import onnx.parser
import onnx_ir as ir
from onnx_ir.passes import common as passes

from hmilkit.export import segment_graphs
from hmilkit.export.segment_graphs import Reduction
from hmilkit.nn.traced_ops import DOMAIN

OPSET = 18


def lower_segment_ops(model: ir.Model) -> None:
    """Rewrite the model in place, so that it holds no placeholder."""
    functions: dict[str, str] = {segment_graphs.OWNERS: "owners"}
    for graph in list(model.graphs()):
        for nodes in _poolings_that_share_bags(graph):
            _fuse(graph, nodes, functions)
        graph.sort()
    for text, name in functions.items():
        header = f'<domain: "{DOMAIN}", opset_import: ["": {OPSET}]> {name} '
        function = ir.serde.deserialize_function(onnx.parser.parse_function(header + text))
        model.functions[function.identifier()] = function
    passes.InlinePass()(model)
    model.functions.clear()
    model.opset_imports.pop(DOMAIN, None)


def _poolings_that_share_bags(graph: ir.Graph) -> list[list[ir.Node]]:
    """Group sums and maxima by their bags and by depth, since at one depth none needs another's result."""
    depths: dict[ir.Value | None, int] = {}
    groups = defaultdict(list)
    for node in graph:
        with_subgraphs = [
            node,
            *(
                inner
                for a in node.attributes.values()
                if a.type == ir.AttributeType.GRAPH
                for inner in a.as_graph().all_nodes()
            ),
        ]
        depth = max((depths.get(value, 0) for user in with_subgraphs for value in user.inputs), default=0)
        if node.domain == DOMAIN and node.op_type != "owners":
            depth += 1
            groups[depth, *node.inputs[1:3]].append(node)
        depths.update(dict.fromkeys(node.outputs, depth))
    return list(groups.values())


def _fuse(graph: ir.Graph, nodes: Sequence[ir.Node], functions: dict[str, str]) -> None:
    """Replace the nodes with one call to a pooling function, which is added to `functions` if new."""
    operands: dict[ir.Value | None, str] = {}
    reductions = []
    for node in nodes:
        x, *weights = (
            operands.setdefault(value, f"operand{len(operands)}")
            for value in (node.inputs[0], *node.inputs[3:])
        )
        reductions.append(Reduction(node.op_type, x, node.attributes["width"].as_int(), *weights))
    text = segment_graphs.pooling(list(operands.values()), reductions)
    name = functions.setdefault(text, f"pooling{len(functions)}")
    call = ir.node(name, [*nodes[0].inputs[1:3], *operands], domain=DOMAIN, num_outputs=len(nodes))
    results = [node.outputs[0] for node in nodes]
    ir.convenience.replace_nodes_and_values(graph, nodes[-1], nodes, [call], results, call.outputs)
