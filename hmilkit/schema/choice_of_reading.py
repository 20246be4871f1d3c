"""Chooses, from the statistics of a path, between the readings that `readings` had counted."""

from collections import Counter
from dataclasses import replace

from hmilkit.schema.readings import BY_NAME, OPENED, PLAIN, addresses_items, both_ways, pair_keys_in
from hmilkit.schema.stats import PathStats
from hmilkit.schema.wishes import Wishes
from hmilkit.tree.documents import READING
from hmilkit.tree.embedded import PairKeys
from hmilkit.tree.paths import ROOT, Path, Wild, format_path
from hmilkit.tree.reshape import Reshape

_LEAST_OPENED = 0.05
"""The share of a path's text that must be JSON. With less, it may be chance, as "[1]" among titles."""
_MOST_REPEATED = 0.25
"""The share of common names that may come twice in a list. With more, the items are events and not fields."""


def choose_reading(stats: PathStats, path: Path, wishes: Wishes) -> bool:
    """Keep one reading of the values that have two. False if there are none."""
    readings = {key: stats.fields.pop(key) for key in sorted(stats.fields) if key.startswith(READING)}
    if not readings:
        return False
    plain = readings.pop(PLAIN, PathStats())
    plain_text = PathStats(scalars=plain.scalars, first=plain.first, last=plain.last)
    stats.objects -= sum(each.present + each.nulls for each in readings.values())
    if opened := readings.pop(OPENED, None):
        _choose_text(stats, plain_text, opened, wishes)
    if readings:
        _choose_list(stats, replace(plain, scalars={}), readings, path, wishes)
    return True


def _choose_text(stats: PathStats, plain: PathStats, opened: PathStats, wishes: Wishes) -> None:
    is_forced = opened.present + opened.nulls > plain.present
    other_text = stats.scalars["string"].total if "string" in stats.scalars else 0
    is_common = opened.present >= _LEAST_OPENED * (opened.present + other_text)
    is_entered = any(_starts_with_key(pattern, opened) for pattern in wishes.named | wishes.ignored)
    if is_forced or is_entered or (is_common and ROOT not in wishes.named):
        stats.absorb(opened)
        stats.reshape = stats.reshape.merged(Reshape(json=True, guarded=is_forced))
    else:
        stats.absorb(plain)


def _starts_with_key(pattern: Path, stats: PathStats) -> bool:
    """Whether the first key of `pattern` is one that lies anywhere in `stats`."""
    keys = [step for step in pattern if isinstance(step, str)]
    return bool(keys) and any(keys[0] in each.fields for _, each in stats.walk())


def _choose_list(
    stats: PathStats, plain: PathStats, readings: dict[str, PathStats], path: Path, wishes: Wishes
) -> None:
    pair = PairKeys.union(pair_keys_in(key) for key in readings if key.startswith(BY_NAME))
    named = PathStats()
    for reading in readings.values():
        named.absorb(reading)
    item_keys = {key for each in (plain, plain.items, stats.items) if each for key in each.fields}
    patterns = wishes.named | wishes.ignored
    as_list = {pattern for pattern in patterns if addresses_items(pattern, item_keys, pair)}
    is_entered = any(_names_one(pattern, named, pattern in wishes.named) for pattern in patterns - as_list)
    is_forced = is_entered or named.objects > plain.present
    if is_forced and as_list:
        raise both_ways(format_path(path))
    if is_forced or not (as_list or ROOT in wishes.named or not _suits_names(stats, plain, named)):
        _read_by_name(stats, named, pair)
    else:
        stats.absorb(plain)


def _names_one(pattern: Path, named: PathStats, or_any: bool) -> bool:
    if pattern[:1] == (Wild.DESCEND,):
        return pattern[1] in named.fields
    return bool(pattern) and (pattern[0] in named.fields or (or_any and isinstance(pattern[0], Wild)))


def _suits_names(stats: PathStats, plain: PathStats, named: PathStats) -> bool:
    """Whether most lists here are of pairs, some hold several, and common names seldom come twice."""
    others = stats.lists - stats.lengths[0] + stats.objects
    common = [named.fields[key] for key in named.common_keys()]
    repeated = sum(each.lists - each.lengths[1] for each in common if not each.explicit_lists)
    if not common or others > named.objects or max(plain.lengths, default=0) < 2:
        return False
    return repeated <= _MOST_REPEATED * sum(each.present for each in common)


def _read_by_name(stats: PathStats, named: PathStats, pair: PairKeys) -> None:
    """The lists here that hold no pair have all their items at the name ""."""
    stats.nulls += stats.lengths.pop(0, 0)
    if stats.items:
        unnamed = PathStats(lengths=stats.lengths, items=stats.items, first=stats.first, last=stats.last)
        stats.absorb(PathStats(objects=stats.lists, fields={"": unnamed}))
    stats.items = stats.vectors = None
    stats.lengths = Counter()
    stats.absorb(named)
    stats.reshape = stats.reshape.merged(Reshape(pairs=pair))
