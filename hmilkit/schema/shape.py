"""The shape that users and extractors see: statistics with each format's wrapping taken off."""

from collections import Counter
from dataclasses import replace

from hmilkit.schema.stats import PathStats
from hmilkit.tree.documents import TEXT_KEY


def settled(stats: PathStats) -> PathStats:
    """A copy in which XML's lists of one and text fields are plain values, and data keys are folded."""
    return _settle(PathStats().absorb(stats))


def _settle(stats: PathStats) -> PathStats:
    if stats.items and not stats.explicit_lists and max(stats.lengths) == 1:
        item, stats.items, stats.lengths = stats.items, None, Counter()
        stats.absorb(item)
    if text := stats.fields.pop(TEXT_KEY, None):
        if stats.fields:
            stats.texts += text.present
        else:
            stats.objects -= text.present + text.nulls
        stats.absorb(text)
    if stats.fields and stats.has_data_keys():
        stats.fold()
    for _, child in stats.children():
        _settle(child)
    return stats


def with_bags(stats: PathStats) -> PathStats:
    """A copy in which, wherever lists were seen, any other value counts as a list of one."""
    return _wrap(PathStats().absorb(stats))


def _wrap(stats: PathStats) -> PathStats:
    singles = replace(stats, nulls=0, lengths=Counter(), explicit_lists=False, vectors=None, items=None)
    if singles.present and stats.items:
        stats.items.absorb(singles)
        stats.lengths[1] += singles.present - singles.texts
        stats.scalars, stats.fields, stats.keys, stats.values, stats.vectors = {}, {}, None, None, None
        stats.objects = stats.empty_objects = stats.texts = 0
    for _, child in stats.children():
        _wrap(child)
    return stats
