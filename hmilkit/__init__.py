"""Learn from raw nested documents with no feature engineering, and ship one ONNX file.

Each name is imported when first used, so that `import hmilkit` is quick and loads no torch.
"""

from importlib import import_module
from typing import Any

_BASE = {
    "errors": ["HmilkitError"],
    "extraction.batch": ["Batch"],
    "formats.contract": ["BadRecord", "Format", "ReadOptions"],
    "formats.reader": ["Documents", "read"],
    "inputs.contract": ["Input"],
    "inputs.standard": ["CategoryInput", "NumberInput", "TextInput", "TimeInput", "VectorInput"],
    "leaves.contract": ["Leaf", "Sparse", "Suitability", "Text"],
    "leaves.extractor": ["Extractor"],
    "leaves.suggest": ["suggest_extractor"],
    "plugin.hooks": ["hookimpl"],
    "plugin.registry": ["register"],
    "schema.infer": ["infer_schema"],
    "schema.schema": ["Schema"],
    "schema.values": ["Values"],
}
_TRAINING = {
    "export.onnx_file": ["export_onnx"],
    "nn.bags": ["Bags"],
    "nn.contract": ["Aggregation", "Layer"],
    "nn.network": ["Network"],
    "nn.nodes": ["BagNode", "ObjectNode"],
    "nn.prepared": ["Dropout"],
    "nn.reflect": ["reflect"],
    "training.fit": ["fit"],
    "training.model": ["Model", "load"],
}
_MODULE_OF = {name: module for module, names in (_BASE | _TRAINING).items() for name in names}

__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("hmilkit")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'hmilkit' has no attribute '{name}'")
    if _MODULE_OF[name] in _TRAINING:
        import_module("hmilkit.errors").require_extra("train", "torch", "safetensors")
    globals()[name] = getattr(import_module(f"hmilkit.{_MODULE_OF[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
