"""Columns without the keys that patterns name.

A pattern is a path with no list steps, as in a layout's `ignored`. Each function shares whatever it leaves
unchanged, and returns the very same column if that is all of it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from hmilkit.tree.columns import Column, Lists, Maps, Objects, Scalars, python_values
from hmilkit.tree.documents import READING, TEXT_KEY
from hmilkit.tree.paths import ROOT, Path, Step, Wild, advance, first_steps

_Live = dict[Path, np.ndarray]
"""What is left of each pattern, and a mask of the rows for which it is left."""
_Steps = list[tuple[Path, Step, np.ndarray]]
"""A pattern, a step that it takes, and a mask of the rows in which it does."""
_OWN_TEXT: Path = (TEXT_KEY,)


def without(column: Column, patterns: Iterable[Path]) -> Column:
    """The documents as if they had never had the matching keys."""
    return _Pruner().documents(column, patterns)


def without_holders(column: Column, patterns: Iterable[Path]) -> Column:
    """Like `without`, and an object or list on the way to such a key is absent if it holds nothing else.

    So nothing tells whether the key was there. The root always stays.
    """
    return _Pruner(holders=True).documents(column, patterns)


def blanked(column: Column, patterns: Iterable[Path]) -> Column:
    """Like `without`, but a key that a pattern spells out stays, with null as its value."""
    patterns = set(patterns)
    wild = {pattern for pattern in patterns if pattern[-1] is Wild.VALUES}
    return _Pruner(nulls=True).documents(without(column, wild), patterns - wild)


@dataclass(frozen=True)
class _Pruner:
    nulls: bool = False
    holders: bool = False

    def documents(self, column: Column, patterns: Iterable[Path]) -> Column:
        return self._prune(column, dict.fromkeys(patterns, np.ones(column.size, bool)), is_root=True)

    def _prune(self, column: Column, live: _Live, is_root: bool = False) -> Column:
        if not live:
            return column
        if _OWN_TEXT in live and column.scalars:
            is_scalar = _mask(column.size, (part.rows for part in column.scalars.values()))
            column = self._erased(column, live[_OWN_TEXT] & is_scalar)
        lists = column.lists and self._lists(column.lists, live)
        objects = column.objects and self._objects(column.objects, live, column.size)
        maps = column.maps and self._maps(column.maps, live)
        if lists is not column.lists or objects is not column.objects or maps is not column.maps:
            column = replace(column, lists=lists, objects=objects, maps=maps)
        if self.holders and not is_root and (lists or objects or maps):
            return _cleared(column, np.logical_or.reduce(list(live.values())) & _hollow(column))
        return column

    def _lists(self, lists: Lists, live: _Live) -> Lists:
        items = lists.items
        if not (items.lists or items.objects or items.maps or _OWN_TEXT in live):
            return lists
        below = {pattern: mask[lists.rows].repeat(lists.lengths) for pattern, mask in live.items()}
        pruned = self._prune(items, below)
        if pruned is items:
            return lists
        kept = _present(pruned) if self.holders else np.ones(items.size, bool)
        return lists._replace(lengths=_counts(kept, lists.lengths), items=taken(pruned, kept))

    def _objects(self, objects: Objects, live: _Live, size: int) -> Objects:
        steps = first_steps(frozenset(live))
        changed = {}
        for key, child in objects.fields.items():
            if steps is None or key in steps or _takes_no_step(key):
                entered = self._entered(child, [(pattern, key, mask) for pattern, mask in live.items()])
                if (pruned := self._prune(*entered)) is not child:
                    changed[key] = pruned
        if not changed:
            return objects
        fields = objects.fields | changed
        for key, child in changed.items():
            if not _present(child).any():
                del fields[key]
        return objects._replace(fields=fields) if self.nulls else _objects_of(objects.rows, fields, size)

    def _maps(self, maps: Maps, live: _Live) -> Maps:
        if not len(maps.keys):
            return maps
        encoded = maps.keys.dictionary_encode()
        codes = encoded.indices.to_numpy()
        code_of = {key: code for code, key in enumerate(python_values("string", encoded.dictionary))}
        stepless = {key for key in code_of if _takes_no_step(key)}
        takes_step = ~np.isin(codes, [code_of[key] for key in stepless])
        steps: _Steps = []
        for pattern, mask in live.items():
            entries = mask[maps.rows].repeat(maps.lengths)
            named = stepless | (code_of.keys() & pattern[:2])
            steps.append((pattern, Wild.VALUES, entries & takes_step))
            steps += [(pattern, key, entries & (codes == code_of[key])) for key in named]
        values = self._prune(*self._entered(maps.values, steps))
        if values is maps.values:
            return maps
        kept = _present(values)
        lengths = _counts(kept, maps.lengths)
        return maps._replace(lengths=lengths, keys=maps.keys.filter(kept), values=taken(values, kept))

    def _entered(self, values: Column, steps: _Steps) -> tuple[Column, _Live]:
        """The values of a field or a map without those that match, and what is left of the patterns."""
        below: _Live = {}
        for pattern, step, mask in steps:
            if mask.any():
                for rest in _after(pattern, step):
                    below[rest] = below[rest] | mask if rest in below else mask
        if (matched := below.pop(ROOT, None)) is not None:
            values = self._erased(values, matched)
        if self.holders and (texts := [mask for _, step, mask in steps if step == TEXT_KEY]):
            values = _cleared(values, np.logical_or.reduce(texts) & _empty_text(values))
        return values, below

    def _erased(self, column: Column, mask: np.ndarray) -> Column:
        present = _present(column)
        cleared = _cleared(column, mask & present)
        if self.nulls and cleared is not column:
            cleared.nulls = np.flatnonzero(present & ~_present(cleared, nulls=False))
        return cleared


def _takes_no_step(key: Step) -> bool:
    return isinstance(key, str) and (key == TEXT_KEY or key.startswith(READING))


def _after(pattern: Path, step: Step) -> Iterable[Path]:
    if not _takes_no_step(step):
        return advance(frozenset([pattern]), step)
    return [ROOT] if step == TEXT_KEY and pattern == _OWN_TEXT else [pattern]


def _mask(size: int, parts: Iterable[np.ndarray | None]) -> np.ndarray:
    mask = np.zeros(size, bool)
    for rows in parts:
        if rows is not None:
            mask[rows] = True
    return mask


def _present(column: Column, nulls: bool = True) -> np.ndarray:
    lists = column.lists.rows if column.lists else None
    return _mask(column.size, [*column.single_rows(), lists, column.nulls if nulls else None])


def _empty_text(column: Column) -> np.ndarray:
    """The rows that hold "", which is how XML gives an element with nothing in it."""
    if (text := column.scalars.get("string")) is None:
        return np.zeros(column.size, bool)
    return _mask(column.size, [text.rows[text.values.to_numpy(zero_copy_only=False) == ""]])


def _hollow(column: Column) -> np.ndarray:
    """The rows with an empty list, or with an object whose values are all null or empty lists."""
    hollow = np.zeros(column.size, bool)
    if lists := column.lists:
        hollow[lists.rows] = lists.lengths == 0
    if objects := column.objects:
        filled = _mask(column.size, (child.filled_rows() for child in objects.fields.values()))
        hollow[objects.rows] = ~filled[objects.rows]
    if maps := column.maps:
        hollow[maps.rows] = _counts(_mask(maps.values.size, [maps.values.filled_rows()]), maps.lengths) == 0
    return hollow


def _counts(mask: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """How many of each run's rows are in `mask`."""
    return np.bincount(np.arange(len(lengths)).repeat(lengths)[mask], minlength=len(lengths))


def _objects_of(rows: np.ndarray, fields: dict[str, Column], size: int) -> Objects:
    keyed = np.zeros(size, bool)
    for child in fields.values():
        keyed |= _present(child)
    return Objects(rows, len(rows) - int(keyed.sum()), fields)


def _cleared(column: Column, mask: np.ndarray) -> Column:
    """The column with nothing in the rows of `mask`."""
    return _moved(column, np.where(mask, -1, np.arange(column.size)), column.size) if mask.any() else column


def taken(column: Column, kept: np.ndarray) -> Column:
    """The column in a level that has only the rows of `kept`."""
    return column if kept.all() else _moved(column, np.where(kept, kept.cumsum() - 1, -1), int(kept.sum()))


def _moved(column: Column, places: np.ndarray, size: int) -> Column:
    """The column with each row at its place in a level of `size`. A row whose place is -1 is gone."""
    moved = Column(size)
    if column.nulls is not None and (kept := places[column.nulls] >= 0).any():
        moved.nulls = places[column.nulls[kept]]
    for kind, (rows, values) in column.scalars.items():
        if (kept := places[rows] >= 0).any():
            moved.scalars[kind] = Scalars(places[rows[kept]], values if kept.all() else values.filter(kept))
    if (lists := column.lists) and (kept := places[lists.rows] >= 0).any():
        items = taken(lists.items, kept.repeat(lists.lengths))
        moved.lists = Lists(places[lists.rows[kept]], lists.lengths[kept], items, lists.implied)
    if (maps := column.maps) and (kept := places[maps.rows] >= 0).any():
        entries = kept.repeat(maps.lengths)
        keys = maps.keys.filter(entries)
        values = taken(maps.values, entries)
        moved.maps = Maps(places[maps.rows[kept]], maps.lengths[kept], keys, values, maps.pooled)
    if (objects := column.objects) and (kept := places[objects.rows] >= 0).any():
        fields = {}
        for key, child in objects.fields.items():
            if _present(own := _moved(child, places, size)).any():
                fields[key] = own
        moved.objects = _objects_of(places[objects.rows[kept]], fields, size)
    return moved
