"""Training settings, and their defaults for the data at hand."""

from dataclasses import asdict, dataclass, replace
from math import ceil, log2
from numbers import Integral, Real
from typing import Any

from hmilkit.errors import HmilkitError
from hmilkit.labels.task import Task
from hmilkit.training.feed import Feed

_FEW, _MODERATE, _PLENTY = 1000, 10_000, 100_000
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
        for name, value in vars(self).items():
            if name == "aggregation":
                continue
            whole = name in ("width", "members", "epochs", "batch_size")
            is_share = name.endswith(("dropout", "strength"))
            is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
            if not is_number or not whole <= value < (1 if is_share else float("inf")):
                expected = "a whole number from 1" if whole else "below 1" if is_share else "positive"
                raise HmilkitError(f"{name} must be {expected}, not {value!r}")


@dataclass(frozen=True)
class Facts:
    """What the defaults may depend on."""

    documents: int
    outputs: int
    levels: int
    lookups: float
    """For a document: about how many vectors are looked up or pooled."""
    variety: float
    """Distinct values that are not numbers, divided by documents. With few, a network can memorise little."""

    @classmethod
    def of(cls, feed: Feed, task: Task) -> "Facts":
        """The facts of the documents in a feed's sample."""
        batch = feed.sample.batch
        indices = sum(
            array.size for name, array in batch.whole.items() if name.endswith((".cells", ".items"))
        )
        other = sum(array.size for name, array in batch.whole.items() if ".input" in name)
        lookups = (indices + other / 4) / len(feed.sample)
        groups = [at for at, own in enumerate(batch.layout.groups) if own[0].inputs[0].tensor != "number"]
        variety = sum(len(batch.whole[f"group{at}.members"]) for at in groups) / len(feed.sample)
        return cls(feed.documents, len(task.classes) or 1, len(batch.layout.levels), lookups, variety)


def check_names(given: dict[str, Any]) -> None:
    """Refuse an option that is no setting, or a value that none can have."""
    if unknown := given.keys() - asdict(Settings()).keys():
        raise HmilkitError(f"there is no option {', '.join(map(repr, sorted(unknown)))}")
    Settings(**given)


def settings_for(facts: Facts, given: dict[str, Any]) -> Settings:
    """The defaults for this data, overridden by `given`."""
    settings = Settings(batch_size=min(256, max(16, 2 ** round(log2(facts.documents / 48)))))
    if facts.documents >= _PLENTY:
        settings = replace(settings, first_strength=0.1)
    settings = replace(settings, **(_regime(facts) | given))
    steps = ceil(facts.documents / settings.batch_size)
    epochs = max(
        min(settings.epochs, max(2, _MOST_PRESENTED // facts.documents)), ceil(_FEWEST_STEPS / steps)
    )
    work = steps * (1.5e-3 + 8e-4 * facts.levels)
    work += facts.documents * facts.lookups * settings.width * settings.members * 2e-9
    return replace(settings, epochs=given.get("epochs", min(epochs, max(6, int(_WORK_BUDGET / work)))))


def _regime(facts: Facts) -> dict[str, Any]:
    if facts.documents < _FEW:
        return _FOR_FEW_DOCUMENTS
    if facts.variety < 0.2:
        return _FOR_REPEATED_VALUES
    if facts.outputs > 10:
        return _FOR_MANY_OUTPUTS
    if facts.documents >= _MODERATE:
        return _FOR_MORE_DOCUMENTS
    return _FOR_VARIED_TEXT if facts.variety > 4 else {}
