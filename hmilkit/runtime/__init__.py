"""Serving an exported model, without torch."""

from hmilkit.runtime.predictor import Predictor

__all__ = ["Predictor"]
