"""Replace the placeholders that tracing leaves for the segment ops with standard ONNX nodes."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx.defs
import onnx.parser
import onnx_ir as ir
import onnxscript

from hmilkit.export import segment_graphs
from hmilkit.export.lookups import hash_steps
from hmilkit.export.segment_graphs import Pooling, Reduction
from hmilkit.export.shortcuts import constant, operand
from hmilkit.nn.traced_ops import DOMAIN


class _Fused(NamedTuple):
    """Sums and maxima over the same bags, as one pooling of `arguments`: items, offsets and operands."""

    nodes: list[ir.Node]
    plan: Pooling
    arguments: list[ir.Value]


def lower_segment_ops(model: ir.Model, outermost: Collection[ir.Value] = ()) -> None:
    """Rewrite the model in place, so that it holds no placeholder.

    `outermost` are the offsets that often hold a single bag.
    """
    for graph in list(model.graphs()):
        for stage in _stages(graph, outermost):
            fused = list(map(_fused, stage))
            if fused[0].arguments[1] in outermost and not any(each.plan.steps for each in fused):
                _pool_behind_shortcut(graph, fused)
            else:
                for each in fused:
                    _pool(graph, each)
        for node in graph:
            if (node.domain, node.op_type) == (DOMAIN, "owners"):
                _replace(graph, [node], *_instance(graph, node, segment_graphs.OWNERS, node.inputs))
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


def _stages(graph: ir.Graph, outermost: Collection[ir.Value]) -> Iterator[list[list[ir.Node]]]:
    """Sums and maxima by their depth, where none needs another's result, and then by their bags.

    Depth counts the outermost poolings first, so that all of those that can share a stage do.
    """
    depths: dict[ir.Value | None, tuple[int, int]] = {}
    stages: dict[tuple[int, int], dict[Any, list[ir.Node]]] = defaultdict(lambda: defaultdict(list))
    for node in graph:
        needs = [value for user in with_inner_nodes(node) for value in user.inputs]
        outer, inner = max((depths.get(value, (0, 0)) for value in needs), default=(0, 0))
        if node.domain == DOMAIN and node.op_type != "owners":
            outer, inner = (outer + 1, 0) if node.inputs[2] in outermost else (outer, inner + 1)
            stages[outer, inner][tuple(node.inputs[1:3])].append(node)
        depths.update(dict.fromkeys(node.outputs, (outer, inner)))
    return (list(stage.values()) for stage in stages.values())


def _fused(nodes: list[ir.Node]) -> _Fused:
    names: dict[Any, str] = {}

    def name(value: ir.Value | None) -> str:
        return names.setdefault(value, f"operand{len(names)}")

    plan, offsets = Pooling(), operand(nodes[0], 2)
    for node in nodes:
        x, _items, _offsets, *weights = node.inputs
        table, width = constant(x), node.attributes["width"].as_int()
        finite = not weights and table is not None and bool(np.isfinite(table).all())
        own_weights = name(weights[0]) if weights else None
        plan.reductions.append(Reduction(node.op_type, width, name(x), own_weights, finite))
    items, steps = hash_steps(operand(nodes[0], 1), offsets)
    plan.steps = [
        (op, None if argument is None else name(argument), by_bag) for op, argument, by_bag in steps
    ]
    plan.operands = list(names.values())
    return _Fused(nodes, plan, [items, offsets, *names])


def _pool(graph: ir.Graph, fused: _Fused) -> None:
    text = segment_graphs.pooling(fused.plan)
    _replace(graph, fused.nodes, *_instance(graph, fused.nodes[0], text, fused.arguments))


def _pool_behind_shortcut(graph: ir.Graph, stage: list[_Fused]) -> None:
    """One If for all the poolings, with their general forms in its else branch."""
    nodes = [node for each in stage for node in each.nodes]
    arguments = [value for each in stage for value in (each.arguments[0], *each.arguments[2:])]
    text = segment_graphs.lone_bags([each.plan for each in stage])
    new_nodes, results = _instance(graph, nodes[0], text, [stage[0].arguments[1], *arguments], "lone/")
    otherwise = new_nodes[-1].attributes["else_branch"].as_graph()
    for each in stage:
        own_nodes, own_results = _instance(
            graph, each.nodes[0], segment_graphs.pooling(each.plan), each.arguments
        )
        otherwise.extend(own_nodes)
        otherwise.outputs.extend(own_results)
    for result, node in zip(otherwise.outputs, nodes, strict=True):
        result.type, result.shape = node.outputs[0].type, ir.Shape([None, node.attributes["width"].as_int()])
    _replace(graph, nodes, new_nodes, results)


def _instance(
    graph: ir.Graph, owner: ir.Node, text: str, arguments: Sequence[ir.Value | None], prefix: str = ""
) -> tuple[list[ir.Node], list[ir.Value]]:
    """The nodes and results of the graph in `text`, applied to `arguments`. Its constants go to `graph`."""
    part = ir.serde.deserialize_graph(onnx.parser.parse_graph(text))
    values = [*part.initializers.values(), *(value for node in part.all_nodes() for value in node.outputs)]
    for value in (*values, *(value for subgraph in part.subgraphs() for value in subgraph.inputs)):
        value.name = f"{owner.outputs[0].name}/{prefix}{value.name}"
    nodes, results, constants = list(part), list(part.outputs), list(part.initializers.values())
    for parameter, argument in zip(part.inputs, arguments, strict=True):
        assert argument is not None
        parameter.replace_all_uses_with(argument)
    part.outputs.clear()
    part.initializers.clear()
    part.remove(nodes)
    for each in constants:
        graph.register_initializer(each)
    return nodes, results


def _replace(graph: ir.Graph, old: Sequence[ir.Node], new: list[ir.Node], results: list[ir.Value]) -> None:
    old_results = [node.outputs[0] for node in old]
    ir.convenience.replace_nodes_and_values(graph, old[-1], old, new, old_results, results)
