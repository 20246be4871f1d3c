"""The epochs of one training run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import ceil, isfinite

import numpy as np
import torch
from torch import Tensor

from hmilkit.errors import HmilkitError
from hmilkit.training.feed import Feed
from hmilkit.training.learner import Learner
from hmilkit.training.settings import Settings
from hmilkit.training.splitting import held_out
from hmilkit.training.step import Stepper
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

    def __post_init__(self) -> None:
        self.stepper = Stepper(self.learner, self.settings)

    def train(self) -> None:
        """Run the epochs that are left."""
        epochs = self.settings.epochs
        for epoch in range(len(self.history), epochs):
            record = {"epoch": epoch + 1, "loss": self.run_epoch(epoch)}
            if not isfinite(record["loss"]):
                raise HmilkitError(f"the loss is not finite in epoch {epoch + 1}: try a lower learning rate")
            if len(self.validation) and (epochs - 1 - epoch) % ceil(epochs / _MOST_CHECKS) == 0:
                verdict = self.verdict = self.validation.judge(self.learner)
                record |= {"validation_loss": verdict.loss, "validation_score": verdict.score}
                if epoch + 1 < epochs and (self.best is None or verdict.loss < self.best[0].loss):
                    self.best = (
                        verdict,
                        {name: own.clone() for name, own in self.learner.state_dict().items()},
                    )
            self.history.append(record)
        self.settle()

    def run_epoch(self, epoch: int) -> float:
        """One pass, which depends only on the seed, the epoch and the state before. Returns the mean loss."""
        rng = self.learner.network.rng = np.random.default_rng([self.seed, epoch])
        torch.manual_seed(int(rng.integers(2**62)))
        self.learner.train()
        total, steps, done = torch.zeros((), device=self.stepper.table.device), 0, 0.0
        for window in self.feed.windows(rng):
            trains = ~held_out(window.keys, self.bounds)
            order = rng.permutation(np.flatnonzero(trains.any(1)))
            batches = np.array_split(order, ceil(len(order) / self.settings.batch_size)) if len(order) else []
            for rows in batches:
                share = len(window) / len(batches) / self.feed.documents
                total += self.stepper.backward(window[rows], trains[rows])
                self.stepper.update((epoch + done + share / 2) / self.settings.epochs)
                steps, done = steps + 1, done + share
                self.report((epoch + done) / self.settings.epochs, self._status(epoch))
        return total.item() / max(steps, 1)

    def settle(self) -> None:
        """Choose the weights to keep, and calibrate them."""
        if self.best and self.verdict and self.best[0].clearly_beats(self.verdict):
            self.verdict = self.best[0]
            self.learner.load_state_dict(self.best[1])
        if self.verdict:
            self.learner.calibration.fill_(self.verdict.calibration)
        self.learner.eval().zero_grad()

    def _status(self, epoch: int) -> str:
        validated = f", validation score {self.verdict.score:.3f}" if self.verdict else ""
        return f"epoch {epoch + 1}/{self.settings.epochs}{validated}"
