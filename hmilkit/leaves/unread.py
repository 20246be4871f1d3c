"""Finds the values of the training data that no leaf of their path can read."""

import numpy as np

from hmilkit.display import counted, printable
from hmilkit.inputs.standard import CategoryInput, TextInput
from hmilkit.leaves.contract import Leaf
from hmilkit.leaves.extractor import Extractor
from hmilkit.schema.schema import Schema
from hmilkit.schema.values import Values
from hmilkit.tree.paths import format_path

_SHOWN = 10


def unread_note(schema: Schema, extractor: Extractor) -> str:
    """A warning that names the paths with such values, the worst first. It is empty if there are none."""
    found = []
    for path, stats in schema.nodes.items():
        choice = extractor.choices.get(path)
        if choice is None or not choice.used or not stats.scalars:
            continue
        leaves = [leaf for leaf in extractor.original(path).leaves if not leaf.reads_lists]
        values = Values(stats, path)
        if leaves and (count := _count_unread(values, leaves)):
            found.append((-count / values.total, f"{format_path(path)} ({count:,} of {values.total:,})"))
    if not found:
        return ""
    shown = ", ".join(printable(text) for _, text in sorted(found)[:_SHOWN])
    more = f" and {counted(len(found) - _SHOWN, 'more path')}" if len(found) > _SHOWN else ""
    return f"some values count as missing, since no leaf of their path can read them: {shown}{more}"


def _count_unread(values: Values, leaves: list[Leaf]) -> int:
    """Exact up to the schema's capacity, and estimated past it.

    A value that one document had is no category, so it is read only if the path has no leaf but categories.
    """
    inputs = [source for leaf in leaves for source in leaf.inputs()]
    if any(source == TextInput() for source in inputs):
        return 0
    only_categories = all(source.tensor == "category" for source in inputs)
    left = np.arange(len(values.distinct))
    for source in inputs:
        own = [values.distinct[at] for at in left.tolist()]
        if isinstance(source, CategoryInput) and not only_categories:
            left = left[np.logical_not(source.knows_each(own))]
        else:
            left = left[[result is None for result in source.convert_all(own)]]
        if not len(left):
            return 0
    return round(sum(values.weights[at] for at in left.tolist() if values.distinct[at] != ""))
