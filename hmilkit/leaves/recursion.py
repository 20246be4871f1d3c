"""Finds recursive shapes, such as a process tree, and pools their statistics across depths."""

from dataclasses import replace

from hmilkit.schema.stats import PathStats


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
