"""Training settings, and their defaults for the data at hand."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import ceil, inf, log2
from numbers import Integral, Real
from typing import Any

import numpy as np

from hmilkit.batch.batch import Batch
from hmilkit.batch.parts import Text
from hmilkit.dataset.dataset import Dataset
from hmilkit.dataset.examples import Examples
from hmilkit.errors import HmilkitError

_FEW = 1000
_MODERATE = 10_000
_PLENTY = 100_000
_FOR_FEW_DOCUMENTS: dict[str, Any] = {
    "aggregation": ("norm", "mean", "max", "size"),
    "learning_rate": 2e-3,
    "item_dropout": 0.2,
}
_FOR_REPEATED_VALUES: dict[str, Any] = {
    "members": 4,
    "width": 64,
    "epochs": 60,
    "learning_rate": 6e-3,
    "lookup_rate": 0.2,
    "sparsity": 0.3,
}
_FOR_MANY_OUTPUTS: dict[str, Any] = {"members": 4, "width": 64, "lookup_rate": 0.2, "sparsity": 0.3}
_FOR_VARIED_TEXT: dict[str, Any] = {
    "epochs": 8,
    "lookup_rate": 0.05,
    "feature_dropout": 0.7,
    "first_strength": 0.8,
}
_FOR_MORE_DOCUMENTS: dict[str, Any] = {"members": 4, "epochs": 14, "dropout": 0.1}
_FEWEST_STEPS = 200
_MOST_PRESENTED = 1_200_000
"""Large data needs few epochs: about this many documents are shown in all, and each at least twice."""
_WORK_BUDGET = 90.0
"""In estimated seconds of one core. An estimate from the data, not a clock, keeps the model repeatable."""


@dataclass(frozen=True)
class Settings:
    """`fit` takes each of these as an option, and chooses the rest from the data."""

    width: int = 32
    members: int = 8
    aggregation: Any = ("norm", "size")
    aggregations: Any = None
    layers: Any = None
    epochs: int = 24
    batch_size: int = 128
    learning_rate: float = 4e-3
    lookup_rate: float = 0.14
    """The learning rate of the lookup table."""
    weight_decay: float = 0.05
    feature_dropout: float = 0.5
    item_dropout: float = 0.1
    dropout: float = 0.2
    sparsity: float = 1.0
    """This and the dropouts are the most that is applied, when validation shows strong overfitting."""
    first_strength: float = 0.3
    """The share of them that is applied until the first validation."""

    def __post_init__(self) -> None:
        for name, value in self.numbers().items():
            whole = name in ("width", "members", "epochs", "batch_size")
            is_share = name.endswith(("dropout", "strength"))
            is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
            if not is_number or not (1 if whole else 0) <= value < (1 if is_share else inf):
                expected = "a whole number from 1" if whole else "below 1" if is_share else "positive"
                raise HmilkitError(f"{name} must be {expected}, not {value!r}")

    def numbers(self) -> dict[str, Any]:
        """The settings that are not parts of the network."""
        parts = ("aggregation", "aggregations", "layers")
        return {name: value for name, value in vars(self).items() if name not in parts}


def check_names(given: Mapping[str, Any]) -> None:
    """Refuse an option that is no setting, or a value that none can have."""
    if unknown := given.keys() - vars(Settings()).keys():
        raise HmilkitError(f"there is no option {', '.join(map(repr, sorted(unknown)))}")
    Settings(**given)


def settings_for(dataset: Dataset, given: Mapping[str, Any]) -> Settings:
    """The defaults for this data, overridden by `given`."""
    documents = dataset.documents
    batch = dataset.windows.sample.batch
    defaults: dict[str, Any] = {"batch_size": min(256, max(16, 2 ** round(log2(documents / 48))))}
    defaults |= {"first_strength": 0.1} if documents >= _PLENTY else {}
    defaults |= _regime(documents, len(dataset.targets.prior), _variety(dataset.windows.sample))
    defaults |= {"members": 1} if given.get("layers") else {}
    settings = Settings(**defaults | dict(given))
    steps = ceil(documents / settings.batch_size)
    epochs = max(min(settings.epochs, max(2, _MOST_PRESENTED // documents)), ceil(_FEWEST_STEPS / steps))
    work = steps * (1.5e-3 + 8e-4 * len(batch.levels))
    work += documents * _lookups(batch) * settings.width * settings.members * 2e-9
    return replace(settings, epochs=given.get("epochs", min(epochs, max(6, int(_WORK_BUDGET / work)))))


def _lookups(batch: Batch) -> float:
    """For a document: about how many vectors are looked up or pooled."""
    indices = sum(level.cells.size for level in batch.levels) + sum(
        len(level.items) for level in batch.levels[1:]
    )
    inputs = [source for group in batch.groups for source in group.inputs]
    numbers = sum(own.bytes.size + own.offsets.size if isinstance(own, Text) else own.size for own in inputs)
    return (indices + numbers / 4) / len(batch)


def _variety(sample: Examples) -> float:
    """Distinct values that are not numbers, per distinct document. With few, little can be memorised."""
    groups = zip(sample.batch.layout.groups, sample.batch.groups, strict=True)
    values = sum(len(own.members) for leaves, own in groups if leaves[0].inputs[0].tensor != "number")
    return values / len(np.unique(sample.fingerprints))


def _regime(documents: int, outputs: int, variety: float) -> dict[str, Any]:
    if documents < _FEW:
        return _FOR_FEW_DOCUMENTS
    if variety < 0.2:
        return _FOR_REPEATED_VALUES
    if outputs > 10:
        return _FOR_MANY_OUTPUTS
    if documents >= _MODERATE:
        return _FOR_MORE_DOCUMENTS
    return _FOR_VARIED_TEXT if variety > 4 else {}
