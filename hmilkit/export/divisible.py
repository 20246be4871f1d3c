"""Names the pooled results of bags that can be computed a piece at a time and then merged."""

from collections import defaultdict

import onnx_ir as ir

from hmilkit.export.lowering import with_inner_nodes
from hmilkit.nn.traced_ops import DOMAIN
from hmilkit.runtime.opened_graph import pooled_name


def name_divisible_poolings(graph: ir.Graph, inputs: dict[str, ir.Value]) -> None:
    """A level is divisible if its items count only through sums and maxima, and know nothing of their bag.

    That rules out an aggregation such as a softmax, which hands a result of the bag back to its items.
    """
    level_of = {value: name.removesuffix(".offsets") for name, value in inputs.items() if "level" in name}
    sources: dict[ir.Value | None, frozenset[str]] = defaultdict(frozenset)
    sources.update({value: frozenset([name]) for name, value in inputs.items()})
    poolings, entangled = defaultdict(list), set()
    for node in graph:
        needs = [value for user in with_inner_nodes(node) for value in user.inputs]
        own = frozenset().union(*(sources[value] for value in needs))
        if node.domain == DOMAIN and node.op_type != "owners" and node.inputs[2] in level_of:
            level = level_of[node.inputs[2]]
            poolings[level].append(node)
            others = (*node.inputs[:2], *node.inputs[3:])
            if node.outputs[0].is_graph_output() or any(f"{level}.offsets" in sources[v] for v in others):
                entangled.add(level)
            own -= {f"{level}.items", f"{level}.cells"}
        sources.update(dict.fromkeys(node.outputs, own))
    unpooled = frozenset().union(*(sources[output] for output in graph.outputs))
    for level, nodes in poolings.items():
        if level not in entangled and unpooled.isdisjoint((f"{level}.items", f"{level}.cells")):
            for number, node in enumerate(nodes):
                node.outputs[0].name = pooled_name(level, node.op_type, number)
