"""Where each document's label, weight and place in the split come from."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from hmilkit.dataset.targets import ClassWeight
from hmilkit.errors import HmilkitError
from hmilkit.labels.source import Labelling
from hmilkit.labels.table import is_label_table


@dataclass(frozen=True)
class Supervision:
    """The options of `fit` with these names."""

    labelling: Labelling
    labels: Any = None
    task: str | None = None
    class_weight: ClassWeight = None
    sample_weight: str | Iterable[float] | None = None
    group: str | None = None
    time: str | None = None

    def __post_init__(self) -> None:
        if self.group and self.time:
            raise HmilkitError("split by group or by time, not both")

    @property
    def hidden(self) -> dict[str, str]:
        """The paths that are no features, by their role."""
        on = self.labelling.on
        roles = {"the join key": on} if on else {"the target": self.labelling.target}
        paths = roles | {"the group": self.group, "the weight": self.sample_weight}
        return {role: path for role, path in paths.items() if isinstance(path, str)}

    @property
    def has_sequence(self) -> bool:
        """Whether labels or weights are matched to the documents by position."""
        return self._labels_by_position or not isinstance(self.sample_weight, str | None)

    def for_validation(self, labels: Any) -> "Supervision":
        """For another source, with its own `labels` or else the same table."""
        if labels is None and not self._labels_by_position:
            labels = self.labels
        return replace(self, labelling=self.labelling.for_labels(labels), labels=labels, sample_weight=None)

    @property
    def _labels_by_position(self) -> bool:
        return self.labels is not None and not is_label_table(self.labels, self.labelling.on)
