"""Finds recursive shapes, such as a process tree, and pools their statistics across depths."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

from hmilkit.schema.stats import PathStats
from hmilkit.tree.paths import Step, Wild

_CHAIN_LENGTHS = range(3, 17)
"""Each generation of a chain costs a level, so longer ones stay plain fields."""


def with_chains_as_bags(root: PathStats) -> PathStats:
    """Make a list of one of each object in a chain such as `cause.cause.cause`, so that it is a recursion."""
    holders: list[tuple[Step | None, PathStats]] = [(None, root)]
    for own_key, holder in holders:
        for key in [key for key in holder.fields if key != own_key]:
            chain = _chain(holder, key)
            if len(chain) in _CHAIN_LENGTHS and _is_recursion(chain, key):
                for parent, child in pairwise([holder, *chain]):
                    parent.fields[key] = _list_of_one(child)
        holders += [(own_key if step is Wild.ITEMS else step, child) for step, child in holder.children()]
    return root


def _chain(holder: PathStats, key: str) -> list[PathStats]:
    chain = [holder]
    while (child := chain[-1].fields.get(key)) and child.objects:
        chain.append(child)
    return chain[1:]


def _is_recursion(chain: list[PathStats], key: str) -> bool:
    """Whether the generations are alike, documents end at several of them, and no other key recurs."""
    shared = (chain[0].fields.keys() & chain[1].fields.keys() & chain[2].fields.keys()) - {key}
    branches = any(key in chain[0].fields[other].fields for other in shared)
    return bool(shared) and not branches and chain[-1].objects < chain[0].objects


def _list_of_one(item: PathStats) -> PathStats:
    lengths = Counter({1: item.present})
    item.nulls = 0
    return PathStats(lengths=lengths, items=item, first=item.first, last=item.last)


def recursive_keys(item: PathStats) -> list[str]:
    """The keys under which a list's items hold lists whose items have that key again."""
    keys = []
    for key, child in sorted(item.fields.items()):
        below = child.items and next_generation(child.items, key)
        if below and below.objects:
            keys.append(key)
    return keys


def next_generation(item: PathStats, key: str) -> PathStats | None:
    """The items under `key`. XML shows a list that never had a second item as an object."""
    child = item.fields.get(key)
    below = child and (child.items or child)
    return below if below and (below.objects or below.scalars) else None


def pooled(item: PathStats, keys: list[str]) -> PathStats:
    """The statistics of all generations as one, without the recursive keys."""
    total, generations = PathStats(), [item]
    for generation in generations:
        generations += filter(None, (next_generation(generation, key) for key in keys))
        total.absorb(
            replace(generation, fields={k: v for k, v in generation.fields.items() if k not in keys})
        )
    return total
