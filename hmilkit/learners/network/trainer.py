"""The epochs of one training run."""

from collections.abc import Callable
from math import ceil, isfinite

import numpy as np
import torch
from torch import Tensor

from hmilkit.blending.blend import Blend, best_blend, clearly_lower
from hmilkit.blending.outputs import Outputs, weighted_losses
from hmilkit.dataset.dataset import Dataset
from hmilkit.dataset.examples import Examples
from hmilkit.dataset.folds import Folds
from hmilkit.errors import HmilkitError
from hmilkit.learners.contract import State, part_of, under
from hmilkit.learners.network.heads import HeadedNetwork
from hmilkit.learners.network.optimiser import Optimiser
from hmilkit.learners.network.settings import Settings
from hmilkit.learners.network.team import STEPS_APART, Alone
from hmilkit.nn.seeding import seeded
from hmilkit.progress import Report

_MOST_CHECKS = 16
"""How many epochs are validated, at most."""
_DOCUMENTS_AT_ONCE = 1024
_ALONE = Alone()


class Trainer:
    """It ends with the last weights, unless an earlier epoch's were clearly better."""

    def __init__(
        self,
        members: HeadedNetwork,
        dataset: Dataset,
        folds: Folds,
        settings: Settings,
        seed: int,
        team: Alone = _ALONE,
    ) -> None:
        self.members = members
        self.dataset = dataset
        self.folds = folds
        self.settings = settings
        self.seed = seed
        self.history: list[dict[str, float]] = []
        """For each epoch, `loss` and where validated `validation_loss` and `validation_score`."""
        self.has_stepped = False
        self._team = team
        self._optimiser = Optimiser(members, settings, dataset.targets.task.kind)
        self._fold_of = [at % folds.count for size in members.teams for at in range(size)]
        self._round_losses: list[float] = []
        """The mean loss of each finished round of this epoch. A round is a window for each worker."""
        self._best: dict[str, Tensor] = {}
        """The `losses` of the best earlier epoch, and its weights under `members`."""
        self._held_out: Outputs | None = None

    def run(self, report: Report, at_rest: Callable[[], None] = lambda: None) -> None:
        """Run the epochs that are left. `at_rest` is called where `state` can be taken."""
        epochs = self.settings.epochs
        for epoch in range(len(self.history), epochs):
            record = {"epoch": epoch + 1, "loss": self.run_epoch(epoch, report, at_rest)}
            if len(self.folds.held) and (epochs - 1 - epoch) % ceil(epochs / _MOST_CHECKS) == 0:
                blend = self.blend()
                self._optimiser.regularise(self._overfit())
                record |= {"validation_loss": blend.loss, "validation_score": blend.score}
                if epoch + 1 < epochs and (not self._best or blend.loss < self._best["losses"].mean()):
                    weights = {name: own.clone() for name, own in self.members.state_dict().items()}
                    self._best = under("members", weights) | {"losses": torch.from_numpy(blend.losses)}
            self.history.append(record)
            at_rest()

    def run_epoch(self, epoch: int, report: Report, at_rest: Callable[[], None]) -> float:
        """The mean loss of one pass, or of its rest. It depends only on seed, epoch and state."""
        order = np.random.default_rng([self.seed, epoch]).permutation(len(self.dataset.windows))
        size = self._team.size
        for start in range(len(self._round_losses) * size, len(order), size):
            if self._round_losses:
                at_rest()
            self._round_losses.append(self._run_round(epoch, start, order[start : start + size], report))
            if not isfinite(self._round_losses[-1]):
                raise HmilkitError(f"the loss is not finite in epoch {epoch + 1}: try a lower learning rate")
        mean = sum(self._round_losses) / len(self._round_losses)
        self._round_losses = []
        return mean

    def settle(self) -> Outputs:
        """Choose the weights to keep, and give their outputs on the held-out documents."""
        if self._best and clearly_lower(self._best["losses"].numpy(), self.blend().losses):
            self.members.load_state_dict(part_of("members", self._best))
            self._held_out = None
        self._best = {}
        self.members.eval().zero_grad()
        return self._held_out_outputs()

    def blend(self) -> Blend:
        """How the present weights do on the held-out documents."""
        return best_blend(self._held_out_outputs(), self.folds, self.dataset.targets)

    def state(self) -> State:
        """Copies, on the CPU."""
        tensors = under("members", self.members.state_dict()) | under("best", self._best)
        tensors |= under("optimiser", self._optimiser.tensors())
        facts = {"history": self.history, "losses": self._round_losses, "has_stepped": self.has_stepped}
        return State(facts, {name: own.detach().to("cpu", copy=True) for name, own in tensors.items()})

    def restore(self, state: State) -> None:
        """Go on from where `state` was taken."""
        self.members.load_state_dict(part_of("members", state.tensors))
        for name, own in self._optimiser.tensors().items():
            own.copy_(state.tensors[f"optimiser.{name}"])
        self._best = part_of("best", state.tensors)
        self.history = state.facts["history"]
        self._round_losses = state.facts["losses"]
        self.has_stepped = state.facts["has_stepped"]

    def _run_round(self, epoch: int, start: int, windows: np.ndarray, report: Report) -> float:
        """Train on one of `windows`. Workers that have the same window share each of its batches."""
        team = self._team
        window_count = len(self.dataset.windows)
        place, own = divmod(team.rank, len(windows))
        sharers = len(range(own, team.size, len(windows)))
        window = self.dataset.windows[windows[own]]
        trains = ~self.folds.holds_out(window.keys)[:, self._fold_of]
        rng = np.random.default_rng([self.seed, epoch, start + own])
        torch_seed = int(rng.integers(2**62)) + place
        order = rng.permutation(np.flatnonzero(trains.any(1)))[place::sharers]
        batches = window.batches(order, ceil(len(order) * sharers / self.settings.batch_size))
        rng = rng.spawn(place)[-1] if place else rng
        self._held_out = None
        self._optimiser.begin()
        total = torch.zeros((), device=self.members.hidden_bias.device)
        meetings = ceil(self.dataset.documents / window_count / self.settings.batch_size / STEPS_APART)
        with seeded(torch_seed):
            for steps in np.array_split(np.arange(len(batches)), meetings):
                for step in steps.tolist():
                    rows = batches[step]
                    epochs_done = epoch + (start + len(windows) * (step + 0.5) / len(batches)) / window_count
                    done = epochs_done / self.settings.epochs
                    total += self._optimiser.step(window[rows], trains[rows], done, rng)
                    self.has_stepped = True
                    report(done, self._status(epoch))
                team.agree(self.members)
        total /= max(len(batches), 1)
        team.average([total, *self._optimiser.tensors().values()])
        return total.item()

    def _status(self, epoch: int) -> str:
        scores = (
            record["validation_score"] for record in reversed(self.history) if "validation_score" in record
        )
        validated = "" if (score := next(scores, None)) is None else f", validation score {score:.3f}"
        return f"epoch {epoch + 1}/{self.settings.epochs}{validated}"

    def _held_out_outputs(self) -> Outputs:
        if self._held_out is None:
            self._held_out = self._outputs(self.folds.held, self.folds.judges)
        return self._held_out

    @torch.no_grad()
    def _outputs(self, examples: Examples, by_fold: np.ndarray) -> Outputs:
        self.members.eval()
        everything = np.arange(len(examples))
        batches = examples.batches(everything, 1 + len(examples) // _DOCUMENTS_AT_ONCE) or [everything]
        values = torch.cat([self.members(examples.batch[rows])[0] for rows in batches]).cpu()
        return Outputs(values, torch.from_numpy(by_fold[:, self._fold_of]), self.members.teams)

    def _overfit(self) -> float:
        """How much higher the loss is on held-out documents, as a share of a constant prediction's."""
        targets = self.dataset.targets
        seen = self.folds.seen
        mixed = self._outputs(seen, ~self.folds.holds_out(seen.keys)).mixed()
        constant = torch.from_numpy(targets.prior).float().expand_as(mixed)
        held_loss = weighted_losses(
            targets.task.kind, self._held_out_outputs().mixed(), self.folds.held
        ).mean()
        seen_loss = weighted_losses(targets.task.kind, mixed, seen).mean()
        constant_loss = weighted_losses(targets.task.kind, constant, seen).mean()
        return ((held_loss - seen_loss) / constant_loss.clamp(min=1e-9)).item()
