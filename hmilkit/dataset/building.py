"""From a source to a data set: read it, choose leaves, tell the task, fill batches and store them."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from math import inf
from typing import Any

import numpy as np

from hmilkit.batch.batch import Batch
from hmilkit.chunks.chunk import Chunk
from hmilkit.dataset.cache import entry_for
from hmilkit.dataset.choosing import ExtractorChooser
from hmilkit.dataset.dataset import Dataset
from hmilkit.dataset.examples import Examples, fair_sample
from hmilkit.dataset.first_pass import FirstPass, LabelledChunk
from hmilkit.dataset.leakage import giveaways
from hmilkit.dataset.split_keys import FINGERPRINT, SplitKeys
from hmilkit.dataset.storage import Storage
from hmilkit.dataset.supervision import Supervision
from hmilkit.dataset.targets import Targets
from hmilkit.dataset.windows import stored
from hmilkit.extraction.batcher import Batcher
from hmilkit.labels.task import CLASSIFICATION, Task
from hmilkit.leaves.extractor import Extractor
from hmilkit.leaves.unread import unread_note
from hmilkit.progress import progress_bar
from hmilkit.schema.wishes import Wishes
from hmilkit.sources.reader import Documents
from hmilkit.sources.unwrapping import Unwrapping

_CHUNKS_JUDGED = 16
log = logging.getLogger("hmilkit")


def dataset_of(
    documents: Documents, supervision: Supervision, choices: dict[str, Any], storage: Storage, progress: bool
) -> Dataset:
    """The data set of a source, from the cache if it is there. `choices` are for `suggest_extractor`."""
    entry = entry_for(documents, supervision, choices, storage)
    if dataset := entry and entry.load():
        for note in dataset.notes:
            log.warning("%s", note)
    else:
        dataset = _built(_unwrapped(documents, supervision), supervision, choices, storage, progress)
        if entry and not documents.skipped.unread:  # a later run must meet the damage too
            dataset = entry.keep(dataset)
    for path in giveaways(dataset.windows.sample, dataset.targets.task):
        log.warning(
            "'%s' alone all but gives away the target; drop it if it is not known at prediction time", path
        )
    return dataset


def validation_examples(
    documents: Documents, supervision: Supervision, dataset: Dataset, storage: Storage, progress: bool
) -> Examples:
    """The examples of another source, or a sample of them if they are more than a window."""
    first = _read(_unwrapped(documents, supervision, one_will_do=True), supervision, {}, storage, progress)
    return fair_sample(
        _examples(first, dataset.extractor, dataset.targets, storage, is_new=True), storage.window_bytes, inf
    )


def _unwrapped(documents: Documents, supervision: Supervision, one_will_do: bool = False) -> Unwrapping:
    return Unwrapping(documents, supervision.labelling.on or supervision.labelling.target, one_will_do)


def _built(
    documents: Unwrapping, supervision: Supervision, choices: dict[str, Any], storage: Storage, progress: bool
) -> Dataset:
    first = _read(documents, supervision, choices, storage, progress)
    chooser = cache(
        partial(ExtractorChooser, first.schema, supervision, choices)
    )  # the labels' faults come first

    def sample(regression: Task) -> tuple[Batch, np.ndarray]:
        chunks = _examples(first, chooser().widest, Targets.of(regression, first.labels), storage)
        examples = fair_sample(chunks, storage.window_bytes, inf)
        return examples.batch, np.where(examples.weights > 0, examples.targets[:, 0], np.nan)

    target = supervision.labelling.target
    task = first.tally.task(
        supervision.task, f"the target '{target}'" if target else "the list of labels", sample
    )
    targets = Targets.of(task, first.labels, supervision.class_weight)
    extractor = chooser().pruned(
        lambda own: _examples(first, own, targets, storage, most=_CHUNKS_JUDGED), task.kind
    )
    if unread := unread_note(first.schema, extractor):
        log.warning("%s", unread)
    first.split_keys.finish(first.origins, task.encode(first.labels) if task.kind == CLASSIFICATION else None)
    with progress_bar(progress, "extracting", brief=True) as report:

        def chunks() -> Iterator[Examples]:
            done = 0
            for own in _examples(first, extractor, targets, storage, first.split_keys):
                done += len(own)
                report(done / first.tally.documents, "")
                yield own
            first.close()

        windows = stored(chunks(), extractor.layout, len(task.classes), storage)
    return Dataset(
        extractor,
        targets,
        windows,
        first.tally.documents,
        keys=first.split_keys.keys(first.origins),
        distinct=len(np.unique(first.origins[:, FINGERPRINT])),
        group=supervision.group,
        time=supervision.time,
        reading=replace(documents.options, on_error="fail"),
        notes=[str(note) for note in (documents.note, documents.skipped, first.note, unread) if note],
    )


def _read(
    documents: Unwrapping, supervision: Supervision, choices: dict[str, Any], storage: Storage, progress: bool
) -> FirstPass:
    wishes = Wishes.of(choices.get("leaves"), [*choices.get("ordered", ()), *choices.get("weights", ())])
    with progress_bar(progress, "reading", brief=True) as report:
        drop = choices.get("drop", ())
        first = FirstPass(documents, supervision, drop, wishes, storage, report, documents.one_will_do)
    if first.note:
        log.warning("%s", first.note)
    return first


def _examples(
    first: FirstPass,
    extractor: Extractor,
    targets: Targets,
    storage: Storage,
    split_keys: SplitKeys | None = None,
    most: int | None = None,
    is_new: bool = False,
) -> Iterator[Examples]:
    batcher = Batcher(extractor.layout, counts_new_keys=is_new)
    return storage.engine.map(partial(_filled, batcher, targets, split_keys), first.chunks(most))


def _filled(
    batcher: Batcher, targets: Targets, split_keys: SplitKeys | None, chunk: LabelledChunk
) -> Examples:
    if isinstance(chunk.records, bytes):
        batch = batcher([Chunk.of_lines(chunk.records, 1, "", None)])
    else:
        batch = batcher.of_column(chunk.records[-1])
    batch.findings.clear()
    keys = split_keys.keys(chunk.origins) if split_keys else np.zeros(len(batch))
    return Examples(batch, *targets.encode(chunk.labels, chunk.weights), keys, chunk.origins[:, FINGERPRINT])
