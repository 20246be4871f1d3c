"""Refuse what exports without complaint and then gives wrong or unrepeatable results."""

import ast
import contextlib
from collections.abc import Iterator

import numpy as np
import onnx_ir as ir
import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from hmilkit.errors import ExportError
from hmilkit.export.lowering import with_inner_nodes
from hmilkit.export.shortcuts import operand, rank

_REMEDY = "pool with hmilkit's segment ops instead"
_REARRANGEMENTS = {"Identity", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze"}
_ANY_BATCH = 2**30


class ModuleExportError(ExportError):
    """An `ExportError` with the name of the torch module at fault: "" for the root, or if unknown."""

    def __init__(self, message: str, module: str = "") -> None:
        super().__init__(message)
        self.module = module


@contextlib.contextmanager
def refusing_frozen_sizes(root: torch.nn.Module) -> Iterator[None]:
    """While tracing, raise as soon as a module has fixed or capped the rows of one of its arguments."""
    names = {module: name for name, module in root.named_modules()}
    free_sizes: list[list[int | torch.SymInt]] = []

    def enter(module: torch.nn.Module, arguments: tuple) -> None:
        tensors = arguments[0].values() if module is root else arguments
        sizes = [tensor.shape[0] for tensor in tensors if isinstance(tensor, torch.Tensor) and tensor.dim()]
        free_sizes.append([size for size in sizes if isinstance(size, torch.SymInt) and not _capped(size)])

    def leave(module: torch.nn.Module, arguments: tuple, result: object) -> None:
        if any(_capped(size) for size in free_sizes.pop()):
            raise ModuleExportError(
                "the number of rows would be frozen at the traced one: "
                "write x.shape[0] for len(x), and do not branch or loop on it",
                names.get(module, ""),
            )

    with contextlib.ExitStack() as hooks:
        for module in names:
            hooks.enter_context(module.register_forward_pre_hook(enter))
            hooks.enter_context(module.register_forward_hook(leave))
        yield


def refuse_mistranslations(program: torch.export.ExportedProgram) -> None:
    """Raise at a torch op whose ONNX translation computes something else."""
    graphs = [m.graph for m in program.graph_module.modules() if isinstance(m, torch.fx.GraphModule)]
    for node in (node for graph in graphs for node in graph.nodes):
        scatters = str(node.target).startswith("aten.scatter_reduce")
        if scatters and "mean" in (*node.args, *node.kwargs.values()):
            raise ModuleExportError(
                f'scatter_reduce("mean") exports as the last item: {_REMEDY}', module_of(node)
            )


def refuse_races(model: ir.Model) -> None:
    """Raise at a ScatterND, in any subgraph, whose threads might write to the same place."""
    for node in model.graph:
        if any(map(_races, with_inner_nodes(node))):
            scopes = ast.literal_eval(node.metadata_props.get("pkg.torch.onnx.name_scopes", "[]"))
            raise ModuleExportError(
                "a write by index (index_add, index_put or x[indices] = ...) exports as ScatterND, "
                f"which races in onnxruntime where indices repeat: {_REMEDY}",
                scopes[-2] if len(scopes) > 1 else "",  # The last scope is the op itself.
            )


def module_of(node: torch.fx.Node) -> str:
    """The name of the innermost module that a traced op came from."""
    return next((name for name, _ in reversed(node.meta.get("nn_module_stack", {}).values())), "")


def _races(node: ir.Node) -> bool:
    return node.op_type == "ScatterND" and (
        node.attributes.get_string("reduction", "none") != "none" or not _rows_differ(operand(node, 1))
    )


def _capped(size: int | torch.SymInt) -> bool:
    return statically_known_true(size < _ANY_BATCH)


def _rows_differ(indices: ir.Value) -> bool:
    """Whether no two index tuples can name one place, as holds for those of a slice or a mask."""
    if (constant := ir.convenience.get_const_tensor(indices)) is not None:
        rows = constant.numpy().reshape(-1, constant.numpy().shape[-1])
        one_sign = ((rows >= 0).all(axis=0) | (rows < 0).all(axis=0)).all()
        return bool(one_sign) and len(np.unique(rows, axis=0)) == len(rows)
    node = indices.producer()
    if node is not None and node.op_type == "Transpose":
        source = operand(node, 0).producer()
        if source is not None and source.op_type == "NonZero":
            return True
    return _elements_differ(indices)


def _elements_differ(indices: ir.Value) -> bool:
    node = indices.producer()
    if node is None:
        return False
    if node.op_type == "NonZero":
        return rank(operand(node, 0)) == 1
    if node.op_type in _REARRANGEMENTS or (node.op_type == "Gather" and rank(operand(node, 1)) == 0):
        return _elements_differ(operand(node, 0))
    return node.op_type == "Range"
