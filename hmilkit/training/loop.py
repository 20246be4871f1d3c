"""The epochs of one training run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain
from math import ceil, isfinite

import numpy as np
import torch
from torch import Tensor

from hmilkit.errors import HmilkitError
from hmilkit.nn.seeding import seeded
from hmilkit.training.feed import Feed
from hmilkit.training.learner import Learner
from hmilkit.training.settings import Settings
from hmilkit.training.splitting import held_out
from hmilkit.training.step import Stepper
from hmilkit.training.team import STEPS_APART, Alone
from hmilkit.training.validation import Validation, Verdict

_MOST_CHECKS = 16
"""How many epochs are validated, at most."""

Report = Callable[[float, str], None]
"""Gets the share of the run that is done, and a few words on how it goes."""


@dataclass
class Run:
    """Trains a learner. It ends with the last weights, unless an earlier epoch's were clearly better."""

    learner: Learner
    feed: Feed
    settings: Settings
    bounds: np.ndarray
    """The keys that each member holds out."""
    validation: Validation
    seed: int
    report: Report
    history: list[dict[str, float]] = field(default_factory=list)
    """For each epoch, `loss` and where validated `validation_loss` and `validation_score`."""
    verdict: Verdict | None = None
    """That of the weights that the learner has now."""
    best: tuple[Verdict, dict[str, Tensor]] | None = None
    losses: list[float] = field(default_factory=list)
    """The mean loss of each finished round of this epoch. A round is a window for each worker."""
    team: Alone = field(default_factory=Alone)
    at_rest: Callable[["Run"], None] = lambda _: None
    """Called between rounds, where a checkpoint can be taken."""
    has_stepped: bool = False
    interrupted: bool = False

    def __post_init__(self) -> None:
        self.stepper = Stepper(self.learner, self.settings)

    def train(self) -> None:
        """Run the epochs that are left, and settle."""
        self.run_epochs()
        self.settle()

    def run_epochs(self) -> None:
        """Run the epochs that are left."""
        epochs = self.settings.epochs
        for epoch in range(len(self.history), epochs):
            record = {"epoch": epoch + 1, "loss": self.run_epoch(epoch)}
            if len(self.validation) and (epochs - 1 - epoch) % ceil(epochs / _MOST_CHECKS) == 0:
                verdict = self.verdict = self.validation.judge(self.learner)
                self.stepper.regularise(verdict.overfit)
                record |= {"validation_loss": verdict.loss, "validation_score": verdict.score}
                if epoch + 1 < epochs and (self.best is None or verdict.loss < self.best[0].loss):
                    self.best = (
                        verdict,
                        {name: own.clone() for name, own in self.learner.state_dict().items()},
                    )
            self.history.append(record)
            self.at_rest(self)

    def run_epoch(self, epoch: int) -> float:
        """The mean loss of one pass, or of its rest. It depends only on seed, epoch and state."""
        order, size = np.random.default_rng([self.seed, epoch]).permutation(len(self.feed)), self.team.size
        for start in range(len(self.losses) * size, len(order), size):
            if self.losses:
                self.at_rest(self)
            self.losses.append(self._run_round(epoch, start, order[start : start + size]))
            if not isfinite(self.losses[-1]):
                raise HmilkitError(f"the loss is not finite in epoch {epoch + 1}: try a lower learning rate")
        losses, self.losses = self.losses, []
        return sum(losses) / len(losses)

    def stop(self) -> None:
        """After Ctrl-C: settle on the best weights so far, or pass the interrupt on if there are none."""
        if not self.has_stepped:
            raise KeyboardInterrupt
        self.interrupted = True
        if len(self.validation):
            self.verdict = self.validation.judge(self.learner)
        self.settle()

    def settle(self) -> None:
        """Choose the weights to keep, and calibrate them."""
        if self.best and self.verdict and self.best[0].clearly_beats(self.verdict):
            self.verdict = self.best[0]
            self.learner.load_state_dict(self.best[1])
        if self.verdict:
            self.learner.calibration.fill_(self.verdict.calibration)
            self.learner.shares.copy_(self.learner.shares_for(self.verdict.sharp_share))
        self.learner.eval().zero_grad()

    def _run_round(self, epoch: int, start: int, windows: np.ndarray) -> float:
        """Train on one of `windows`. Workers that have the same window share each of its batches."""
        place, own = divmod(self.team.rank, len(windows))
        sharers, window = len(range(own, self.team.size, len(windows))), self.feed[windows[own]]
        rng = np.random.default_rng([self.seed, epoch, start + own])
        torch_seed, trains = int(rng.integers(2**62)), ~held_out(window.keys, self.bounds)
        order = rng.permutation(np.flatnonzero(trains.any(1)))[place::sharers]
        count = min(len(order), ceil(len(order) * sharers / self.settings.batch_size))
        batches = window.bounded(np.array_split(order, count)) if count else []
        self.learner.network.rng = rng.spawn(place)[-1] if place else rng
        self.stepper.begin()
        total = torch.zeros((), device=self.stepper.table.device)
        meetings = ceil(self.feed.documents / len(self.feed) / self.settings.batch_size / STEPS_APART)
        with seeded(torch_seed + place):
            for steps in np.array_split(np.arange(len(batches)), meetings):
                for step in steps.tolist():
                    rows = batches[step]
                    done = epoch + (start + len(windows) * (step + 0.5) / len(batches)) / len(self.feed)
                    total += self.stepper.step(window[rows], trains[rows], done / self.settings.epochs)
                    self.has_stepped = True
                    self.report(done / self.settings.epochs, self._status(epoch))
                self.team.agree(self.learner)
        total /= max(len(batches), 1)
        self.team.average([total, *chain.from_iterable(self.stepper.state.values())])
        return total.item()

    def _status(self, epoch: int) -> str:
        validated = f", validation score {self.verdict.score:.3f}" if self.verdict else ""
        return f"epoch {epoch + 1}/{self.settings.epochs}{validated}"
