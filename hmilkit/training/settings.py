"""Training settings, and their defaults for the data at hand."""

from dataclasses import asdict, dataclass, replace
from math import ceil, log2
from numbers import Integral, Real
from typing import Any

from hmilkit.errors import HmilkitError
from hmilkit.labels.task import Task
from hmilkit.training.feed import Feed


@dataclass(frozen=True)
class Settings:
    """`fit` takes each of these as an option, and chooses the rest from the data."""

    width: int = 64
    members: int = 4
    aggregation: Any = ("norm", "size")
    epochs: int = 10
    batch_size: int = 128
    learning_rate: float = 3e-3
    lookup_rate: float = 0.1
    """The learning rate of the lookup table."""
    weight_decay: float = 0.05
    feature_dropout: float = 0.3
    item_dropout: float = 0.1
    dropout: float = 0.1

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
    sparse_features: float
    """The mean for a document."""
    rows: float
    """The mean number of distinct bag items for a document."""
    levels: int

    @classmethod
    def of(cls, feed: Feed, task: Task) -> "Facts":
        """The facts of the documents in a feed's sample."""
        batch, documents = feed.sample.batch, len(feed.sample)
        rows = sum(len(array) for name, array in batch.whole.items() if name.endswith(".cells")) / documents
        text = sum(len(array) for array in batch.whole.values() if array.dtype == "uint8") / documents
        return cls(feed.documents, len(task.classes) or 1, text, rows, len(batch.layout.levels))


def check_names(given: dict[str, Any]) -> None:
    """Refuse an option that is no setting, or a value that none can have."""
    if unknown := given.keys() - asdict(Settings()).keys():
        raise HmilkitError(f"there is no option {', '.join(map(repr, sorted(unknown)))}")
    Settings(**given)


def settings_for(facts: Facts, given: dict[str, Any]) -> Settings:
    """The defaults for this data, overridden by `given`."""
    batch_size = given.get("batch_size") or min(256, max(16, 2 ** round(log2(facts.documents / 32))))
    epochs = max(8, ceil(400 / ceil(facts.documents / batch_size)))
    return replace(Settings(epochs=epochs, batch_size=batch_size), **given)
