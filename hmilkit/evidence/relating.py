"""Finds the pairs of paths whose times or equal values a model should see."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import combinations, islice, permutations

import numpy as np

from hmilkit.batch.batch import Batch
from hmilkit.batch.incidence import documents_by_rows
from hmilkit.batch.layout import Node, Relation
from hmilkit.batch.relations import BEFORE_LATEST, EQUALS, SINCE, Relator, ancestors, unshared
from hmilkit.evidence.features import pooled
from hmilkit.evidence.verdicts import Jury
from hmilkit.inputs.coercions import to_text
from hmilkit.leaves.extractor import Extractor
from hmilkit.leaves.relations import Related, RelationLeaf, operand
from hmilkit.schema.infer import schema_of
from hmilkit.schema.values import Values
from hmilkit.tree.paths import Path
from hmilkit.tree.shred import shred

_MOST_TRIED = 100
"""Of each kind. Pairs grow with the square of the paths."""
_MOST_KEPT = 12
_MOST_COMPARED_VALUES = 2000
_MOST_PATHS_OF_A_VALUE = 24
_FEWEST_COMMON_VALUES = 3
_MOST_LATEST = 2
"""For one list."""
_MOST_FITTED = 20_000


def overlapping(values: Mapping[Path, Values]) -> list[tuple[Path, Path]]:
    """The pairs of paths that have the most values in common."""
    paths_of: defaultdict[str | None, list[Path]] = defaultdict(list)
    for path, own in values.items():
        commonest = own.distinct[:_MOST_COMPARED_VALUES]
        whole = (value for value in commonest if type(value) is not float or value.is_integer())
        for text in dict.fromkeys(map(to_text, whole)):
            paths_of[text].append(path)
    sharing = Counter(tuple(paths) for paths in paths_of.values() if 1 < len(paths) <= _MOST_PATHS_OF_A_VALUE)
    common: Counter[tuple[Path, Path]] = Counter()
    for paths, count in sharing.items():
        common.update(dict.fromkeys(combinations(paths, 2), count))
    return [pair for pair, count in common.most_common(_MOST_TRIED) if count >= _FEWEST_COMMON_VALUES]


def has_times(extractor: Extractor) -> bool:
    """Whether any times could be related."""
    return any(_candidates(extractor, []))


def relations_of(
    extractor: Extractor, batch: Batch, jury: Jury, comparable: list[tuple[Path, Path]]
) -> dict[Path, list[Related]]:
    """The relations to keep, by path.

    An item's time before the latest in its list tells only with its other fields, so it needs no evidence.
    """
    layout = extractor.layout
    candidates = list(_candidates(extractor, comparable))
    if not candidates:
        return {}
    levels = unshared(layout, batch.levels)
    holds = documents_by_rows(Batch(layout, levels, batch.groups))
    ranked = []
    related = Relator(layout, levels, batch.groups)
    for relation, node, other in candidates:
        numbers = related(relation)
        known = np.flatnonzero(~np.isnan(numbers))
        if len(known) and np.ptp(numbers[known]):
            weight = np.inf
            if relation.kind != BEFORE_LATEST:
                features = pooled(holds[node.level][:, known], numbers[known, None])
                weight = jury.strength(features, node.path, other.path)
            ranked.append((weight, node.path, relation.kind, other.path, numbers[known]))
    found = defaultdict(list)
    for weight, path, kind, other_path, numbers in sorted(ranked, key=lambda each: -each[0])[:_MOST_KEPT]:
        if weight > 0:
            sample = np.random.default_rng(0).permutation(numbers)[:_MOST_FITTED].tolist()
            leaf = (
                RelationLeaf() if kind == EQUALS else RelationLeaf.fit(Values(schema_of(shred(sample)).root))
            )
            found[path].append(Related(kind, other_path, leaf))
    return dict(found)


def _candidates(
    extractor: Extractor, comparable: list[tuple[Path, Path]]
) -> Iterator[tuple[Relation, Node, Node]]:
    """The depths of a recursive shape share their weights, and so take no part."""
    layout = extractor.layout
    recursive = {
        own for path, choice in extractor.choices.items() if choice.shares for own in (path, choice.shares)
    }
    nodes = {node.path: node for node in layout.nodes if node.path not in recursive}
    times = {node: place for node in nodes.values() if (place := operand(SINCE, node, extractor.groups))}
    by_level: Counter[int] = Counter()
    for node, place in times.items():
        by_level[node.level] += 1
        if node.level and by_level[node.level] <= _MOST_LATEST:
            yield Relation(BEFORE_LATEST, place, place), node, node
    nested = (
        (node, other)
        for node, other in permutations(times, 2)
        if other.level in ancestors(node.level, layout) and times[other] < times[node]
    )
    for node, other in islice(nested, _MOST_TRIED):
        yield Relation(SINCE, times[node], times[other]), node, other
    for pair in (pair for pair in comparable if nodes.keys() >= set(pair)):
        other, node = sorted(map(nodes.__getitem__, pair), key=lambda own: len(ancestors(own.level, layout)))
        own, others = (operand(EQUALS, each, extractor.groups) for each in (node, other))
        if own and others:
            yield Relation(EQUALS, own, others), node, other
