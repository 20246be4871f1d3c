"""One summary of each path, from which the printed tree, the JSON and the report are made."""

import re
from dataclasses import dataclass, field
from math import isfinite
from typing import Any

from hmilkit.inputs.coercions import to_number, to_text
from hmilkit.schema.stats import PathStats
from hmilkit.schema.values import Values
from hmilkit.tree.paths import Path, Wild, format_path

_EXAMPLES = 5
_SHORTENED = re.compile(r"…[0-9a-f]{16}$")


@dataclass
class PathSummary:
    """Counts and notable facts for one path."""

    path: str
    present: int
    null: int
    absent: int
    empty: int
    """Empty lists, objects and strings."""
    kinds: dict[str, int]
    distinct: int
    """Distinct scalars; a lower bound where `complete` is false."""
    complete: bool
    commonest: list[tuple[str, int]]
    quantiles: list[float]
    """Minimum, quartiles and maximum of the numbers."""
    lengths: dict[int, int]
    notes: list[str] = field(default_factory=list)

    def describe(self) -> str:
        """The facts in one line."""
        facts = [", ".join(f"{count:,} {kind}" for kind, count in self.kinds.items())] if self.kinds else []
        facts += [f"{n:,} {name}" for name in ("null", "absent", "empty") if (n := getattr(self, name))]
        if self.distinct:
            facts.append(f"{self.distinct:,}{'' if self.complete else '+'} distinct")
        if self.quantiles:
            facts.append(f"{self.quantiles[0]:g} to {self.quantiles[-1]:g}")
        if self.lengths:
            facts.append(f"length {min(self.lengths):,} to {max(self.lengths):,}")
        return "; ".join(facts) + "".join(f" ({note})" for note in self.notes)


def summarise(path: Path, stats: PathStats, parent: PathStats | None) -> PathSummary:
    """The summary of one settled path."""
    values = Values(stats)
    is_field = parent is not None and not isinstance(path[-1], Wild)
    counted = list(zip(values.distinct, values.counts.tolist(), strict=True))
    numbers = [(value, count) for value, count in counted if type(value) is float]
    summary = PathSummary(
        path=format_path(path),
        present=stats.present,
        null=stats.nulls,
        absent=max(0, parent.objects - occurrences(stats)) if parent and is_field else 0,
        empty=stats.lengths[0] + stats.empty_objects + sum(n for value, n in counted if value == ""),
        kinds=stats.kinds,
        distinct=len(counted),
        complete=int(values.counts.sum()) == values.total,
        commonest=[(to_text(value) or str(value), count) for value, count in counted[:_EXAMPLES]],
        quantiles=values.quantiles([0, 0.25, 0.5, 0.75, 1], _number),
        lengths=dict(sorted(stats.lengths.items())),
    )
    if is_mixed(stats):
        summary.notes.append("mixed kinds")
    if stats.reshape.json:
        summary.notes.append("JSON in text")
    if stats.reshape.pairs:
        summary.notes.append("names and values")
    if stats.keys:
        summary.notes.append("keys are data")
    if stats.vectors and stats.items and set(stats.items.kinds) == {"number"}:
        summary.notes.append(f"always {stats.fixed_length} numbers: can be a vector")
    if not_finite := sum(count for value, count in numbers if not isfinite(value)):
        summary.notes.append(f"{not_finite:,} not finite, treated as missing")
    if not stats.present:
        summary.notes.append("always null: unusable")
    elif stats.present == stats.lengths[0] + stats.empty_objects:
        summary.notes.append("always empty: unusable")
    return summary


def _number(value: Any) -> float | None:
    return value if type(value) is float else to_number(value) if type(value) is int else None


def is_shortened(value: Any) -> bool:
    """Whether a value of a schema stands for a longer text."""
    return type(value) is str and bool(_SHORTENED.search(value))


def occurrences(stats: PathStats) -> int:
    """How many places hold the path, nulls included."""
    return stats.present + stats.nulls - stats.texts


def is_mixed(stats: PathStats) -> bool:
    """Whether values of several kinds were seen. An element's text beside its attributes is one value."""
    kinds = stats.kinds
    return len(kinds) > 1 and not (stats.texts and stats.present - stats.objects == stats.texts)
