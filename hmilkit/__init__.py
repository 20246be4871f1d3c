"""Learn from raw nested documents with no feature engineering, and ship one ONNX file.

`__init__.pyi` lists the public names. Each is imported when first used, so that `import hmilkit` is quick
and loads no torch.
"""

import os
import re
from importlib import import_module
from pathlib import Path
from typing import Any

from hmilkit.display import NOTEBOOK_VIEWS

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # onnxruntime would report usage to its makers

_STUB = Path(__file__).with_suffix(".pyi").read_text("utf-8")
_MODULE_OF = {name: module for module, name in re.findall(r"^from (\S+) import (\w+)", _STUB, re.MULTILINE)}
_NEED_TORCH = ("hmilkit.export.", "hmilkit.model.", "hmilkit.nn.", "hmilkit.training.")

__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("hmilkit")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'hmilkit' has no attribute '{name}'")
    if _MODULE_OF[name].startswith(_NEED_TORCH):
        import_module("hmilkit.errors").require_extra("train", "torch", "safetensors")
    globals()[name] = getattr(import_module(_MODULE_OF[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__


def _schema_in_notebook(schema: Any) -> str:
    from hmilkit.report import inline_schema

    return inline_schema(schema)


NOTEBOOK_VIEWS["schema"] = _schema_in_notebook
