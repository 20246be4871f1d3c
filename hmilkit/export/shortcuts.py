"""Cheaper forms of what the exporter writes. On one document, every node costs about a microsecond."""

import numpy as np
import onnx_ir as ir

_END = 2**63 - 1
_INDICES = (ir.DataType.INT32, ir.DataType.INT64)


def take_shortcuts(model: ir.Model) -> None:
    """Rewrite the main graph in place. Nodes that fall out of use are left for the caller to remove."""
    for node in list(model.graph):
        if node.domain == "" and (rule := _RULES.get(node.op_type)):
            rule(node)


def speed_up_scalar_gathers(model: ir.Model) -> None:
    """Gather copies one scalar at a time; GatherElements does the same five times faster."""
    for node in model.graph:
        if node.op_type == "Gather" and rank(operand(node, 0)) == rank(operand(node, 1)) == 1:
            node.op_type = "GatherElements"


def keep_transposes_apart(model: ir.Model) -> None:
    """Put a Reshape that changes nothing between a Transpose and a batched MatMul.

    onnxruntime would fuse them into an op that ends the process, dividing by zero, if a level is empty.
    """
    for node in [node for node in model.graph if node.op_type == "MatMul"]:
        for position in (0, 1):
            transpose = made_by(operand(node, position), "Transpose")
            if transpose and (axes := len(transpose.attributes.get_ints("perm", ()))) > 2:
                same = _new_constant(node, np.zeros(axes, np.int64), f"same{position}")
                node.prepend(barrier := ir.node("Reshape", [transpose.outputs[0], same]))
                node.replace_input_with(position, barrier.outputs[0])


def operand(node: ir.Node, position: int) -> ir.Value:
    """An input that the node must have."""
    value = node.inputs[position]
    assert value is not None
    return value


def made_by(value: ir.Value, op_type: str) -> ir.Node | None:
    """The node that gives `value`, if it is of this type."""
    node = value.producer()
    return node if node is not None and node.op_type == op_type else None


def constant(value: ir.Value | None) -> np.ndarray | None:
    """The value's content, if that is known."""
    tensor = None if value is None else ir.convenience.get_const_tensor(value)
    return None if tensor is None else tensor.numpy()


def rank(value: ir.Value) -> int | None:
    """The number of axes, if that is known."""
    return None if value.shape is None else value.shape.rank()


def _listed(value: ir.Value | None) -> list[int] | None:
    return None if (content := constant(value)) is None else content.tolist()


def _bypass(node: ir.Node) -> None:
    if not node.outputs[0].is_graph_output():
        node.outputs[0].replace_all_uses_with(operand(node, 0))


def _new_constant(node: ir.Node, content: np.ndarray, name: str = "constant") -> ir.Value:
    tensor = ir.tensor(content)
    value = ir.val(f"{node.outputs[0].name}/{name}", tensor.dtype, content.shape, const_value=tensor)
    assert node.graph is not None
    node.graph.register_initializer(value)
    return value


def _reshape(node: ir.Node) -> None:
    """Drop the flattening of a vector, and compute no shape that has only one unknown size."""
    shape = node.outputs[0].shape
    if rank(operand(node, 0)) == 1 and _listed(node.inputs[1]) == [-1]:
        _bypass(node)
    elif shape is not None and constant(node.inputs[1]) is None:
        sizes = [size if isinstance(size, int) else -1 for size in shape]
        if sizes.count(-1) == 1 and 0 not in sizes:
            node.replace_input_with(1, _new_constant(node, np.array(sizes, np.int64)))
            node.attributes.pop("allowzero", None)


def _slice(node: ir.Node) -> None:
    """Drop a slice of everything."""
    _, starts, ends, *rest = node.inputs
    if (_listed(starts), _listed(ends)) == ([0], [_END]) and (len(rest) < 2 or _listed(rest[1]) == [1]):
        _bypass(node)


def _gather(node: ir.Node) -> None:
    """Widen indices no further than int32: int64 doubles the memory for each byte of text."""
    while (cast := made_by(operand(node, 1), "Cast")) and operand(cast, 0).dtype in _INDICES:
        if operand(cast, 0).dtype == ir.DataType.INT64 != cast.outputs[0].dtype:
            return  # narrowing may wrap around
        node.replace_input_with(1, operand(cast, 0))
    if cast and operand(cast, 0).dtype == ir.DataType.UINT8:
        narrow = ir.node("Cast", cast.inputs, {"to": ir.DataType.INT32})
        narrow.outputs[0].shape, narrow.outputs[0].dtype = cast.outputs[0].shape, ir.DataType.INT32
        cast.append(narrow)
        node.replace_input_with(1, narrow.outputs[0])


def _gather_elements(node: ir.Node) -> None:
    """On vectors it is a Gather. The rules that follow then have one op to look for."""
    if rank(operand(node, 0)) == 1:
        node.op_type = "Gather"
        _gather(node)


def _cast(node: ir.Node) -> None:
    """Cast a table of floats once, instead of the rows that are gathered from it."""
    gather, result = made_by(operand(node, 0), "Gather"), node.outputs[0]
    if gather is None or result.dtype != ir.DataType.FLOAT or len(gather.outputs[0].uses()) > 1:
        return
    table = constant(gather.inputs[0])
    if table is not None and not (result.is_graph_output() or gather.outputs[0].is_graph_output()):
        gather.replace_input_with(0, _new_constant(node, table.astype(np.float32)))
        gather.outputs[0].dtype = ir.DataType.FLOAT
        _bypass(node)


_RULES = {
    "Reshape": _reshape,
    "Slice": _slice,
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "Cast": _cast,
}
