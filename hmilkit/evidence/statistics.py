"""Whether yes-or-no features of documents tell anything about yes-or-no outcomes."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csc_array, csr_array
from scipy.special import xlogy

_SURPRISE = 7.0
"""Beyond what the best of the features would get by chance, as a log of likelihoods: about 1 in 1,000."""
_MOST_TRIED = 10
_MOST_CONTROLS = 24
_NEW_SHARE = 0.5
"""How much of a feature's association must remain beside the features that are there anyway."""
_POOLED_DEVIATIONS = 4.0
_CLEARLY_STRONGER = 1.5
_SMOOTHING = 3
_LEVELS = (0.1, 0.3, 0.5, 0.7, 0.9)


def above_thresholds(numbers: np.ndarray) -> csr_array:
    """Whether each number passes a few quantiles of its column. NaN passes none."""
    known = numbers[~np.isnan(numbers).any(1)]
    if not len(known):
        return csr_array((len(numbers), 0))
    thresholds = np.concatenate([known.min(0)[None], np.quantile(known, _LEVELS, axis=0, method="lower")])
    is_new = np.diff(thresholds, axis=0, prepend=-np.inf) > 0
    return csr_array(numbers[:, is_new.nonzero()[1]] > thresholds[is_new], dtype=np.float32)


def strength(features: csr_array, settled: Callable[[], csr_array], outcomes: np.ndarray) -> float:
    """Above 0 if a feature goes with an outcome beyond chance, in a way that the `settled` ones do not."""
    columns = csc_array(features)
    surprises = _surprises(columns, outcomes)
    bar = np.log(max(np.count_nonzero(columns.sum(0) > 1) * outcomes.shape[1], 1)) + _SURPRISE
    best = surprises.max(1, initial=0)
    if best.max(initial=0) <= bar:
        return 0.0
    controls = csc_array(settled())
    if best.max() > _CLEARLY_STRONGER * _surprises(controls, outcomes).max(initial=0):
        return float(best.max() - bar)
    for at in np.argsort(-best)[:_MOST_TRIED]:
        if best[at] > bar:
            share = _new_share(
                columns[:, [at]].toarray()[:, 0], controls, outcomes[:, surprises[at].argmax()]
            )
            if share >= _NEW_SHARE and share * best[at] > bar:
                return float(min(share, 1) * best[at] - bar)
    return 0.0


def tell_together(features: csr_array, outcomes: np.ndarray) -> bool:
    """Whether many weak features do: the other documents that have them predict a document's outcome."""
    counts = features.sum(0)
    weights = np.where((counts > 1) & (counts < len(outcomes) / 10), 1 / (counts + _SMOOTHING), 0)
    centred = outcomes - outcomes.mean(0)
    scores = features @ (weights[:, None] * (features.T @ centred)) - (features @ weights)[:, None] * centred
    agreement = (scores * centred).sum(1)
    # Each pair of documents counts twice.
    return bool(agreement.sum() > _POOLED_DEVIATIONS * np.sqrt(2 * np.square(agreement).sum()))


def _surprises(features: csc_array, outcomes: np.ndarray) -> np.ndarray:
    """`[features, outcomes]`: each pair's log likelihood ratio, which unlike χ² holds for rare events."""
    total = len(outcomes)

    def entropy(*counts: np.ndarray) -> np.ndarray:
        return xlogy(total, total) - sum(xlogy(own, own, dtype=np.float64) for own in counts)

    surprises = np.zeros((features.shape[1], outcomes.shape[1]))
    shared = np.flatnonzero(features.sum(0) > 1)
    both = features[:, shared].T @ outcomes
    having = features.sum(0)[shared, None]
    positive = outcomes.sum(0)
    joint = entropy(both, having - both, positive - both, total - having - positive + both)
    surprises[shared] = entropy(having, total - having) + entropy(positive, total - positive) - joint
    return surprises


def _new_share(feature: np.ndarray, controls: csc_array, outcome: np.ndarray) -> float:
    """What the feature explains of the outcome beside the controls most like it, over what it does alone."""
    centred = feature - feature.mean()
    counts = controls.sum(0)
    likeness = np.abs(controls.T @ centred) / np.sqrt((counts * (1 - counts / len(feature))).clip(1e-9))
    nearest = controls[:, np.argsort(-likeness)[:_MOST_CONTROLS]].toarray()
    basis = np.column_stack([np.ones(len(feature)), nearest])
    rest = feature - basis @ np.linalg.lstsq(basis, feature)[0]
    if rest @ rest < 1e-6:
        return 0.0
    return float((rest @ outcome) ** 2 / (rest @ rest) / ((centred @ outcome) ** 2 / (centred @ centred)))
