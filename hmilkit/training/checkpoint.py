"""The state of a run's learners, in the container of a model file."""

import logging
from collections.abc import Mapping
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

from hmilkit.errors import HmilkitError
from hmilkit.files import atomic_write, opening
from hmilkit.learners.contract import Learner, State, part_of, under
from hmilkit.model.archive import archived, read_archive

FORMAT = "hmilkit-checkpoint"
VERSION = 2

log = logging.getLogger("hmilkit")


class Checkpoint:
    """The checkpoint file of one run."""

    def __init__(self, path: Path, learners: Mapping[str, Learner]) -> None:
        self._path = path
        self._learners = learners
        self._has_warned = False

    def write(self) -> None:
        """Replace the file, atomically. If that fails, the run is worth more than its checkpoint."""
        manifest = {"identity": self._identity}
        tensors: dict[str, Any] = {}
        for name, learner in self._learners.items():
            manifest[name], own = learner.state()
            tensors |= under(name, own)
        try:
            with atomic_write(self._path) as scratch:
                scratch.write_bytes(archived(FORMAT, VERSION, manifest, tensors))
        except (OSError, HmilkitError) as error:
            if not self._has_warned:
                log.warning(
                    "training goes on, but the checkpoint %s cannot be written: %s", self._path, error
                )
            self._has_warned = True

    def resume(self) -> None:
        """Continue from the file, if there is one. Refuses one that another run wrote."""
        if not self._path.exists():
            log.warning("there is no checkpoint %s, so training starts from the beginning", self._path)
            return
        with opening(self._path, FORMAT):
            manifest, tensors = read_archive(self._path, FORMAT, VERSION)
        if changed := [name for name, own in self._identity.items() if manifest["identity"].get(name) != own]:
            raise HmilkitError(
                f"cannot resume from {self._path}: it is of a run that differs in its {changed[0]}. "
                "Repeat that run's command, or start afresh without --resume"
            )
        for name, learner in self._learners.items():
            learner.restore(State(manifest[name], part_of(name, tensors)))
        log.warning("resuming from %s", self._path)

    @cached_property
    def _identity(self) -> dict[str, str]:
        first = next(iter(self._learners.values()))
        folds = first.folds
        data = first.dataset.windows.checksums(), folds.held.checksum(), first.dataset.extractor.to_json()
        parts = {"seed": first.options.seed, "data, or the way it is read": data}
        for learner in self._learners.values():
            parts |= learner.identity()
        return {name: sha256(ascii(part).encode()).hexdigest() for name, part in parts.items()}
