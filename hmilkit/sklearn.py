"""Estimators for scikit-learn. `X` is a sequence of documents, or any other source."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.utils import Tags
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, check_random_state

import hmilkit
from hmilkit.labels.task import CLASSIFICATION, MULTILABEL, REGRESSION


@dataclass(kw_only=True, repr=False, eq=False)
class _Estimator(BaseEstimator):
    """The parameters are those of `hmilkit.fit`, where None means its default. `options` holds any others.

    Attributes:
        model_: The fitted `hmilkit.Model`, which can be saved and exported.
    """

    width: int | None = None
    members: int | None = None
    aggregation: Any = None
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    feature_dropout: float | None = None
    dropout: float | None = None
    drop: Any = None
    leaves: Any = None
    class_weight: Any = None
    device: str | None = None
    random_state: Any = 0
    options: dict[str, Any] | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.dict = True
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags

    def _fit(self, X: Any, labels: Any, task: str | None, sample_weight: Any) -> Self:
        given = {name: value for name, value in self.get_params(deep=False).items() if value is not None}
        seed = given.pop("random_state", None)
        seed = seed if isinstance(seed, int) else int(check_random_state(seed).randint(2**31))
        given = {"progress": False, "seed": seed, "task": task} | given.pop("options", {}) | given
        self.model_ = hmilkit.fit(X, labels=labels, sample_weight=sample_weight, **given)
        return self

    @property
    def _model(self) -> Any:
        check_is_fitted(self, "model_")
        return self.model_


def _tag_lists(y: Any) -> list[list[int]] | None:
    """The columns that are set in each row, if `y` is an indicator matrix."""
    if getattr(y, "ndim", 1) != 2 or type_of_target(y) != "multilabel-indicator":
        return None
    return [np.flatnonzero(row).tolist() for row in (y.toarray() if hasattr(y, "toarray") else np.asarray(y))]


class HMILClassifier(ClassifierMixin, _Estimator):
    """Classifies documents. `y` has a label for each, or is an indicator matrix for several labels."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on documents and their labels."""
        tags = _tag_lists(y)
        self._fit(
            X, y if tags is None else tags, CLASSIFICATION if tags is None else MULTILABEL, sample_weight
        )
        self.classes_ = np.array(self.model_.classes) if tags is None else np.arange(y.shape[1])
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """`[documents, classes]`, in the order of `classes_`."""
        probabilities = self._model.predict_proba(X).astype(np.float64)
        if self.model_.task == CLASSIFICATION:
            return probabilities / probabilities.sum(1, keepdims=True)
        every_column = np.zeros((len(probabilities), len(self.classes_)))
        every_column[:, self.model_.classes] = probabilities
        return every_column

    def predict(self, X: Any) -> np.ndarray:
        """A label, or a row of indicators, for each document."""
        probabilities = self.predict_proba(X)
        if self.model_.task == CLASSIFICATION:
            return self.classes_[probabilities.argmax(1)]
        return (probabilities >= self.model_.description.task.threshold).astype(int)


class HMILRegressor(RegressorMixin, _Estimator):
    """Predicts a number for each document."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on documents and their numbers."""
        return self._fit(X, y, REGRESSION, sample_weight)

    def predict(self, X: Any) -> np.ndarray:
        """A number for each document."""
        return np.array(self._model.predict(X), np.float64)


class HMILEmbedder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Estimator):
    """Turns documents into the vectors of a network trained on `y`, for another estimator to use."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on documents and their labels, which tell the task."""
        self._fit(X, _tag_lists(y) or y, None, sample_weight)
        self._n_features_out = self.model_.network.out_features
        return self

    def transform(self, X: Any) -> np.ndarray:
        """`[documents, width]`."""
        return self._model.embed(X)
