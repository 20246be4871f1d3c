"""Keeps the target out of the features, and notices a field that gives it away."""

import logging
from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from hmilkit.batch.batch import Batch
from hmilkit.batch.incidence import documents_by_rows, one_hot
from hmilkit.batch.layout import Slot
from hmilkit.dataset.examples import Examples
from hmilkit.errors import LabelError
from hmilkit.labels.task import CLASSIFICATION, Task
from hmilkit.schema.infer import has_keys
from hmilkit.schema.omissions import find_keys
from hmilkit.schema.schema import Schema
from hmilkit.tree.paths import (
    FILE,
    FOLDER,
    Path,
    before_first_bag,
    format_path,
    no_match,
    parse_path,
    without_list_steps,
)

_SAMPLE = 2000
_FEWEST_DOCUMENTS = 30
_EXPLAINED = 0.9
_MOST_CLASSES = 100
log = logging.getLogger("hmilkit")


def paths_to_hide(text: str, schema: Schema, role: str) -> list[Path]:
    """Key patterns that keep the path `text` from the features: the whole list, if it lies inside one."""
    path = parse_path(text)
    if text in (FILE, FOLDER):
        return []
    places = [path, *find_keys(without_list_steps(path), schema.root)]
    hidden = {without_list_steps(before_first_bag(place)) for place in places}
    if () in hidden:
        raise LabelError(
            f"{role} '{text}' lies in the root list, so removing it would leave nothing to learn from"
        )
    lists = sorted(hidden - {without_list_steps(place) for place in places}, key=format_path)
    for pattern in lists:
        log.warning("%s '%s' lies inside '%s', so all of that is left out", role, text, format_path(pattern))
    return [without_list_steps(path), *lists]


def check_group(text: str, schema: Schema) -> None:
    """Raise `PathError` if no document has the path."""
    if not has_keys(without_list_steps(parse_path(text)), schema):
        raise no_match(text, list(schema.nodes), "the group")


def giveaways(examples: Examples, task: Task) -> list[str]:
    """The paths whose value alone explains nearly all of the target's variance in unseen documents."""
    distinct = np.unique(examples.fingerprints, return_index=True)[1]
    if len(distinct) < _FEWEST_DOCUMENTS or len(task.classes) > _MOST_CLASSES:
        return []
    examples = examples.take(np.random.default_rng(0).permutation(distinct)[:_SAMPLE])
    targets = np.eye(len(task.classes))[examples.targets] if task.kind == CLASSIFICATION else examples.targets
    targets = targets - targets.mean(0)
    half = len(examples) // 2
    batch = examples.batch
    by_level = documents_by_rows(batch)
    found = []
    for node in batch.layout.nodes:
        for slot in node.slots:
            for codes in _codes(batch, node.level, slot):
                has = (by_level[node.level] @ one_hot(codes)).sign().astype(np.float32)
                if _explained(has[:half], targets[:half], has[half:], targets[half:]) >= _EXPLAINED:
                    found.append(node.name)
    return list(dict.fromkeys(found))


def _codes(batch: Batch, level: int, slot: Slot) -> Iterator[np.ndarray]:
    """Each row's value as a small integer: for numbers, its quantile bin at two sizes."""
    cells = batch.levels[level].cells[:, slot.column]
    if not cells.any():
        return
    if slot.encoding.inputs[0].tensor != "number":
        yield np.unique(cells, return_inverse=True)[1]
        return
    numbers = batch.groups[slot.encoding.group].inputs[0][cells - 1]
    for bins in (8, 64):
        edges = np.nanquantile(numbers[cells > 0], np.arange(1, bins) / bins, method="lower")
        yield np.where(cells > 0, 1 + edges.searchsorted(numbers), 0)


def _explained(known: csr_array, known_targets: np.ndarray, new: csr_array, new_targets: np.ndarray) -> float:
    """R² of predicting each new document from the value of its that says most about the target."""
    counts = known.sum(0)
    means = (known.T @ known_targets) / counts.clip(1)[:, None]
    telling = np.square(means).sum(1) * counts / (counts + 1) + 1e-9
    best = np.asarray((new * telling.astype(np.float32)).argmax(axis=1)).ravel()
    errors = new_targets - means[best] * (new.sum(1) > 0)[:, None]
    return float(1 - np.square(errors).sum() / max(np.square(new_targets).sum(), 1e-12))
