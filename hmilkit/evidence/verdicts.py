"""Decides which of the readings on trial a model keeps."""

from collections import defaultdict
from functools import cache
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from hmilkit.batch.batch import Batch
from hmilkit.batch.layout import Node, Slot
from hmilkit.batch.parts import Text
from hmilkit.evidence.features import DocumentFeatures
from hmilkit.evidence.statistics import above_thresholds, strength, tell_together
from hmilkit.labels.task import CLASSIFICATION, REGRESSION
from hmilkit.leaves.extractor import Extractor
from hmilkit.leaves.presence import PresenceLeaf
from hmilkit.leaves.relations import ComparedLeaf
from hmilkit.leaves.trials import BAG, NO_EVIDENCE, RARE_PATH, ROW_NUMBER, Reading, Trials
from hmilkit.tree.paths import Path, Wild

_MOST_OUTCOMES = 32
_IN_ORDER = 0.95


def outcomes_of(kind: str, targets: np.ndarray) -> np.ndarray:
    """`[documents, outcomes]` of 0 and 1: the commonest classes or labels, or some ranges of a number."""
    if kind == REGRESSION:
        return above_thresholds(targets).toarray()
    if kind == CLASSIFICATION:
        classes, counts = np.unique(targets, return_counts=True)
        commonest = classes[np.argsort(-counts)[: 1 if len(classes) == 2 else _MOST_OUTCOMES]]
        return (targets[:, None] == commonest).astype(np.float32)
    return targets[:, np.argsort(-targets.sum(0))[:_MOST_OUTCOMES]]


class Jury:
    """Judges on distinct documents in their source's order, filled by the extractor of open `trials`."""

    def __init__(self, extractor: Extractor, trials: Trials, batch: Batch, outcomes: np.ndarray) -> None:
        self.features = DocumentFeatures(extractor, batch)
        self.outcomes = outcomes
        self._trials = trials
        self._batch = batch
        self._settled = cache(self._settled_features)
        self._on_trial = {id(leaf) for leaf in trials.tried.values()}
        self._nodes: defaultdict[Path, list[Node]] = defaultdict(list)
        """By the path whose leaves they have: one, or all depths of a recursive shape."""
        for node in extractor.layout.nodes:
            self._nodes[extractor.choices[node.path].shares or node.path].append(node)

    def pruned(self) -> dict[Reading, str]:
        """The readings that fail, and why."""
        verdicts = {reading: self._fault(reading) for reading in self._trials.tried}
        return {reading: fault for reading, fault in verdicts.items() if fault}

    def strength(self, features: csr_array, *beside: Path) -> float:
        """Above 0 if the features tell more than what these paths have whatever the verdicts."""
        return strength(features, lambda: self.features.joined(map(self._settled, beside)), self.outcomes)

    def _settled_features(self, path: Path) -> csr_array:
        own = [self._of_leaf(path, column) for column in self._settled_columns(path)]
        return self.features.joined([*own, self._presence(path)])

    def _fault(self, reading: Reading) -> str | None:
        path, name = reading
        if path not in self._nodes:
            return NO_EVIDENCE
        if name == RARE_PATH:
            tells = self.strength(self._presence(path))
        elif name == BAG:
            tells = self.strength(self._settled((*path, Wild.ITEMS)), path)
        else:
            node = self._nodes[path][0]
            column = [self.features.leaf_of(slot).name for slot in node.all_slots].index(name)
            if path in self._trials.identifiers and self._numbers_rows(node, node.all_slots[column]):
                return ROW_NUMBER
            features = self._of_leaf(path, column)
            beside = [path, (*path, Wild.ITEMS)] if node.items else [path]
            tells = self.strength(features, *beside)
            if not tells and not any(map(self._settled_columns, beside)):
                tells = tell_together(features, self.outcomes)
        return None if tells else NO_EVIDENCE

    def _settled_columns(self, path: Path) -> list[int]:
        leaves = map(self.features.leaf_of, self._nodes[path][0].all_slots)
        return [
            column
            for column, leaf in enumerate(leaves)
            if id(leaf) not in self._on_trial and not isinstance(leaf, PresenceLeaf | ComparedLeaf)
        ]

    def _of_leaf(self, path: Path, column: int) -> csr_array:
        by_depth = [self.features.of_slot(node.level, node.all_slots[column]) for node in self._nodes[path]]
        alike = [own for own in by_depth if own.shape == by_depth[0].shape]
        return sum(alike[1:], alike[0]).sign()

    def _presence(self, path: Path) -> csr_array:
        by_depth = list(map(self.features.presence, self._nodes[path]))
        return sum(by_depth[1:], by_depth[0]).sign()

    def _numbers_rows(self, node: Node, slot: Slot) -> bool:
        """Whether the values rise, or fall, from each document to the next."""
        if node.level or slot.encoding.inputs[0].tensor not in ("number", "text"):
            return False
        cells = self._batch.levels[0].cells[:, slot.column]
        values = self._batch.groups[slot.encoding.group].take(cells[cells > 0] - 1).inputs[0]
        if isinstance(values, Text):
            values = [values.bytes[start:end].tobytes() for start, end in pairwise(values.offsets)]
        rises = sum(first < second for first, second in pairwise(values))
        falls = sum(first > second for first, second in pairwise(values))
        return max(rises, falls) > _IN_ORDER * len(values)
