"""What `fit` asks of a learner. To add one, subclass both classes, and list it in `builtin.py`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from time import monotonic
from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor, nn

from hmilkit.batch.batch import Batch
from hmilkit.blending.outputs import Outputs
from hmilkit.dataset.dataset import Dataset
from hmilkit.dataset.folds import Folds
from hmilkit.dataset.storage import Storage
from hmilkit.errors import HmilkitError
from hmilkit.labels.task import Task
from hmilkit.leaves.extractor import Extractor
from hmilkit.progress import Report

_SHARE_OF_TIME = 0.03


@dataclass(frozen=True)
class Options:
    """What the caller of `fit` chose."""

    settings: Mapping[str, Any]
    """By name, only those that were given."""
    seed: int
    device: torch.device
    allow_gpu: bool
    """Whether workers elsewhere may use their GPUs."""
    time_budget: float | None
    checkpoint_seconds: float
    storage: Storage

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise HmilkitError("the seed must not be negative")
        if self.time_budget is not None and not self.time_budget > 0:
            raise HmilkitError(
                f"the time budget must be a positive number of seconds, not {self.time_budget}"
            )
        if not (isinstance(self.checkpoint_seconds, int | float) and self.checkpoint_seconds >= 0):
            raise HmilkitError(f"checkpoint_seconds must be 0 or more, not {self.checkpoint_seconds!r}")


class State(NamedTuple):
    """All that a learner needs to go on."""

    facts: dict[str, Any]
    """JSON values."""
    tensors: dict[str, Tensor]


class Members(nn.Module, ABC):
    """The part of a model that one learner made. It is saved with the model, and exported in its graph."""

    teams: list[int]
    """As in `Outputs`."""

    @abstractmethod
    def forward(self, batch: Batch | Mapping[str, Tensor]) -> tuple[Tensor, Tensor | None]:
        """`[documents, members, outputs]`, and the documents' embedding if it has one."""

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """What `from_json` needs beside the tensors."""

    @classmethod
    @abstractmethod
    def from_json(
        cls, stored: dict[str, Any], extractor: Extractor, task: Task, tensors: Mapping[str, Tensor]
    ) -> Self:
        """A module of the shape that `tensors` fit. The caller loads them into it."""


class Learner(ABC):
    """Trains members, each on the documents that one fold does not hold out."""

    members_class: ClassVar[type[Members]]
    members: Members

    def __init__(self, dataset: Dataset, folds: Folds, options: Options) -> None:
        self.dataset = dataset
        self.folds = folds
        self.options = options

    @abstractmethod
    def train(self, report: Report, save: Callable[[], None] | None) -> None:
        """Do the work that is left. Call `save`, through a `Pacer`, where `state` could be resumed from."""

    @abstractmethod
    def settle(self) -> Outputs | None:
        """Leave the best weights so far in `members`, and give their outputs for `folds.held`.

        It is also called after Ctrl-C. None means that nothing has been learned yet.
        """

    def record(self) -> dict[str, Any]:
        """Entries for the model's `record`."""
        return {}

    def identity(self) -> dict[str, Any]:
        """By what a message calls them, the things that must be the same for a run to be resumed."""
        return {}

    def state(self) -> State:
        """By default a resumed run trains this learner again."""
        return State({}, {})

    def restore(self, state: State) -> None:  # noqa: B027
        """Go on from a `state`."""


class Pacer:
    """Calls `save` when `seconds` have passed, and less often if that would slow the run."""

    def __init__(self, save: Callable[[], object] | None, seconds: float) -> None:
        self._save = save
        self._seconds = seconds
        self._due = monotonic() + seconds

    def __call__(self) -> None:
        if self._save and (start := monotonic()) >= self._due:
            self._save()
            if self._seconds:
                self._due = start + max(self._seconds, (monotonic() - start) / _SHARE_OF_TIME)


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The tensors, with `prefix` and a dot before each name."""
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def part_of(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The tensors that were put `under` the prefix."""
    start = f"{prefix}."
    return {name.removeprefix(start): tensor for name, tensor in tensors.items() if name.startswith(start)}
