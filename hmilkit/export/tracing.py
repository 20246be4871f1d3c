"""From a torch module to one standard, race-free ONNX graph."""

import contextlib
import io
import logging
import traceback
import warnings
from collections.abc import Iterator

import onnx
import onnx_ir as ir
import onnxscript.optimizer
import torch
import torch._dynamo.config
import torch.fx.experimental._config
from onnx_ir.passes import common as passes

from hmilkit.export.lowering import lower_segment_ops
from hmilkit.export.races import ModuleExportError, refuse_mistranslated, refuse_races

OPSET = 18
IR_VERSION = 8


def to_onnx(
    module: torch.nn.Module,
    inputs: dict[str, torch.Tensor],
    dynamic_axes: dict[str, str],
    output_names: list[str],
) -> onnx.ModelProto:
    """Trace `module(inputs)`, which returns a tuple, in the mode (train or eval) that it is in.

    `dynamic_axes` names the first axis of the inputs where it varies; their examples need at least two
    rows. Every input becomes a graph input of the same name. Raises `ModuleExportError`.
    """
    # On symbolic shapes, this cache costs more time than it saves.
    with _quiet(), torch._dynamo.config.patch(fake_tensor_cache_enabled=False):
        try:
            program = _capture(module, inputs, dynamic_axes)
            refuse_mistranslated(program)
            model = _translate(program)
        except ModuleExportError:
            raise
        except Exception as error:
            raise _explain(error, module) from error
        _simplify(model)
        refuse_races(model)
        lower_segment_ops(model)
        _tidy(model)
        _name_interface(model.graph, list(inputs), dynamic_axes, output_names)
        passes.NameFixPass()(model)
    model.ir_version = IR_VERSION
    return ir.to_proto(model)


def _capture(
    module: torch.nn.Module, inputs: dict[str, torch.Tensor], dynamic_axes: dict[str, str]
) -> torch.export.ExportedProgram:
    # Copies, because one tensor under two names would be traced as one input.
    examples = {name: tensor.clone() for name, tensor in inputs.items()}
    shapes = {name: {0: torch.export.Dim.DYNAMIC} if name in dynamic_axes else None for name in inputs}
    with torch.no_grad(), torch.fx.experimental._config.patch(backed_size_oblivious=True):
        return torch.export.export(
            module,
            (examples,),
            dynamic_shapes=(shapes,),
            strict=False,
            prefer_deferred_runtime_asserts_over_guards=True,
        )


def _translate(program: torch.export.ExportedProgram) -> ir.Model:
    translated = torch.onnx.export(program, dynamo=True, opset_version=OPSET, optimize=False, verbose=False)
    assert translated is not None
    return translated.model


def _simplify(model: ir.Model) -> None:
    """Inline, fold and share. Pattern rewrites are left to onnxruntime, which does them faster."""
    passes.InlinePass()(model)
    onnxscript.optimizer.fold_constants(model, onnx_shape_inference=True)
    _share(model)


def _share(model: ir.Model) -> None:
    ir.passes.Sequential(
        passes.RemoveUnusedNodesPass(),
        passes.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0),
        passes.DeduplicateInitializersPass(),
        passes.CommonSubexpressionEliminationPass(),
    )(model)


def _tidy(model: ir.Model) -> None:
    """Drop what only the exporter needs: stack traces, and the shapes that it assumed."""
    _share(model)
    passes.RemoveUnusedFunctionsPass()(model)
    passes.RemoveUnusedOpsetsPass()(model)
    passes.OutputFixPass()(model)
    passes.ClearMetadataAndDocStringPass()(model)
    for node in model.graph.all_nodes():
        for value in node.outputs:
            value.metadata_props.clear()
            if not value.is_graph_output():
                value.shape = value.type = None
    for value in (*model.graph.inputs, *model.graph.initializers.values()):
        value.metadata_props.clear()


def _name_interface(
    graph: ir.Graph, input_names: list[str], dynamic_axes: dict[str, str], output_names: list[str]
) -> None:
    for value, name in zip((*graph.inputs, *graph.outputs), input_names + output_names, strict=True):
        value.name = name
        if value.shape is not None:
            sizes = [size if isinstance(size, int) else None for size in value.shape]
            value.shape = ir.Shape([dynamic_axes[name], *sizes[1:]] if name in dynamic_axes else sizes)


def _explain(error: BaseException, root: torch.nn.Module) -> ModuleExportError:
    """The first line of the deepest cause, blamed on the innermost module that was running."""
    while error.__cause__ is not None:
        error = error.__cause__
    names = {id(module): name for name, module in root.named_modules()}
    running = [id(frame.f_locals.get("self")) for frame, _ in traceback.walk_tb(error.__traceback__)]
    culprit = next((names[key] for key in reversed(running) if key in names), "")
    cause = str(error).strip().partition("\n")[0]
    return ModuleExportError(f"torch cannot export this: {type(error).__name__}: {cause}", culprit)


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Silence the exporter, which warns, logs, and prints a partial graph when tracing fails."""
    disabled = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(disabled)
