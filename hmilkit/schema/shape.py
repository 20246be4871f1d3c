"""The shape that users and extractors see: statistics with each format's wrapping taken off."""

from collections import Counter
from dataclasses import replace

from hmilkit.schema.choice_of_reading import choose_reading
from hmilkit.schema.stats import PathStats
from hmilkit.schema.wishes import Wishes
from hmilkit.tree.documents import READING, TEXT_KEY
from hmilkit.tree.paths import ROOT, Path, Wild, advance
from hmilkit.tree.reshape import AS_IT_IS


def settled(stats: PathStats, wishes: Wishes) -> PathStats:
    """A copy with one reading of each value, XML's lists of one and text as plain values, and maps folded."""
    return _settle(PathStats().absorb(stats), ROOT, wishes)


def _settle(stats: PathStats, path: Path, wishes: Wishes) -> PathStats:
    _unwrap(stats, path, wishes)
    _fold(stats, wishes)
    for step, child in stats.children():
        _settle(child, (*path, step), wishes.below(step))
    return stats


def _fold(stats: PathStats, wishes: Wishes) -> None:
    """Common keys stay fields, unless the user wants a plain map or speaks of its keys as data."""
    if not stats.fields:
        return
    for key, child in stats.fields.items():
        child.is_apart = ROOT in advance(wishes.apart, key)
    is_asked = ROOT in wishes.maps
    if is_asked or stats.keys or stats.has_data_keys():
        hides_keys = not wishes.ignored.isdisjoint([(Wild.KEYS,), (Wild.VALUES,)])
        is_plain = is_asked or stats.pooled or hides_keys or ROOT in wishes.named
        stats.fold(() if is_plain else stats.common_keys())
    else:
        stats.fold_scarce()
    if stats.keys and not stats.keys.present:
        if (Wild.KEYS,) in wishes.named:
            stats.fold()
        else:
            stats.keys = stats.values = None


def _unwrap(stats: PathStats, path: Path, wishes: Wishes) -> None:
    while choose_reading(stats, path, wishes):
        pass
    if stats.items and not stats.explicit_lists and max(stats.lengths) == 1:
        item, stats.items, stats.lengths = stats.items, None, Counter()
        stats.absorb(item)
    if text := stats.fields.pop(TEXT_KEY, None):
        if stats.fields:
            stats.texts += text.present
        else:
            stats.objects -= text.present + text.nulls
        stats.absorb(text)
    if any(key == TEXT_KEY or key.startswith(READING) for key in stats.fields):
        _unwrap(stats, path, wishes)


def with_bags(stats: PathStats) -> PathStats:
    """A copy in which, wherever lists were seen, any other value counts as a list of one."""
    return _wrap(PathStats().absorb(stats))


def _wrap(stats: PathStats) -> PathStats:
    singles = replace(stats, nulls=0, lengths=Counter(), explicit_lists=False, vectors=None, items=None)
    if singles.present and stats.items:
        stats.items.absorb(replace(singles, reshape=AS_IT_IS))
        stats.lengths[1] += singles.present - singles.texts
        stats.scalars, stats.fields, stats.keys, stats.values, stats.vectors = {}, {}, None, None, None
        stats.objects = stats.empty_objects = stats.texts = 0
        stats.pooled = False
    for _, child in stats.children():
        _wrap(child)
    return stats
