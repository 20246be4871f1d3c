"""Readings that a schema alone cannot judge. `fit` keeps those that tell about the labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from hmilkit.batch.relations import EQUALS
from hmilkit.leaves.choosing import Offer, offers_for
from hmilkit.leaves.contract import Leaf
from hmilkit.leaves.presence import PresenceLeaf
from hmilkit.leaves.relations import ComparedLeaf, Related, reads_times
from hmilkit.schema.values import Values
from hmilkit.tree.paths import Path

RARE_PATH = "this rare path"
BAG = "a bag of the items"
NO_EVIDENCE = "tells nothing more about the labels"
ROW_NUMBER = "numbers the rows"


class Reading(NamedTuple):
    """A path, and a leaf's name, `RARE_PATH` or `BAG`."""

    path: Path
    name: str


@dataclass
class Trials:
    """Goes through `suggest_extractor` twice: open, to admit every reading, and then with the verdicts.

    With neither, there are no labels, and no reading on trial is admitted.
    """

    is_open: bool = False
    pruned: Mapping[Reading, str] | None = None
    """Why each reading that failed is left out."""
    tried: dict[Reading, Leaf | None] = field(default_factory=dict)
    identifiers: set[Path] = field(default_factory=set)
    """Paths whose values may just number the documents."""
    values: dict[Path, Values] = field(default_factory=dict)
    compared: set[Path] = field(default_factory=set)
    """Paths whose text is held for a test of equality."""
    relations: dict[Path, list[Related]] = field(default_factory=dict)
    _offers: dict[Path, list[Offer]] = field(default_factory=dict)

    def admits(self, path: Path, name: str, leaf: Leaf | None = None) -> bool:
        """Whether the extractor gets a reading that is on trial."""
        reading = Reading(path, name)
        if self.is_open:
            self.tried[reading] = leaf
            return True
        return self.pruned is not None and reading in self.tried and reading not in self.pruned

    def close(self, pruned: Mapping[Reading, str], relations: dict[Path, list[Related]]) -> None:
        """Take the verdicts. A reading that a relation needs stays."""
        pairs = [
            (each.kind, path)
            for own, related in relations.items()
            for each in related
            for path in (own, each.other)
        ]
        timed = {path for kind, path in pairs if kind != EQUALS}
        self.is_open = False
        self.relations = relations
        self.compared = {path for kind, path in pairs if kind == EQUALS}
        needed = {Reading(path[:-1], BAG) for _, path in pairs}
        needed |= {
            own for own, leaf in self.tried.items() if leaf and own.path in timed and reads_times(leaf)
        }
        self.pruned = {reading: why for reading, why in pruned.items() if reading not in needed}

    def refusal(self, path: Path, name: str) -> str:
        """Why a reading is not admitted."""
        if self.pruned is None:
            return f"fit also tries {name}"
        return f"pruned {name}, which {self.pruned.get(Reading(path, name), NO_EVIDENCE)}"

    def leaves(self, path: Path, values: Values) -> tuple[list[Leaf], str]:
        """The leaves for the scalars, or for the whole lists where there are none, and the reason."""
        if path not in self._offers:
            self._offers[path] = offers_for(values)
            self.values[path] = values
        leaves: list[Leaf] = []
        reasons = []
        refusals = []
        for leaf, reason, on_trial, identifies in self._offers[path]:
            if identifies:
                self.identifiers.add(path)
            if leaf and on_trial and not self.admits(path, leaf.name, leaf):
                refusals.append(self.refusal(path, leaf.name))
                continue
            if not (leaves and isinstance(leaf, PresenceLeaf)):
                reasons.append(reason)
            leaves += filter(None, [leaf])
        if path in self.compared:
            leaves.append(ComparedLeaf())
        return leaves, "; ".join(dict.fromkeys(reasons + refusals))
