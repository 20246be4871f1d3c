"""`fit`: from a source and its labels to a trained model."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import torch

from hmilkit.distributed.datasets import open_source
from hmilkit.distributed.engine import Engine
from hmilkit.errors import HmilkitError
from hmilkit.files import MODEL, FilePath, writing
from hmilkit.labels.source import Labelling
from hmilkit.labels.task import REGRESSION
from hmilkit.leaves.choosing import LeafSpec
from hmilkit.nn.reflect import AggregationSpec, LayerSpec
from hmilkit.schema.omissions import as_list
from hmilkit.training.checkpoint import DEFAULT_SECONDS
from hmilkit.training.devices import chosen_device
from hmilkit.training.gathering import Recipe
from hmilkit.training.model import Model
from hmilkit.training.preparation import Preparation
from hmilkit.training.progress import progress_bar
from hmilkit.training.session import Session
from hmilkit.training.settings import Facts, check_names, settings_for
from hmilkit.training.targets import ClassWeight
from hmilkit.training.workspace import Workspace

_READING = ("format", "records", "descriptor", "message", "on_error")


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
    output: FilePath | None = None,
    resume: bool = False,
    checkpoint_seconds: float = DEFAULT_SECONDS,
    cache: FilePath | None = None,
    memory_mb: float | None = None,
    **options: Any,
) -> Model:
    """Infer a schema, choose leaves, build a network and train it. The same seed gives the same model.

    Ctrl-C ends the training early, and returns the best model so far with `record["interrupted"]` set.

    Args:
        source: Anything that `read` takes, or a Ray dataset.
        target: The path of the labels, or with `on` their column in the table.
        labels: A label for each document, or a table to join: a CSV file or a data frame.
        on: The path whose value is the key of the table, or `$file`.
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
        validation_labels: Its labels, as a sequence or a table. By default they are found as in `source`.
        group: A path, such as a device's id, whose equal values stay on one side of the validation split.
            It is not a feature.
        time: A path by which the latest documents validate.
        time_budget: Seconds to spend on a search over settings. Needs the `tune` extra.
        seed: Decides the split, the first weights and the order of the documents.
        device: A torch device. By default a GPU, if there is one.
        progress: Whether to show progress on standard error.
        output: Where to save the model. Until then, a checkpoint lies beside it.
        resume: Continue from that checkpoint, to the same model as an unbroken run.
        checkpoint_seconds: The least time between checkpoints.
        cache: A folder that keeps the parsed documents for later runs, and holds the temporary files.
        memory_mb: Documents that take more than this once parsed are kept on disk. By default 64.
        **options: Those of `read`; `jobs`, `engine` and `address`, which spread the work over cores or a
            Ray cluster; and settings such as `width`, `members`, `aggregation` and `epochs`.
    """
    reading = {name: options.pop(name) for name in _READING if name in options}
    engine = Engine.take(options)
    given = {name: value for name, value in options.items() if value is not None}
    check_names(given)
    if seed < 0 or (validation is not None and (group or time)):
        raise HmilkitError(
            "the seed must not be negative" if seed < 0 else "give validation, group or time, not two"
        )
    if time_budget is not None and (resume or engine.ray):
        raise HmilkitError("a search with a time budget can neither be resumed nor run on Ray")
    session, chosen = (
        Session(None if output is None else Path(output), resume, checkpoint_seconds),
        chosen_device(device),
    )
    labelling = Labelling(target, on, missing_label, unlabelled)
    drop = tuple(as_list(drop))
    recipe = Recipe(labelling, labels, sample_weight, group, time, task == REGRESSION, drop)
    with writing(output, MODEL), Workspace(engine, cache, memory_mb) as workspace, torch.enable_grad():
        held_out = None if validation is None else open_source(validation, **reading)
        preparation = Preparation(workspace, recipe, seed, progress)
        choices = {"drop": drop, "leaves": leaves, "ordered": ordered, "weights": weights}
        problem = preparation.problem(open_source(source, **reading), task, class_weight, choices)
        problem.aggregations, problem.layers, problem.device = aggregations, layers, chosen
        if held_out is not None:
            preparation.validate_on(problem, held_out, validation_labels)
        facts = Facts.of(problem.feed, problem.targets.task)
        settings = settings_for(facts, ({"members": 1} if layers else {}) | given)
        with progress_bar(progress) as report:
            if time_budget is None:
                run = problem.start(settings, report)
                session.train(problem, run, workspace, allow_gpu=str(device) != "cpu")
            else:
                from hmilkit.training.search import search

                if output is not None:
                    session.check_savable(problem, problem.start(settings, report))
                run = search(problem, settings, set(given), time_budget, report)
    return session.finish(problem.model_of(run))
