"""From a source to a problem: read it, tell the task, choose leaves and extract."""

import logging
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain
from typing import Any

import numpy as np

from hmilkit.errors import HmilkitError
from hmilkit.extraction.batch import Batch
from hmilkit.labels.task import CLASSIFICATION, Task
from hmilkit.leaves.extractor import Extractor
from hmilkit.leaves.suggest import suggest_extractor
from hmilkit.runtime.scorer import Description
from hmilkit.schema.schema import Schema
from hmilkit.sources.reader import Documents
from hmilkit.training.corpus import Corpus
from hmilkit.training.feed import Feed, WindowMaker
from hmilkit.training.gathering import Recipe
from hmilkit.training.leakage import check_group, giveaways, paths_to_hide
from hmilkit.training.problem import Problem
from hmilkit.training.progress import progress_bar
from hmilkit.training.splitting import Split
from hmilkit.training.targets import ClassWeight, Targets
from hmilkit.training.workspace import Workspace
from hmilkit.tree.paths import FILE

log = logging.getLogger("hmilkit")


@dataclass
class Preparation:
    """The steps of `fit` before there is a network."""

    workspace: Workspace
    recipe: Recipe
    seed: int
    progress: bool

    def problem(
        self, documents: Documents, kind: str | None, class_weight: ClassWeight, choices: dict[str, Any]
    ) -> Problem:
        """The problem of a source. `choices` holds the options of `suggest_extractor`."""
        split = Split(self.seed, self.recipe.group, self.recipe.time)
        target = self.recipe.labelling.target
        corpus = self._read(documents, self.recipe)
        extractor_once = cache(partial(self._extractor, corpus.schema, choices))
        labels, origins = corpus.sample()

        def sample(regression: Task) -> tuple[Batch, np.ndarray]:
            maker = WindowMaker(extractor_once().layout, Targets(regression, labels), split)
            window = maker.sample(corpus, self.workspace.window_bytes)
            return window.batch, np.where(window.weights > 0, window.targets[:, 0], np.nan)

        task = corpus.tally.task(kind, f"the target '{target}'" if target else "the list of labels", sample)
        extractor = extractor_once()
        split_keys = corpus.split_keys(by_time=bool(split.time))
        split_keys.finish(origins, task.encode(labels) if task.kind == CLASSIFICATION else None)
        targets = Targets(task, labels, class_weight)
        with progress_bar(self.progress, "extracting", brief=True) as report:
            maker = WindowMaker(extractor.layout, targets, split, split_keys)
            feed = Feed.of(corpus, origins, maker, self.workspace, lambda done: report(done, ""))
        self.workspace.discard(corpus)
        for path in giveaways(feed.sample, task):
            log.warning(
                "'%s' alone all but gives away the target; drop it if it is not known at prediction time",
                path,
            )
        description = Description(task, self.recipe.labelling, corpus.reading)
        return Problem(description, extractor, targets, feed, split, self.seed)

    def validate_on(self, problem: Problem, documents: Documents, labels: Any) -> None:
        """Give the problem a source to validate on, or a sample of it if it does not fit in memory."""
        if labels is None and not self.recipe.labels_by_position:
            labels = self.recipe.labels
        labelling = self.recipe.labelling.for_labels(labels)
        recipe = replace(self.recipe, labelling=labelling, labels=labels, sample_weight=None)
        corpus = self._read(documents, recipe)
        maker = WindowMaker(problem.extractor.layout, problem.targets, problem.split)
        problem.own_validation = maker.sample(corpus, self.workspace.window_bytes)
        self.workspace.discard(corpus)

    def _read(self, documents: Documents, recipe: Recipe) -> Corpus:
        with progress_bar(self.progress, "reading", brief=True) as report:
            return self.workspace.corpus(documents, recipe, lambda count: report(0, f"{count:,} documents"))

    def _extractor(self, schema: Schema, choices: dict[str, Any]) -> Extractor:
        hidden = [paths_to_hide(path, schema, role) for role, path in self.recipe.hidden.items()]
        if (group := self.recipe.group) and group != FILE:
            check_group(group, schema)
        extractor = suggest_extractor(schema, hide=chain(*hidden), **choices)
        if len(extractor.layout.levels) == 1 and not extractor.groups:
            raise HmilkitError(
                f"nothing to learn from: every path is dropped, constant, rare or an identifier\n{extractor}"
            )
        return extractor
