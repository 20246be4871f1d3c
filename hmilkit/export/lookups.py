"""Finds the arithmetic from hashes to table rows, so that a pooling can do it a tile at a time.

Done beforehand, it would hold several int64 numbers for each byte of text.
"""

from typing import NamedTuple

import onnx_ir as ir

from hmilkit.export.shortcuts import constant, made_by, operand, rank

_WRAPPING = ("Mod", "BitwiseAnd")


class Step(NamedTuple):
    """A "Cast" to int64, a "Mod", "BitwiseAnd" or "Add" with `argument`, or a "Gather" from it."""

    op: str
    argument: ir.Value | None = None
    by_bag: bool = False
    """Whether `argument` has an entry for each bag, instead of being a scalar."""


def hash_steps(items: ir.Value, offsets: ir.Value) -> tuple[ir.Value, list[Step]]:
    """The hashes that `items` come from and the steps between, or `items` and no steps.

    The steps start by wrapping around, which keeps in range the foreign hashes that pad an empty bag.
    """
    source, steps = items, list[Step]()
    while found := _last_step(source, offsets):
        source = found[0]
        steps.insert(0, found[1])
        if found[1].op in _WRAPPING:
            if (cast := _last_step(source, offsets)) and cast[1].op == "Cast":
                return cast[0], [cast[1], *steps]
            return source, steps
    return items, []


def _last_step(value: ir.Value, offsets: ir.Value) -> tuple[ir.Value, Step] | None:
    node = value.producer()
    if node is None or node.domain or rank(value) != 1:
        return None
    first = operand(node, 0) if node.inputs else value
    if node.op_type == "Cast" and (first.dtype, value.dtype) == (ir.DataType.INT32, ir.DataType.INT64):
        return first, Step("Cast")
    if node.op_type == "Gather" and rank(first) == 1 and constant(first) is not None:
        return operand(node, 1), Step("Gather", first)
    if node.op_type in ("Add", *_WRAPPING) and not node.attributes.get_int("fmod", 0):
        if rank(second := operand(node, 1)) == 0:
            return first, Step(node.op_type, second)
        if (by_bag := _by_bag(second, offsets)) is not None:
            return first, Step(node.op_type, by_bag, by_bag=True)
    return None


def _by_bag(value: ir.Value, offsets: ir.Value) -> ir.Value | None:
    """`x`, where `value` is `x[owners]`. It adds the node that turns `t[x[owners]]` into `t[x][owners]`."""
    gather = made_by(value, "Gather")
    if gather is None or rank(table := operand(gather, 0)) != 1:
        return None
    if (owners := made_by(operand(gather, 1), "owners")) and owners.inputs[0] is offsets:
        return table
    if (inner := _by_bag(operand(gather, 1), offsets)) is None:
        return None
    moved = ir.node("Gather", [table, inner])
    gather.append(moved)
    return moved.outputs[0]
