"""The schema of a set of documents."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np

from hmilkit.display import NOTEBOOK_VIEWS, counted, draw_tree
from hmilkit.errors import LimitError
from hmilkit.files import FilePath, read_json, write_json
from hmilkit.limits import MAX_PATHS
from hmilkit.schema.omissions import Omissions
from hmilkit.schema.shape import settled
from hmilkit.schema.stats import PathStats
from hmilkit.schema.stored import stats_from_json, stats_to_json
from hmilkit.schema.summary import PathSummary, summarise
from hmilkit.schema.wishes import NO_WISHES, Wishes
from hmilkit.tree.columns import Column
from hmilkit.tree.fingerprints import fingerprints
from hmilkit.tree.paths import ROOT, Path, format_path, resolve

_NOT_PICKLED = ("_raw", "root", "nodes")
FORMAT = "hmilkit-schema"
VERSION = 2
ENOUGH_DOCUMENTS = 20
"""With fewer, no path is judged rare or constant."""


class Schema:
    """Statistics for each path of some documents. It prints as a tree, and `schema[path]` gives one path."""

    def __init__(self) -> None:
        self.omissions = Omissions()
        """The keys whose values were not counted."""
        self.documents = 0
        self._raw = PathStats()
        self._fingerprints: list[int] = []
        """The least few."""

    @property
    def is_varied(self) -> bool:
        """Whether enough documents differ from each other to call a path rare."""
        return len(self._fingerprints) >= ENOUGH_DOCUMENTS

    @property
    def recurs(self) -> bool:
        """Whether the documents are just a few, repeated, as those with one field of few values are."""
        return not self.is_varied and self.documents >= 2 * len(self._fingerprints)

    def add(self, column: Column, wishes: Wishes = NO_WISHES) -> np.ndarray:
        """Count more documents, given their root column. Returns their fingerprints."""
        own = fingerprints(column)
        self._raw.add(column, own, wishes.apart)
        self._count(column.size, np.unique(own)[:ENOUGH_DOCUMENTS].tolist())
        return own

    def absorb(self, other: "Schema") -> None:
        """Count the documents of `other` too."""
        if other.documents:
            self.omissions = self.omissions.merged(other.omissions) if self.documents else other.omissions
        self._raw.absorb(other._raw)
        self._count(other.documents, other._fingerprints)

    def merge(self, other: "Schema") -> "Schema":
        """The schema of both sets of documents. Neither is changed."""
        merged = Schema()
        merged.absorb(self)
        merged.absorb(other)
        return merged

    @cached_property
    def root(self) -> PathStats:
        """The statistics of the root, with data keys folded and XML's wrapping taken off."""
        return self.shaped(NO_WISHES)

    def shaped(self, wishes: Wishes) -> PathStats:
        """`root`, in the shape that a user's paths ask for."""
        return settled(self._raw, wishes.ignoring(self.omissions.patterns))

    @cached_property
    def nodes(self) -> dict[Path, PathStats]:
        """The statistics of every path, parents first."""
        return dict(self.root.walk())

    @property
    def paths(self) -> list[str]:
        """Every path, parents first."""
        return [format_path(path) for path in self.nodes]

    def __getitem__(self, path: str) -> PathSummary:
        return self.summary_of(resolve(path, self.nodes, "path")[0])

    def summary_of(self, path: Path) -> PathSummary:
        """The summary of one of `nodes`."""
        return summarise(path, self.nodes[path], self.nodes[path[:-1]] if path else None)

    def summary(self) -> dict[str, Any]:
        """The number of documents and each path's summary, as JSON values."""
        return {"documents": self.documents, "paths": [asdict(self.summary_of(path)) for path in self.nodes]}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schema) and json.dumps(self.summary()) == json.dumps(other.summary())

    def __str__(self) -> str:
        def label(path: Path) -> str:
            name = format_path(path[-1:]) if path else counted(self.documents, "document")
            return f"{name}: {self.summary_of(path).describe()}"

        return draw_tree(ROOT, label, lambda path: [(*path, step) for step, _ in self.nodes[path].children()])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return NOTEBOOK_VIEWS["schema"](self)

    def __getstate__(self) -> tuple[dict[str, Any], list[PathStats]]:
        children_first = _all_stats(self._raw)[::-1]  # so that pickle need not recurse
        return {name: own for name, own in vars(self).items() if name not in _NOT_PICKLED}, children_first

    def __setstate__(self, state: tuple[dict[str, Any], list[PathStats]]) -> None:
        self.__dict__, (*_, self._raw) = state

    def to_json(self) -> dict[str, Any]:
        """Everything needed to merge the schema or suggest from it later. It holds the documents' values."""
        content = {
            "documents": self.documents,
            "fingerprints": self._fingerprints,
            "omissions": self.omissions.to_json(),
            "paths": stats_to_json(self._raw),
        }
        return {"format": FORMAT, "version": VERSION} | content

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Schema":
        """The schema that `to_json` described."""
        schema = cls()
        schema.omissions = Omissions.from_json(stored.get("omissions", {}))
        schema._raw = stats_from_json(stored["paths"])
        numbered = range(
            min(stored["documents"], ENOUGH_DOCUMENTS)
        )  # a file may number its documents instead
        schema._count(stored["documents"], stored.get("fingerprints", numbered))
        return schema

    def save(self, path: FilePath) -> None:
        """Write the schema as a JSON file."""
        write_json(path, self.to_json())

    @classmethod
    def load(cls, path: FilePath) -> "Schema":
        """Read a file that `save` wrote."""
        return read_json(path, FORMAT, VERSION, cls.from_json)

    def _count(self, documents: int, least_fingerprints: Iterable[int]) -> None:
        self.documents += documents
        self._fingerprints = sorted({*self._fingerprints, *least_fingerprints})[:ENOUGH_DOCUMENTS]
        self.__dict__.pop("root", None)
        self.__dict__.pop("nodes", None)
        if len(_all_stats(self._raw)) > MAX_PATHS:
            raise LimitError(f"the documents have more than the limit of {MAX_PATHS:,} distinct paths")


def _all_stats(root: PathStats) -> list[PathStats]:
    found = [root]
    for stats in found:
        found += stats.fields.values()
        found += filter(None, (stats.items, stats.values))
    return found
