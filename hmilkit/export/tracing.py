"""From a torch module to one standard, race-free ONNX graph."""

import contextlib
import io
import logging
import traceback
import warnings
from collections.abc import Container, Iterator

import onnx
import onnx_ir as ir
import onnxscript.optimizer
import torch
from onnx_ir.passes import common as passes
from torch._dynamo import config as dynamo_config
from torch.fx.experimental import _config as shape_config

from hmilkit.errors import ExportError
from hmilkit.export.divisible import name_divisible_poolings
from hmilkit.export.lowering import lower_segment_ops, repeat_interleave
from hmilkit.export.races import (
    ModuleExportError,
    module_of,
    refuse_mistranslations,
    refuse_races,
    refusing_frozen_sizes,
)
from hmilkit.export.shortcuts import keep_transposes_apart, speed_up_scalar_gathers, take_shortcuts

OPSET = 18
IR_VERSION = 8


def to_onnx(
    module: torch.nn.Module,
    inputs: dict[str, torch.Tensor],
    dynamic_axes: dict[str, str],
    output_names: list[str],
    outermost: Container[str] = (),
) -> onnx.ModelProto:
    """Trace `module(inputs)`, which returns a tuple, in the mode (train or eval) that it is in.

    `dynamic_axes` names the first axis of the inputs where it varies; their examples need at least two
    rows. Every input becomes a graph input of the same name. `outermost` names the offsets that have a
    bag for each document. Raises `ModuleExportError`.
    """
    # On symbolic shapes, the fake tensor cache costs more time than it saves.
    with _quiet(), dynamo_config.patch(fake_tensor_cache_enabled=False):
        try:
            model = _translate(_capture(module, inputs, dynamic_axes))
        except ExportError:
            raise
        except Exception as error:
            raise _explain(error, module) from error
        _simplify(model)
        refuse_races(model)
        take_shortcuts(model)
        _share_equal_values(model)
        named = dict(zip(inputs, model.graph.inputs, strict=True))
        name_divisible_poolings(model.graph, named)
        lower_segment_ops(model, {value for name, value in named.items() if name in outermost})
        speed_up_scalar_gathers(model)
        keep_transposes_apart(model)
        _tidy(model)
        _name_interface(model, [*inputs, *output_names], dynamic_axes)
    model.ir_version = IR_VERSION
    return ir.to_proto(model)


def _capture(
    module: torch.nn.Module, inputs: dict[str, torch.Tensor], dynamic_axes: dict[str, str]
) -> torch.export.ExportedProgram:
    # Copies, because one tensor under two names would be traced as one input.
    examples = {name: tensor.clone() for name, tensor in inputs.items()}
    shapes = {name: {0: torch.export.Dim.DYNAMIC} if name in dynamic_axes else None for name in inputs}
    # Size-oblivious tracing does not assume that an axis has two rows or more.
    with torch.no_grad(), shape_config.patch(backed_size_oblivious=True), refusing_frozen_sizes(module):  # type: ignore[attr-defined]
        program = torch.export.export(
            module,
            (examples,),
            dynamic_shapes=(shapes,),
            strict=False,
            prefer_deferred_runtime_asserts_over_guards=True,
        )
    refuse_mistranslations(program)
    return program


def _translate(program: torch.export.ExportedProgram) -> ir.Model:
    translated = torch.onnx.export(
        program,
        dynamo=True,
        opset_version=OPSET,
        custom_translation_table={torch.ops.aten.repeat_interleave.Tensor: repeat_interleave},
        optimize=False,
        verbose=False,
    )
    assert translated is not None
    return translated.model


def _simplify(model: ir.Model) -> None:
    """Inline, fold and share. Pattern rewrites are slow here, and are left to onnxruntime."""
    passes.InlinePass()(model)
    onnxscript.optimizer.fold_constants(model, onnx_shape_inference=True)
    _share_equal_values(model)


def _share_equal_values(model: ir.Model) -> None:
    passes.RemoveUnusedNodesPass()(model)
    passes.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0)(model)
    passes.DeduplicateInitializersPass()(model)
    passes.CommonSubexpressionEliminationPass()(model)


def _tidy(model: ir.Model) -> None:
    """Drop what only the exporter needs: stack traces, and the inner shapes that it assumed."""
    _share_equal_values(model)
    passes.RemoveUnusedOpsetsPass()(model)
    passes.OutputFixPass()(model)
    passes.ClearMetadataAndDocStringPass()(model)
    for graph in model.graphs():
        for value in ir.convenience.create_value_mapping(graph, include_subgraphs=False).values():
            value.metadata_props.clear()
            if value.producer() is not None and not value.is_graph_output():
                value.shape = value.type = None


def _name_interface(model: ir.Model, names: list[str], dynamic_axes: dict[str, str]) -> None:
    for value, name in zip((*model.graph.inputs, *model.graph.outputs), names, strict=True):
        value.name = name
        if value.shape is not None:
            sizes = [size if isinstance(size, int) else None for size in value.shape]
            value.shape = ir.Shape([dynamic_axes[name], *sizes[1:]] if name in dynamic_axes else sizes)
    passes.NameFixPass()(model)


def _explain(error: BaseException, root: torch.nn.Module) -> ModuleExportError:
    """The first line of the deepest cause, blamed on the last module to be run or translated."""
    frames = list(traceback.walk_tb(error.__traceback__))
    while error.__cause__ is not None:
        error = error.__cause__
        frames += traceback.walk_tb(error.__traceback__)
    names = {id(module): name for name, module in root.named_modules()}
    culprit = ""
    for frame, _ in frames:
        culprit = names.get(id(frame.f_locals.get("self")), culprit)
        if isinstance(node := frame.f_locals.get("node"), torch.fx.Node):
            culprit = module_of(node) or culprit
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
