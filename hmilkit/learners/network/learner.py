"""Builds the networks for a data set, and trains them: here, on Ray, or in a search."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np
import torch

from hmilkit.blending.outputs import Outputs
from hmilkit.dataset.dataset import Dataset
from hmilkit.dataset.folds import Folds
from hmilkit.learners.contract import Learner, Options, Pacer, State
from hmilkit.learners.network.heads import HeadedNetwork
from hmilkit.learners.network.settings import Settings, settings_for
from hmilkit.learners.network.shared_features import shared_features
from hmilkit.learners.network.trainer import Trainer
from hmilkit.nn.encoder import Encoder
from hmilkit.nn.reflect import architecture_of, new_network
from hmilkit.nn.seeding import seeded
from hmilkit.progress import Report


class NetworkLearner(Learner):
    """Half of its members are gentle and half sharp. A sharp one has the same fold as a gentle one."""

    members_class = HeadedNetwork

    def __init__(self, dataset: Dataset, folds: Folds, options: Options) -> None:
        super().__init__(dataset, folds, options)
        self._shared_features: np.ndarray | None = None
        self._workers = (1, False)
        engine = options.storage.engine
        if engine.ray:
            from hmilkit.distributed.ray_train import team_of

            self._workers = team_of(engine.jobs, engine.address, options.allow_gpu)
        self._trainer = self._new_trainer(settings_for(dataset, options.settings))
        self.members = self._trainer.members

    def train(self, report: Report, save: Callable[[], None] | None) -> None:
        options = self.options
        if options.time_budget is not None:
            from hmilkit.learners.network.search import search

            for better in search(self._trainer, self._new_trainer, options, report):
                self._trainer = better
                self.members = better.members
        elif options.storage.engine.ray:
            from hmilkit.learners.network.on_ray import run_on_ray

            run_on_ray(self._trainer, self._workers, options, report, save)
        else:
            self._trainer.run(report, Pacer(save, options.checkpoint_seconds))

    def settle(self) -> Outputs | None:
        return self._trainer.settle() if self._trainer.has_stepped else None

    def record(self) -> dict[str, Any]:
        return {"history": self._trainer.history, "settings": self._trainer.settings.numbers()}

    def identity(self) -> dict[str, Any]:
        return {
            "number of workers": self._workers[0],
            "settings": (self._trainer.settings.numbers(), str(self.members)),
        }

    def state(self) -> State:
        return self._trainer.state()

    def restore(self, state: State) -> None:
        self._trainer.restore(state)

    def _new_trainer(self, settings: Settings) -> Trainer:
        extractor = self.dataset.extractor
        shape = settings.width, settings.members, settings.aggregation, settings.aggregations, settings.layers
        architecture = replace(architecture_of(extractor, *shape), sharp_members=settings.members // 2)
        with seeded(self.options.seed):
            encoder = Encoder(extractor, architecture.layers)
            if self._shared_features is None:
                self._shared_features = shared_features(self.dataset, encoder)
            encoder.keep(self._shared_features)
            members = HeadedNetwork(
                new_network(encoder, architecture), torch.from_numpy(self.dataset.targets.prior)
            )
        device = "cpu" if self.options.storage.engine.ray else self.options.device
        return Trainer(members.to(device), self.dataset, self.folds, settings, self.options.seed)


def fold_count(dataset: Dataset, given: Mapping[str, Any]) -> int:
    """One for each gentle member, or one for all if they share the weights of a leaf that learns."""
    with seeded(0):
        if any(group.learns for group in Encoder(dataset.extractor, ()).leaf_groups):
            return 1
    return ceil(settings_for(dataset, given).members / 2)
