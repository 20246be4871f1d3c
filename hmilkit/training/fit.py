"""`fit`: from a source and its labels to a trained model."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from hmilkit.blending.blend import Blend, best_blend
from hmilkit.blending.outputs import Outputs
from hmilkit.dataset.building import dataset_of, validation_examples
from hmilkit.dataset.dataset import Dataset
from hmilkit.dataset.folds import Folds
from hmilkit.dataset.storage import Storage
from hmilkit.dataset.supervision import Supervision
from hmilkit.dataset.targets import ClassWeight
from hmilkit.devices import chosen_device
from hmilkit.distributed.engine import Engine
from hmilkit.errors import HmilkitError, require_extra
from hmilkit.files import MODEL, FilePath, writing
from hmilkit.labels.source import Labelling
from hmilkit.labels.table import check_apart
from hmilkit.learners.builtin import LEARNERS
from hmilkit.learners.contract import Learner, Options
from hmilkit.learners.network.learner import fold_count
from hmilkit.learners.network.settings import check_names
from hmilkit.leaves.choosing import LeafSpec
from hmilkit.model.ensemble import Ensemble
from hmilkit.model.model import Model
from hmilkit.nn.reflect import AggregationSpec, LayerSpec
from hmilkit.progress import progress_bar
from hmilkit.runtime.scorer import Description
from hmilkit.schema.omissions import as_list
from hmilkit.sources.reader import read_once
from hmilkit.training.checkpoint import Checkpoint
from hmilkit.training.output import Output

log = logging.getLogger("hmilkit")
_READING = ("format", "records", "descriptor", "message", "on_error", "bag_by")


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
    checkpoint_seconds: float = 10.0,
    cache: FilePath | None = None,
    memory_mb: float | None = None,
    **options: Any,
) -> Model:
    """Infer a schema, choose leaves, build a network and train it. The same seed gives the same model.

    Ctrl-C ends the training early, and returns the best model so far with `record["interrupted"]` set.

    Args:
        source: Anything that `read` takes, or a Ray dataset.
        target: The path of the labels or `$folder`, or with `on` their column in the table.
        labels: A label for each document, or a table to join: a CSV file or a data frame.
        on: The path whose value is the key of the table, or `$file` or `$folder`.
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
        cache: A folder that keeps the extracted documents for later runs, and holds the temporary files.
        memory_mb: The most memory that the documents and their features take. The rest is on disk. By default
            1024.
        **options: Those of `read`; `jobs`, `engine` and `address`, which spread the work over cores or a
            Ray cluster; and settings such as `width`, `members`, `aggregation` and `epochs`.
    """
    reading = {name: options.pop(name) for name in _READING if name in options}
    engine = Engine.take(options)
    options |= {"aggregations": aggregations, "layers": layers}
    settings = {name: value for name, value in options.items() if value is not None}
    check_names(settings)
    if validation is not None and (group or time):
        raise HmilkitError("give validation, group or time, not two")
    if resume and output is None:
        raise HmilkitError("resume needs the output of the run to continue")
    if time_budget is not None:
        require_extra("tune", "optuna")
        if resume or engine.ray:
            raise HmilkitError("a search with a time budget can neither be resumed nor run on Ray")
    storage = Storage(engine, cache, memory_mb)
    chosen = Options(
        settings, seed, chosen_device(device), str(device) != "cpu", time_budget, checkpoint_seconds, storage
    )
    labelling = Labelling(target, on, missing_label, unlabelled)
    supervision = Supervision(labelling, labels, task, class_weight, sample_weight, group, time)
    choices = {
        "drop": as_list(drop),
        "leaves": leaves,
        "ordered": as_list(ordered),
        "weights": as_list(weights),
        "bags": list(aggregations or ()),
    }
    file = None if output is None else Output(Path(output), resume)
    with writing(output, MODEL), storage, torch.enable_grad():
        per_bag = (on or target, group, sample_weight)
        own_source = None if validation is None else read_once(validation, **reading).with_fields(*per_bag)
        documents = read_once(source, **reading).with_fields(*per_bag)
        check_apart(labels, documents)
        dataset = dataset_of(documents, supervision, choices, storage, progress)
        own = None
        if own_source is not None:
            own = validation_examples(
                own_source, supervision.for_validation(validation_labels), dataset, storage, progress
            )
        folds = Folds(dataset, fold_count(dataset, settings), seed, own)
        learners = {name: learner(dataset, folds, chosen) for name, learner in LEARNERS.items()}
        if file:
            _model(learners, dataset, labelling).to_bytes()  # fails now if it could not be saved later
        checkpoint = Checkpoint(file.checkpoint, learners) if file and file.checkpoint else None
        if checkpoint and resume:
            checkpoint.resume()
        model = _trained(learners, dataset, folds, labelling, checkpoint, progress).to(chosen.device)
    if file:
        file.save(model)
    return model


def _trained(
    learners: dict[str, Learner],
    dataset: Dataset,
    folds: Folds,
    labelling: Labelling,
    checkpoint: Checkpoint | None,
    progress: bool,
) -> Model:
    """Train each learner, until Ctrl-C, and blend those that have learned something."""
    record: dict[str, Any] = {}
    try:
        with progress_bar(progress) as report:
            for learner in learners.values():
                learner.train(report, checkpoint.write if checkpoint else None)
    except KeyboardInterrupt:
        record["interrupted"] = True
    outputs = {name: own for name, learner in learners.items() if (own := learner.settle()) is not None}
    if not outputs:
        raise KeyboardInterrupt
    if record:
        log.warning("training was interrupted; this is the best model so far")
    blend = None
    if len(folds.held):
        blend = best_blend(Outputs.side_by_side(list(outputs.values())), folds, dataset.targets)
        record["validation"] = {"score": blend.score, "loss": blend.loss, "documents": len(folds.held)}
    for name in outputs:
        record |= learners[name].record()
    return _model({name: learners[name] for name in outputs}, dataset, labelling, blend, record)


def _model(
    learners: dict[str, Learner],
    dataset: Dataset,
    labelling: Labelling,
    blend: Blend | None = None,
    record: dict[str, Any] | None = None,
) -> Model:
    task = replace(dataset.targets.task, threshold=blend.threshold) if blend else dataset.targets.task
    members = {name: learner.members for name, learner in learners.items()}
    ensemble = Ensemble(members, task.kind, dataset.targets.scaling, blend)
    return Model(ensemble, Description(task, labelling, dataset.reading), record or {})
