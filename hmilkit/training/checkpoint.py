"""The state of a run between two rounds."""

import logging
from collections.abc import Callable
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from time import monotonic
from typing import Any

import torch
from torch import Tensor

from hmilkit.errors import HmilkitError
from hmilkit.files import atomic_write, opening
from hmilkit.model.archive import archived, json_as_tensor, read_archive, tensor_as_json
from hmilkit.training.loop import Run
from hmilkit.training.validation import Verdict

FORMAT = "hmilkit-checkpoint"
VERSION = 2
DEFAULT_SECONDS = 10.0
_SHARE_OF_TIME = 0.03

State = dict[str, Tensor]
log = logging.getLogger("hmilkit")


def state_of(run: Run) -> State:
    """All that a run needs to go on. The entry "facts" is JSON."""
    tensors = {f"learner.{name}": own for name, own in run.learner.state_dict().items()}
    tensors |= {f"best.{name}": own for name, own in (run.best[1] if run.best else {}).items()}
    for name, own in run.stepper.state.items():
        tensors |= {f"stepper.{name}.{at}": each for at, each in enumerate(own)}
    facts: dict[str, Any] = {"history": run.history, "losses": run.losses}
    for name, verdict in {"verdict": run.verdict, "best_verdict": run.best and run.best[0]}.items():
        if verdict:
            tensors[name] = torch.from_numpy(verdict.losses)
            facts[name] = {key: value for key, value in vars(verdict).items() if key != "losses"}
    copies = {name: own.detach().to("cpu", copy=True).contiguous() for name, own in tensors.items()}
    return copies | {"facts": json_as_tensor(facts)}


def restore(run: Run, state: State) -> None:
    """Put a new run where `state_of` found one."""

    def part(prefix: str) -> State:
        return {name.removeprefix(prefix): own for name, own in state.items() if name.startswith(prefix)}

    facts = tensor_as_json(state["facts"])
    run.learner.load_state_dict(part("learner."))
    for name, own in run.stepper.state.items():
        for at, each in enumerate(own):
            each.copy_(state[f"stepper.{name}.{at}"])
    latest, best = (
        Verdict(losses=state[name].numpy(), **facts[name]) if name in facts else None
        for name in ("verdict", "best_verdict")
    )
    run.verdict = latest
    run.best = (best, part("best.")) if best else None
    run.history = facts["history"]
    run.losses = facts["losses"]
    run.has_stepped = bool(run.history or run.losses)


class Pacer:
    """Hands on a run's state when `seconds` have passed, and less often if that would slow the run."""

    def __init__(self, take: Callable[[State], object], seconds: float) -> None:
        self._take = take
        self._seconds = seconds
        self._due = monotonic() + seconds

    def __call__(self, run: Run) -> None:
        if (start := monotonic()) >= self._due:
            self._take(state_of(run))
            if self._seconds:
                self._due = start + max(self._seconds, (monotonic() - start) / _SHARE_OF_TIME)


class Checkpoint:
    """The checkpoint file of one run."""

    def __init__(self, path: Path, run: Run, workers: int) -> None:
        self.path = path
        self._run = run
        self._workers = workers
        self._has_warned = False

    def write(self, state: State) -> None:
        """Replace the file, atomically. If that fails, the run is worth more than its checkpoint."""
        try:
            with atomic_write(self.path) as scratch:
                scratch.write_bytes(archived(FORMAT, VERSION, self._identity, state))
        except (OSError, HmilkitError) as error:
            if not self._has_warned:
                log.warning("training goes on, but the checkpoint %s cannot be written: %s", self.path, error)
            self._has_warned = True

    def resume(self) -> None:
        """Continue from the file, if there is one. Refuses one that another run wrote."""
        if not self.path.exists():
            log.warning("there is no checkpoint %s, so training starts from the beginning", self.path)
            return
        with opening(self.path, FORMAT):
            manifest, state = read_archive(self.path, FORMAT, VERSION)
        if changed := [name for name, own in self._identity.items() if manifest.get(name) != own]:
            raise HmilkitError(
                f"cannot resume from {self.path}: it is of a run that differs in its {changed[0]}. "
                "Repeat that run's command, or start afresh without --resume"
            )
        restore(self._run, state)
        log.warning("resuming in epoch %s", min(len(self._run.history) + 1, self._run.settings.epochs))

    @cached_property
    def _identity(self) -> dict[str, Any]:
        run = self._run
        data = run.feed.checksums, run.validation.window.checksum(), run.bounds.tolist()
        return {
            "seed": run.seed,
            "number of workers": self._workers,
            "data, or the way it is read": _digest(data, run.learner.network.extractor.choices),
            "settings": _digest(run.settings, str(run.learner)),
        }


def _digest(*parts: object) -> str:
    return sha256(ascii(parts).encode()).hexdigest()
