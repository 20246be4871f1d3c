"""Replace the placeholders that tracing leaves for the segment ops with standard ONNX nodes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import onnx.defs
import onnx.parser
import onnx_ir as ir
import onnxscript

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


def repeat_interleave(repeats: onnxscript.INT64, output_size: int | None = None) -> onnxscript.INT64:
    """Translate torch's op as `segment_owners`. The stock form is quadratic, and fails on empty input."""
    op: Any = onnxscript.opset18
    offsets = op.CumSum(op.Concat(op.Constant(value_ints=[0]), op.Cast(repeats, to=7), axis=0), 0)
    like = op.ConstantOfShape(op.Gather(offsets, [-1]))
    parameter = onnx.defs.OpSchema.FormalParameter
    schema = onnx.defs.OpSchema(
        "owners",
        DOMAIN,
        1,
        inputs=[parameter("offsets", "tensor(int64)"), parameter("like", "tensor(float)")],
        outputs=[parameter("owners", "tensor(int64)")],
    )
    return onnxscript.values.Op(onnxscript.values.Opset(DOMAIN, 1), "owners", schema)(offsets, like)


def with_inner_nodes(node: ir.Node) -> Iterator[ir.Node]:
    """The node, and those of its subgraphs at any depth."""
    yield node
    for attribute in node.attributes.values():
        if attribute.type == ir.AttributeType.GRAPH:
            yield from attribute.as_graph().all_nodes()


def _poolings_that_share_bags(graph: ir.Graph) -> list[list[ir.Node]]:
    """Group sums and maxima by their bags and their depth: at one depth, none needs another's result."""
    depths: dict[ir.Value | None, int] = {}
    groups = defaultdict(list)
    for node in graph:
        needs = [value for user in with_inner_nodes(node) for value in user.inputs]
        depth = max((depths.get(value, 0) for value in needs), default=0)
        if node.domain == DOMAIN:
            depth += 1
            groups[depth, *node.inputs[1:3]].append(node)
        depths.update(dict.fromkeys(node.outputs, depth))
    return list(groups.values())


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
