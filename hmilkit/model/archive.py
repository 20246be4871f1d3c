"""The container of models and checkpoints: named tensors, a versioned JSON manifest and a checksum.

It is a safetensors file. The header's entry "hmilkit" holds the checksum, then the format and version as
JSON. The rest of the manifest is the tensor "manifest", since a header cannot pass 100 MB. Version 1 of the
model file has all of it in the header.
"""

import json
from collections.abc import Mapping
from typing import Any
from zlib import crc32

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor

from hmilkit.errors import PluginError
from hmilkit.files import FilePath, checked

_HEADER = "hmilkit"
_MANIFEST = "manifest"


def archived(name: str, version: int, manifest: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> bytes:
    """The content of a file in the stored format `name`."""
    own = {key: _storable(key, tensor) for key, tensor in tensors.items()}
    own[_MANIFEST] = json_as_tensor(manifest)
    header = json.dumps({"format": name, "version": version})
    # One entry, since safetensors writes several in no fixed order.
    return save(own, {_HEADER: f"{_checksum(header, own)} {header}"})


def read_archive(path: FilePath, name: str, version: int) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The manifest and the tensors of a file of up to that version. Call it within `opening`."""
    with safe_open(path, "pt") as stored:
        checksum, _, header = stored.metadata()[_HEADER].partition(" ")
        manifest = checked(json.loads(header), name, version)
        tensors = {key: stored.get_tensor(key) for key in stored.keys()}  # noqa: SIM118
    if checksum != _checksum(header, tensors):
        raise ValueError("its checksum does not match")
    if _MANIFEST in tensors:
        manifest |= tensor_as_json(tensors.pop(_MANIFEST))
    return manifest, tensors


def json_as_tensor(content: Any) -> Tensor:
    """JSON text as bytes. NumPy's scalars count as JSON values."""
    text = json.dumps(content, default=lambda number: number.item())
    return torch.frombuffer(bytearray(text, "ascii"), dtype=torch.uint8)


def tensor_as_json(tensor: Tensor) -> Any:
    """What `json_as_tensor` was given."""
    return json.loads(tensor.numpy().tobytes())


def _storable(key: str, tensor: object) -> Tensor:
    """A copy, since safetensors refuses tensors that share memory, as tied weights do."""
    if not isinstance(tensor, Tensor) or tensor.layout != torch.strided:
        raise PluginError(f"{key} cannot be saved: keep a module's state in dense parameters and buffers")
    return tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)


def _checksum(header: str, tensors: Mapping[str, Tensor]) -> str:
    checksum = crc32(header.encode())
    for key in sorted(tensors):
        checksum = crc32(tensors[key].reshape(-1).view(torch.uint8).numpy().data, checksum)
    return f"{checksum:08x}"
