"""Writes a network and its manifest as one ONNX file, once the graph is shown to agree with torch."""

import copy
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnxruntime
import torch
from torch import Tensor, nn

from hmilkit.batch.names import level_name
from hmilkit.errors import ExportError, require_extra
from hmilkit.export import probes
from hmilkit.files import FilePath, atomic_write, check_writable
from hmilkit.formats.collector import uncollected
from hmilkit.formats.contract import ReadOptions
from hmilkit.labels.source import Labelling
from hmilkit.labels.task import CLASSIFICATION, RAW, Task
from hmilkit.leaves.extractor import Extractor
from hmilkit.nn.leaf_group import evaluating
from hmilkit.nn.network import Network
from hmilkit.nn.printing import place_of
from hmilkit.runtime.checksum import with_checksum
from hmilkit.runtime.predictor import FORMAT, MANIFEST_KEY, VERSION, default_options
from hmilkit.runtime.scorer import Description

TOLERANCE = 1e-4
"""The largest gap to torch that is accepted. Where outputs exceed 1, it is relative to the largest."""

_LONG_SUMS = 10
"""Adding 20,000 float32 numbers in another order can move their sum by more than the tolerance."""

MAX_BYTES = 2**31 - 1
"""The most that Protocol Buffers can hold in one message, and so ONNX in one file."""
_TOO_LARGE = "an ONNX file holds at most 2 GB"
_SMALLER = "train with fewer members, a smaller width or smaller vocabularies, or predict from the .hmil file"


def export_onnx(
    module: nn.Module, extractor: Extractor, path: FilePath, *, classes: Sequence[Any] | None = None
) -> None:
    """Export your own module, which takes a batch and returns a row for each document.

    With `classes`, its outputs are logits and the file gives their probabilities.
    """
    task = Task(RAW) if classes is None else Task(CLASSIFICATION, np.asarray(classes, object).tolist())
    module = module if classes is None else nn.Sequential(module, _Probabilities(len(classes)))
    description = Description(task, Labelling(), ReadOptions())
    write_onnx(module, extractor, description, [task.output_name], path)


def write_onnx(
    module: nn.Module, extractor: Extractor, description: Description, outputs: list[str], path: FilePath
) -> None:
    """Export the first `outputs` of a module that returns a tensor or a tuple of them."""
    require_extra("train", "onnx", "onnxscript")
    check_writable(path, FORMAT)
    layout = extractor.layout
    extractors = (getattr(each, "extractor", None) for each in module.modules())
    if any(isinstance(each, Extractor) and each.layout.digest != layout.digest for each in extractors):
        raise ExportError("the network was built for another extractor")
    manifest = {"format": FORMAT, "version": VERSION, "outputs": outputs, "layout": layout.to_json()}
    manifest_text = json.dumps(manifest | description.to_json())
    _check_size(len(manifest_text) + sum(each.nbytes for each in (*module.parameters(), *module.buffers())))
    on_cpu = all(parameter.is_cpu for parameter in module.parameters())
    traced = _Outputs(module if on_cpu else copy.deepcopy(module).cpu(), len(outputs))
    with evaluating(traced):
        model = uncollected(_trace, traced, extractor, outputs)
        model.metadata_props.add(key=MANIFEST_KEY, value=manifest_text)
        content = _serialised(model)
        _check_parity(content, traced, extractor, outputs)
    with atomic_write(path, FORMAT) as scratch:
        scratch.write_bytes(content)


class _Probabilities(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.classes = classes

    def forward(self, logits: Tensor) -> Tensor:
        if logits.shape[-1] != self.classes:
            raise ExportError(f"the module gives {logits.shape[-1]} outputs for {self.classes} classes")
        return logits.softmax(1)


class _Outputs(nn.Module):
    def __init__(self, module: nn.Module, count: int) -> None:
        super().__init__()
        self.module, self.count = module, count

    def forward(self, tensors: Mapping[str, Tensor]) -> tuple[Tensor, ...]:
        result = self.module(tensors)
        return result[: self.count] if isinstance(result, tuple) else (result,)


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ExportError(f"{_TOO_LARGE}, and this model needs {size / 2**30:.2f} GB: {_SMALLER}")


def _serialised(model: Any) -> bytes:
    """The graph and its constants can take a model past the limit that its weights alone keep to."""
    from google.protobuf.message import EncodeError

    try:
        content = with_checksum(model.SerializeToString())
    except EncodeError as error:
        raise ExportError(f"{_TOO_LARGE}, and this model needs more: {_SMALLER}") from error
    _check_size(len(content))
    return content


def _trace(module: nn.Module, extractor: Extractor, outputs: list[str]) -> Any:
    from hmilkit.export.races import ModuleExportError
    from hmilkit.export.tracing import to_onnx

    tensors = probes.example(extractor.layout).tensors("cpu").arrays
    outermost = {f"{level_name(level)}.offsets" for level in extractor.layout.child_levels[0]}
    try:
        return to_onnx(module, tensors, {name: f"{name}.rows" for name in tensors}, outputs, outermost)
    except ModuleExportError as error:
        for name, network in module.named_modules():
            if isinstance(network, Network) and error.module.startswith(f"{name}."):
                place = place_of(network, error.module.removeprefix(f"{name}."))
                raise ExportError(f"cannot export {place or 'the network'}: {error}") from error
        raise


def _check_parity(content: bytes, module: nn.Module, extractor: Extractor, outputs: list[str]) -> None:
    options = default_options()
    # Other clients get every fusion by default, so that is what must be right.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    try:
        session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    except Exception as error:
        raise ExportError(f"onnxruntime cannot load the exported graph: {error}") from error
    for shape, batch in probes.awkward_shapes(extractor.layout).items():
        try:
            with torch.no_grad():
                expected = [output.numpy() for output in module(batch.tensors("cpu").arrays)]
            actual = session.run(outputs, batch.arrays)
        except Exception as error:
            raise ExportError(f"the network fails on a batch with {shape}: {error}") from error
        for name, wanted, got in zip(outputs, expected, actual, strict=True):
            if got.shape != wanted.shape or len(got) != len(batch):
                raise ExportError(f"on a batch with {shape}, '{name}' has the shape {list(got.shape)}")
            if not np.isfinite(wanted).all():
                raise ExportError(f"on a batch with {shape}, '{name}' is not finite, in torch too")
            allowed = TOLERANCE * np.abs(wanted).max(initial=1) * (_LONG_SUMS if shape == probes.HUGE else 1)
            if not (gap := np.abs(got - wanted).max(initial=0)) <= allowed:
                raise ExportError(
                    f"on a batch with {shape}, '{name}' differs from torch by {gap:.2g}; a layer may "
                    "use len() or branch on a shape, which the exporter freezes"
                )
