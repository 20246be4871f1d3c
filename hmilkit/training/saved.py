"""The model file: safetensors, with a versioned JSON manifest and a checksum in its metadata."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any
from zlib import crc32

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor

from hmilkit.files import FilePath, atomic_write, checked, opening
from hmilkit.leaves.extractor import Extractor
from hmilkit.nn.network import Network
from hmilkit.nn.reflect import architecture_from_json, architecture_to_json
from hmilkit.runtime.scorer import Description
from hmilkit.training.learner import Learner
from hmilkit.training.targets import Scaling

FORMAT = "hmilkit-model"
VERSION = 1
_ROW_OF = "network.row_of"


def write_model(path: FilePath, learner: Learner, description: Description, record: dict[str, Any]) -> None:
    """Raises `PluginError`, and writes nothing, if a component is not registered."""
    manifest = {"format": FORMAT, "version": VERSION} | description.to_json()
    manifest["extractor"] = learner.network.extractor.to_json()
    manifest["architecture"] = architecture_to_json(learner.network.architecture)
    manifest |= {"scaling": asdict(learner.scaling), "record": record}
    text = json.dumps(manifest, default=lambda number: number.item())
    tensors = {name: tensor.cpu().contiguous() for name, tensor in learner.state_dict().items()}
    # One entry, since safetensors writes several in no fixed order.
    content = save(tensors, {"hmilkit": f"{_checksum(text, tensors)} {text}"})
    with atomic_write(path) as scratch:
        scratch.write_bytes(content)


def read_model(path: FilePath) -> tuple[Learner, Description, dict[str, Any]]:
    """The parts of a model, on the CPU."""
    with opening(path, FORMAT), safe_open(path, "pt") as stored, torch.random.fork_rng([]):
        checksum, _, text = stored.metadata()["hmilkit"].partition(" ")
        manifest = checked(json.loads(text), FORMAT, VERSION)
        tensors = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
        if checksum != _checksum(text, tensors):
            raise ValueError("its checksum does not match")
        description = Description.from_json(manifest)
        network = Network(
            Extractor.from_json(manifest["extractor"]), architecture_from_json(manifest["architecture"])
        )
        if _ROW_OF in tensors:
            network.keep_features(tensors[_ROW_OF].numpy() > 0)
        learner = Learner(network, description.task, Scaling(**manifest["scaling"]))
        learner.load_state_dict(tensors)
    return learner, description, manifest["record"]


def _checksum(text: str, tensors: Mapping[str, Tensor]) -> str:
    checksum = crc32(text.encode())
    for name in sorted(tensors):
        checksum = crc32(tensors[name].numpy().reshape(-1).data, checksum)
    return f"{checksum:08x}"
