"""Why a model predicts what it does. This needs only predictions, so it serves a `Predictor` as well."""

from hmilkit.explain.explanation import Explanation, KeptValue, explain, explanations
from hmilkit.explain.shuffling import Importance, PathImportance, importance

__all__ = [
    "Explanation",
    "Importance",
    "KeptValue",
    "PathImportance",
    "explain",
    "explanations",
    "importance",
]
