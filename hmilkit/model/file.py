"""The model file."""

from dataclasses import asdict
from typing import Any

from hmilkit.dataset.targets import Scaling
from hmilkit.files import FilePath, opening
from hmilkit.learners.builtin import LEARNERS
from hmilkit.learners.contract import part_of
from hmilkit.leaves.extractor import Extractor
from hmilkit.model.archive import archived, read_archive
from hmilkit.model.ensemble import Ensemble
from hmilkit.nn.seeding import seeded
from hmilkit.runtime.scorer import Description

FORMAT = "hmilkit-model"
VERSION = 2
_NO_USERS_SEED = 2**32 - 1


def model_bytes(
    ensemble: Ensemble, extractor: Extractor, description: Description, record: dict[str, Any]
) -> bytes:
    """The file's content. Raises `PluginError` if a component is not registered."""
    members: Any = ensemble.members
    manifest = description.to_json() | {
        "extractor": extractor.to_json(),
        "members": {name: own.to_json() for name, own in members.items()},
        "scaling": asdict(ensemble.scaling),
        "record": record,
    }
    return archived(FORMAT, VERSION, manifest, ensemble.state_dict())


def read_model(path: FilePath) -> tuple[Ensemble, Description, dict[str, Any]]:
    """The parts of a model, on the CPU."""
    with opening(path, FORMAT):
        manifest, tensors = read_archive(path, FORMAT, VERSION)
        if manifest["version"] == 1:
            manifest["members"] = {"network": manifest["architecture"]}
            tensors = {_name_after_version_1(name): tensor for name, tensor in tensors.items()}
        description = Description.from_json(manifest)
        extractor = Extractor.from_json(manifest["extractor"])
        members = {}
        for name, stored in manifest["members"].items():
            own = part_of(f"members.{name}", tensors)
            with seeded(_NO_USERS_SEED):
                members[name] = LEARNERS[name].members_class.from_json(
                    stored, extractor, description.task, own
                )
        ensemble = Ensemble(members, description.task.kind, Scaling(**manifest["scaling"]))
        ensemble.load_state_dict(tensors)
    return ensemble, description, manifest["record"]


def _name_after_version_1(name: str) -> str:
    if name in ("calibration", "shares"):
        return name
    return "members.network." + ("network.groups.row_of" if name == "network.row_of" else name)
