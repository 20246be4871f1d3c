"""Scores of predictions against labels."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from typing import Any

import numpy as np

from hmilkit.labels.source import Label
from hmilkit.labels.task import CLASSIFICATION, MULTILABEL, REGRESSION, Task

SCORE_OF = {CLASSIFICATION: "accuracy", MULTILABEL: "micro_f1", REGRESSION: "r2"}
_EPSILON = 1e-12


@dataclass
class Outcomes:
    """A model's outputs for labelled documents."""

    task: Task
    labels: Sequence[Label]
    outputs: np.ndarray
    unlabelled: int = 0

    def metrics(self) -> dict[str, Any]:
        """The usual metrics of the task, its main score first. One that is undefined is None."""
        with warnings.catch_warnings(action="ignore"):
            scores = {CLASSIFICATION: self._classes, MULTILABEL: self._tags, REGRESSION: self._values}[
                self.task.kind
            ]()
        finite = {name: float(score) if isfinite(score) else None for name, score in scores.items()}
        return finite | {"documents": len(self.labels), "unlabelled": self.unlabelled}

    def _classes(self) -> dict[str, float]:
        from sklearn import metrics

        truth = self.task.encode(self.labels)
        predicted = self.outputs.argmax(1)
        likelihood = np.where(truth < 0, 0, self.outputs[np.arange(len(truth)), truth].astype(np.float64))
        scores = {
            "accuracy": metrics.accuracy_score(truth, predicted),
            "log_loss": -np.log(likelihood.clip(_EPSILON)).mean(),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
            "macro_f1": metrics.f1_score(truth, predicted, average="macro"),
        }
        if len(self.task.classes) == 2:
            scores["roc_auc"] = metrics.roc_auc_score(truth == 1, self.outputs[:, 1])
        return scores

    def _tags(self) -> dict[str, float]:
        truth = self.task.encode(self.labels)
        predicted = self.outputs >= self.task.threshold
        given = truth.sum(1) + np.array(list(map(self._unknown_tags, self.labels)))
        hits = (truth & predicted).sum(0)
        mentions = truth.sum(0) + predicted.sum(0)
        likelihood = np.where(truth, self.outputs, 1 - self.outputs.astype(np.float64))
        return {
            # A label that the model does not know is a miss.
            "micro_f1": 2 * hits.sum() / (given.sum() + predicted.sum()),
            "log_loss": -np.log(likelihood.clip(_EPSILON)).mean(),
            "macro_f1": np.mean(2 * hits[mentions > 0] / mentions[mentions > 0]),
            "exact_match": np.mean((truth == predicted).all(1) & (given == truth.sum(1))),
        }

    def _unknown_tags(self, label: Label) -> int:
        tags = label if type(label) is tuple else (label,)
        return len({tag for tag in tags if self.task.class_number(tag) < 0})

    def _values(self) -> dict[str, float]:
        from sklearn import metrics

        pair = self.task.encode(self.labels), self.outputs[:, 0]
        return {
            "r2": metrics.r2_score(*pair),
            "rmse": metrics.root_mean_squared_error(*pair),
            "mae": metrics.mean_absolute_error(*pair),
        }
