"""Training settings, and their defaults for the data at hand."""

from dataclasses import asdict, dataclass, replace
from math import ceil, log2
from numbers import Integral, Real
from typing import Any

from hmilkit.errors import HmilkitError
from hmilkit.labels.task import Task
from hmilkit.training.feed import Feed

_SMALL = 1000
_FEWEST_STEPS = 300
_MOST_PRESENTED = 1_200_000
"""Large data needs few epochs: about this many documents are shown in all, and each at least twice."""
_WORK_BUDGET = 90.0
"""In estimated seconds of one core. An estimate from the data, not a clock, keeps the model repeatable."""


@dataclass(frozen=True)
class Settings:
    """`fit` takes each of these as an option, and chooses the rest from the data."""

    width: int = 32
    members: int = 4
    aggregation: Any = ("norm", "size")
    epochs: int = 24
    batch_size: int = 128
    learning_rate: float = 4e-3
    lookup_rate: float = 0.15
    """The learning rate of the lookup table."""
    weight_decay: float = 0.05
    feature_dropout: float = 0.6
    item_dropout: float = 0.15
    dense_dropout: float = 0.0
    dropout: float = 0.2
    sparsity: float = 1.0
    """This and the dropouts are the most that is applied, when validation shows strong overfitting."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name == "aggregation":
                continue
            whole = name in ("width", "members", "epochs", "batch_size")
            is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
            if not is_number or not whole <= value < (1 if name.endswith("dropout") else float("inf")):
                expected = (
                    "a whole number from 1"
                    if whole
                    else "below 1"
                    if name.endswith("dropout")
                    else "positive"
                )
                raise HmilkitError(f"{name} must be {expected}, not {value!r}")


@dataclass(frozen=True)
class Facts:
    """What the defaults may depend on."""

    documents: int
    outputs: int
    levels: int
    lookups: float
    """For a document: about how many vectors are looked up or pooled."""

    @classmethod
    def of(cls, feed: Feed, task: Task) -> "Facts":
        """The facts of the documents in a feed's sample."""
        batch = feed.sample.batch
        indices = sum(
            array.size for name, array in batch.whole.items() if name.endswith((".cells", ".items"))
        )
        other = sum(array.size for name, array in batch.whole.items() if ".input" in name)
        lookups = (indices + other / 4) / len(feed.sample)
        return cls(feed.documents, len(task.classes) or 1, len(batch.layout.levels), lookups)


def check_names(given: dict[str, Any]) -> None:
    """Refuse an option that is no setting, or a value that none can have."""
    if unknown := given.keys() - asdict(Settings()).keys():
        raise HmilkitError(f"there is no option {', '.join(map(repr, sorted(unknown)))}")
    Settings(**given)


def settings_for(facts: Facts, given: dict[str, Any]) -> Settings:
    """The defaults for this data, overridden by `given`."""
    settings = Settings(batch_size=min(256, max(16, 2 ** round(log2(facts.documents / 48)))))
    if facts.documents < _SMALL:
        settings = replace(settings, aggregation=("norm", "mean", "max", "size"), learning_rate=2e-3)
    elif facts.outputs > 10:
        settings = replace(settings, width=64)
    settings = replace(settings, **given)
    steps = ceil(facts.documents / settings.batch_size)
    epochs = max(
        min(settings.epochs, max(2, _MOST_PRESENTED // facts.documents)), ceil(_FEWEST_STEPS / steps)
    )
    work = steps * (1.5e-3 + 8e-4 * facts.levels)
    work += facts.documents * facts.lookups * settings.width * settings.members * 2e-9
    return replace(settings, epochs=given.get("epochs", min(epochs, max(8, int(_WORK_BUDGET / work)))))
