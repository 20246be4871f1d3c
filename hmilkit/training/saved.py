"""The model file."""

from dataclasses import asdict
from typing import Any

from hmilkit.files import FilePath, atomic_write, opening
from hmilkit.leaves.extractor import Extractor
from hmilkit.model.archive import archived, read_archive
from hmilkit.nn.network import Network
from hmilkit.nn.reflect import architecture_from_json, architecture_to_json
from hmilkit.nn.seeding import seeded
from hmilkit.runtime.scorer import Description
from hmilkit.training.learner import Learner
from hmilkit.training.targets import Scaling

FORMAT = "hmilkit-model"
VERSION = 2
_NO_USERS_SEED = 2**32 - 1
_ROW_OF = "network.row_of"


def model_bytes(learner: Learner, description: Description, record: dict[str, Any]) -> bytes:
    """The file's content. Raises `PluginError` if a component is not registered."""
    manifest = description.to_json()
    manifest["extractor"] = learner.network.extractor.to_json()
    manifest["architecture"] = architecture_to_json(learner.network.architecture)
    manifest |= {"scaling": asdict(learner.scaling), "record": record}
    return archived(FORMAT, VERSION, manifest, learner.state_dict())


def write_model(path: FilePath, learner: Learner, description: Description, record: dict[str, Any]) -> None:
    """Write the whole file, or nothing."""
    content = model_bytes(learner, description, record)
    with atomic_write(path, FORMAT) as scratch:
        scratch.write_bytes(content)


def read_model(path: FilePath) -> tuple[Learner, Description, dict[str, Any]]:
    """The parts of a model, on the CPU."""
    with opening(path, FORMAT), seeded(_NO_USERS_SEED):
        manifest, tensors = read_archive(path, FORMAT, VERSION)
        description = Description.from_json(manifest)
        extractor = Extractor.from_json(manifest["extractor"])
        network = Network(extractor, architecture_from_json(manifest["architecture"]), stored=True)
        if _ROW_OF in tensors:
            network.keep_features(tensors[_ROW_OF].numpy() > 0)
        learner = Learner(network, description.task, Scaling(**manifest["scaling"]))
        learner.load_state_dict(tensors)
    return learner, description, manifest["record"]
