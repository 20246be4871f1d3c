"""Everything that training runs have in common, and one run from given settings."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import torch

from hmilkit.leaves.extractor import Extractor
from hmilkit.nn.network import Network
from hmilkit.nn.reflect import AggregationSpec, LayerSpec, architecture_of
from hmilkit.nn.seeding import seeded
from hmilkit.runtime.scorer import Description
from hmilkit.training.feed import Feed
from hmilkit.training.incidence import SharedFeatures
from hmilkit.training.learner import Learner
from hmilkit.training.loop import Report, Run
from hmilkit.training.model import Model
from hmilkit.training.settings import Settings
from hmilkit.training.splitting import Split, held_out
from hmilkit.training.targets import Targets
from hmilkit.training.validation import Validation
from hmilkit.training.window import Window

_CPU = torch.device("cpu")


@dataclass
class Problem:
    """The data, and the parts of the network that the user fixed."""

    description: Description
    extractor: Extractor
    targets: Targets
    feed: Feed
    split: Split
    seed: int
    own_validation: Window | None = None
    aggregations: Mapping[str, AggregationSpec] | None = None
    layers: Mapping[str, LayerSpec] | None = None
    device: torch.device = _CPU
    shared_features: np.ndarray | None = None
    """Which sparse features several documents have. The first run works it out."""

    def start(self, settings: Settings, report: Report) -> Run:
        """A run that has not trained yet."""
        with seeded(self.seed):
            return self._start(settings, report)

    def _start(self, settings: Settings, report: Report) -> Run:
        sample, task, sharp = self.feed.sample, self.targets.task, settings.members // 2
        shape = settings.width, settings.members, settings.aggregation, self.aggregations, self.layers
        network = Network(
            self.extractor, replace(architecture_of(self.extractor, *shape), sharp_members=sharp)
        )
        sample.batch.cache.clear()
        if not network.leaves_learn:
            prepared = [network.prepare(sample.batch)] if self.feed.fits_in_memory else []
            network.keep_features(self._shared_features(network), *prepared)
        network.randomise_table()
        learner = Learner(network, task, self.targets.scaling)
        learner.output_bias.data[:] = torch.from_numpy(np.tile(self.targets.prior, settings.members))
        if (held := self.own_validation) is None:
            # Each sharp member holds out the same documents as a gentle one, so that they can be compared.
            folds = self.split.bounds(
                self.feed.keys, self.feed.documents, self.feed.is_varied, settings.members - sharp
            )
            if network.leaves_learn:  # all members train their weights, so all hold out the same documents
                folds[1:] = folds[0]
            bounds = np.concatenate([folds, folds[:sharp]])
            held = self.feed.with_held_out(bounds)
            judges = held_out(held.keys, bounds)
        else:
            bounds, judges = np.zeros((settings.members, 2)), np.ones((len(held), settings.members), bool)
            held.batch.cache.clear()
        validation = Validation(held, judges, sample, ~held_out(sample.keys, bounds), self.targets)
        return Run(learner.to(self.device), self.feed, settings, bounds, validation, self.seed, report)

    def model_of(self, run: Run) -> Model:
        """The model of a run that has settled."""
        task, record = self.description.task, dict[str, Any](history=run.history)
        record["settings"] = {
            name: value for name, value in asdict(run.settings).items() if name != "aggregation"
        }
        if run.verdict:
            task = replace(task, threshold=run.verdict.threshold)
            record["validation"] = {
                "score": run.verdict.score,
                "loss": run.verdict.loss,
                "documents": len(run.validation),
            }
        if run.interrupted:
            record["interrupted"] = True
        run.learner.network.sparse_gradient = False
        return Model(run.learner, replace(self.description, task=task), record)

    def _shared_features(self, network: Network) -> np.ndarray:
        if self.shared_features is None:
            shared = SharedFeatures(len(network.table), count_copies=self.feed.recurs)
            for window in self.feed:
                shared.add(window.batch, window.fingerprints, network.prepare(window.batch))
            self.shared_features = shared.mask
        return self.shared_features
