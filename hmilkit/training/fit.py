"""`fit`: from a source and its labels to a trained model."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import torch

from hmilkit.errors import HmilkitError
from hmilkit.formats.reader import read_once
from hmilkit.labels.source import Labelling, LabelSource
from hmilkit.labels.task import REGRESSION
from hmilkit.leaves.choosing import LeafSpec
from hmilkit.leaves.suggest import suggest_extractor
from hmilkit.nn.reflect import AggregationSpec, LayerSpec
from hmilkit.runtime.scorer import Description
from hmilkit.training.corpus import gather
from hmilkit.training.devices import chosen_device
from hmilkit.training.feed import Feed, Window
from hmilkit.training.leakage import giveaways, paths_to_hide
from hmilkit.training.model import Model
from hmilkit.training.problem import Problem
from hmilkit.training.progress import progress_bar
from hmilkit.training.settings import Facts, check_names, settings_for
from hmilkit.training.splitting import Splitter
from hmilkit.training.targets import ClassWeight, Targets
from hmilkit.tree.paths import FILE, resolve

_READING = ("format", "records", "descriptor", "message", "on_error")
log = logging.getLogger("hmilkit")


def fit(
    source: Any,
    target: str | None = None,
    *,
    labels: Any = None,
    on: str | None = None,
    task: str | None = None,
    missing_label: Any = None,
    unlabelled: Any = None,
    class_weight: ClassWeight = None,
    sample_weight: str | Iterable[float] | None = None,
    drop: Iterable[str] = (),
    leaves: Mapping[str, LeafSpec] | None = None,
    ordered: Iterable[str] = (),
    weights: Iterable[str] = (),
    aggregations: Mapping[str, AggregationSpec] | None = None,
    layers: Mapping[str, LayerSpec] | None = None,
    validation: Any = None,
    validation_labels: Any = None,
    group: str | None = None,
    time: str | None = None,
    time_budget: float | None = None,
    seed: int = 0,
    device: str | torch.device | None = None,
    progress: bool = True,
    **options: Any,
) -> Model:
    """Infer a schema, choose leaves, build a network and train it. The same seed gives the same model.

    Args:
        source: Anything that `read` takes.
        target: The path of the labels, or with `on` their column in the table.
        labels: A label for each document, or a CSV file to join.
        on: The path whose value is the key of the CSV file, or `$file`.
        task: "classification", "multilabel" or "regression". By default the labels tell.
        missing_label: The label of documents that have none. By default they are left out.
        unlabelled: A marker, or a list of markers, that means no label.
        class_weight: "balanced", or a weight for each class.
        sample_weight: A weight for each document, or the path of one.
        drop: Paths that are never read. This and the next three are as in `suggest_extractor`.
        leaves: The leaf or leaves for a path.
        ordered: Lists whose order matters.
        weights: Number fields that weigh their item in its bag.
        aggregations: The pooling for the bag at a path, as in `reflect`.
        layers: The layer for a path, as in `reflect`.
        validation: A source to validate on, in place of a share of `source`.
        validation_labels: Its labels, where `labels` is a sequence.
        group: A path, such as a device's id, whose equal values stay on one side of the validation split.
            It is not a feature.
        time: A path by which the latest documents validate.
        time_budget: Seconds to spend on a search over settings. Needs the `tune` extra.
        seed: Decides the split, the first weights and the order of the documents.
        device: A torch device. By default a GPU, if there is one.
        progress: Whether to show progress on standard error.
        **options: Those of `read`, and settings such as `width`, `members`, `aggregation` and `epochs`.
    """
    reading = {name: options.pop(name) for name in _READING if name in options}
    given = {name: value for name, value in options.items() if value is not None}
    check_names(given)
    if seed < 0 or (validation is not None and (group or time)):
        raise HmilkitError(
            "the seed must not be negative" if seed < 0 else "give validation, group or time, not two"
        )
    by_sequence = labels is not None and on is None
    labelling = Labelling(target, on, missing_label, unlabelled)
    documents, splitter = read_once(source, **reading), Splitter(seed, group, time)
    corpus = gather(documents, LabelSource(labelling, labels), splitter, sample_weight, task == REGRESSION)
    if group and group != FILE:
        resolve(group, list(corpus.schema.nodes), "the group")
    found = corpus.tally.task(task, f"the target '{target}'" if target else "the list of labels")
    roles = {
        "the join key" if on else "the target": on or target,
        "the group": group,
        "the weight": sample_weight,
    }
    hidden = [
        paths_to_hide(path, corpus.schema, role) for role, path in roles.items() if isinstance(path, str)
    ]
    extractor = suggest_extractor(
        corpus.schema, drop=drop, leaves=leaves, ordered=ordered, weights=weights, hide=chain(*hidden)
    )
    if len(extractor.layout.levels) == 1 and not extractor.groups:
        raise HmilkitError(
            f"nothing to learn from: every path is dropped, constant, rare or an identifier\n{extractor}"
        )
    targets = Targets(found, list(chain.from_iterable(shard.labels for shard in corpus.shards)), class_weight)
    feed, own_validation = Feed(corpus.shards, extractor, targets), None
    if validation is not None:
        own_labels = LabelSource(labelling, validation_labels if by_sequence else labels)
        shards = gather(
            read_once(validation, **reading), own_labels, Splitter(seed), None, task == REGRESSION
        ).shards
        own_validation = Window.of(shards, extractor, targets)
    for path in giveaways(feed.sample, found):
        log.warning(
            "'%s' alone all but gives away the target; drop it if it is not known at prediction time", path
        )
    description = Description(found, labelling, replace(documents.options, on_error="fail"))
    problem = Problem(
        description,
        extractor,
        targets,
        feed,
        splitter,
        own_validation,
        aggregations,
        layers,
        chosen_device(device),
        seed,
    )
    settings = settings_for(Facts.of(feed, found), ({"members": 1} if layers else {}) | given)
    with progress_bar(progress) as report, torch.random.fork_rng([]), torch.enable_grad():
        if time_budget is not None:
            from hmilkit.training.search import search

            return problem.model_of(search(problem, settings, set(given), time_budget, report))
        run = problem.start(settings, report)
        run.train()
    return problem.model_of(run)
