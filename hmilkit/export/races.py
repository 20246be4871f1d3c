"""Find the ops that export without complaint and then give wrong or unrepeatable results."""

import ast

import numpy as np
import onnx_ir as ir
import torch

from hmilkit.errors import ExportError

_REMEDY = "pool with hmilkit's segment ops instead"


class ModuleExportError(ExportError):
    """An `ExportError` that knows the name of the torch module at fault, which is "" for the root."""

    def __init__(self, message: str, module: str = "") -> None:
        super().__init__(message)
        self.module = module


def refuse_mistranslated(program: torch.export.ExportedProgram) -> None:
    """Raise at a torch op whose ONNX translation computes something else."""
    for module in program.graph_module.modules():
        for node in module.graph.nodes:
            scatters = getattr(node.target, "__name__", "").startswith(("scatter_reduce", "index_reduce"))
            if scatters and "mean" in (*node.args, *node.kwargs.values()):
                scopes = [name for name, _ in node.meta.get("nn_module_stack", {}).values()]
                message = f'scatter_reduce("mean") exports as the last item, not the mean: {_REMEDY}'
                raise ModuleExportError(message, scopes[-1] if scopes else "")


def refuse_races(model: ir.Model) -> None:
    """Raise at a ScatterND, in any subgraph, whose threads might write to the same place."""
    for node in model.graph.all_nodes():
        if node.op_type != "ScatterND":
            continue
        if node.attributes.get_string("reduction", "none") != "none" or not _distinct(node.inputs[1]):
            raise ModuleExportError(
                "a write by index (index_add, index_put or x[indices] = ...) exports as ScatterND, "
                f"which races in onnxruntime where indices repeat: {_REMEDY}",
                module_of(node),
            )


def module_of(node: ir.Node) -> str:
    """The name of the torch module that a traced node came from."""
    scopes = ast.literal_eval(node.metadata_props.get("pkg.torch.onnx.name_scopes", "[]"))
    return scopes[-2] if len(scopes) > 1 else ""


def _distinct(indices: ir.Value | None) -> bool:
    """Whether the index tuples along the last axis are certain to differ, as those of a slice do."""
    assert indices is not None
    if (constant := ir.convenience.get_const_tensor(indices)) is not None:
        tuples = constant.numpy().reshape(-1, constant.shape[-1])
        one_sign = ((tuples >= 0).all(axis=0) | (tuples < 0).all(axis=0)).all()
        return bool(one_sign) and len(np.unique(tuples, axis=0)) == len(tuples)
    node = indices.producer()
    while node is not None and node.op_type in ("Unsqueeze", "Reshape", "Slice", "Identity"):
        node = node.inputs[0].producer()
    return node is not None and node.op_type == "Range"
