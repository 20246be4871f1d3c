"""The keys that a schema is counted without, since a map pools its values and cannot give one back."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from itertools import accumulate
from typing import Any

from hmilkit.display import printable
from hmilkit.errors import PathError
from hmilkit.inputs.coercions import shortened
from hmilkit.schema.stats import PathStats
from hmilkit.schema.values import Values
from hmilkit.tree.columns import Column
from hmilkit.tree.documents import TEXT_KEY
from hmilkit.tree.paths import (
    FILE,
    FOLDER,
    ROOT,
    Path,
    Step,
    Wild,
    advance,
    before_first_bag,
    first_steps,
    format_path,
    parse_path,
    without_list_steps,
)
from hmilkit.tree.pruning import blanked, without


@dataclass(frozen=True)
class Omissions:
    """Patterns of keys whose values were never counted."""

    dropped: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()
    """Those of the target and its like, whose mere presence must not show either."""
    matched: frozenset[Path] = frozenset()
    """The patterns that named a key of some document."""

    @classmethod
    def of(cls, drop: Iterable[str] = (), hide: Iterable[str] = ()) -> "Omissions":
        """The patterns for paths as users write them. A hidden path takes its whole list along."""
        paths = [parse_path(text) for text in hide if text not in (FILE, FOLDER)]
        hidden = {without_list_steps(each) for path in paths for each in (path, before_first_bag(path))}
        return cls(_ordered(map(drop_pattern, as_list(drop))), _ordered(hidden - {ROOT}))

    @property
    def patterns(self) -> tuple[Path, ...]:
        """The dropped and the hidden ones."""
        return self.dropped + self.hidden

    def covers(self, text: str) -> bool:
        """Whether the path `text` lies in a part of the documents that was not counted."""
        keys = (*without_list_steps(parse_path(text)), TEXT_KEY)
        spelled = frozenset(pattern for pattern in self.matched if pattern[-1] is not Wild.VALUES)
        left = [*accumulate(keys[:-1], advance, initial=self.matched), reduce(advance, keys, spelled)]
        return any(ROOT in patterns for patterns in left)

    def applied(self, column: Column) -> tuple[Column, "Omissions"]:
        """A root column with null at the matching keys, and these omissions with what they matched in it."""
        matched = frozenset(each for each in self.patterns if without(column, [each]) is not column)
        return blanked(column, matched), replace(self, matched=matched)

    def merged(self, other: "Omissions") -> "Omissions":
        """The omissions of two parts of one schema."""
        if (self.dropped, self.hidden) != (other.dropped, other.hidden):
            raise PathError("only schemas that were inferred with the same drops can be merged")
        return replace(self, matched=self.matched | other.matched)

    def to_json(self) -> dict[str, Any]:
        """Each kind of pattern as a list of paths."""
        return {name: sorted(map(format_path, patterns)) for name, patterns in vars(self).items()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Omissions":
        """The omissions that `to_json` described."""
        dropped, hidden, matched = (
            _ordered(map(parse_path, stored.get(name, ()))) for name in ("dropped", "hidden", "matched")
        )
        return cls(dropped, hidden, frozenset(matched))


def _ordered(patterns: Iterable[Path]) -> tuple[Path, ...]:
    return tuple(sorted(set(patterns), key=format_path))


def as_list(paths: Iterable[str]) -> list[str]:
    """One path, or several, as a list."""
    return [paths] if isinstance(paths, str) else list(paths)


def drop_pattern(text: str) -> Path:
    """The pattern of the keys that `text` drops."""
    path = parse_path(text)
    if any(isinstance(step, int) for step in path):
        raise PathError(
            f"cannot drop '{printable(text)}': items have no fixed place, so write [*] for all of them"
        )
    if not (pattern := without_list_steps(path)):
        raise PathError(f"cannot drop '{printable(text)}': it names no key")
    return (*pattern, TEXT_KEY) if path[-1] == TEXT_KEY and pattern[-1] is not Wild.DESCEND else pattern


def find_keys(pattern: Path, root: PathStats) -> list[Path]:
    """The paths whose keys match `pattern`, looking also at the keys inside maps.

    A map with more keys than the schema keeps may have had any key.
    """
    found = []
    stack = [(ROOT, root, frozenset([pattern]))]
    while stack:
        path, stats, left = stack.pop()
        if ROOT in left or ((TEXT_KEY,) in left and stats.scalars):
            found.append(path)
        elif left:
            keys: Iterable[Any] = first_steps(left) or stats.fields
            steps: list[tuple[Step, PathStats]] = [(k, stats.fields[k]) for k in keys if k in stats.fields]
            if stats.keys and stats.values:
                steps += [(key, stats.values) for key in _named_keys(left, stats.keys)]
                steps += [(Wild.VALUES, stats.values), (Wild.KEYS, stats.keys)]
            stack += [((*path, step), child, advance(left, step)) for step, child in steps]
            if stats.items:
                stack.append(((*path, Wild.ITEMS), stats.items, left))
    return found


def counted_below(patterns: frozenset[Path], stats: PathStats, step: Step) -> frozenset[Path]:
    """`advance` for a step of a schema, where all values of a map lie behind one step.

    An empty remainder says that matching values may have been counted there, or above.
    """
    if ROOT in patterns or step is Wild.ITEMS:
        return patterns
    keys = _named_keys(patterns, stats.keys) if stats.keys and step is Wild.VALUES else ()
    return advance(patterns, step).union(*(advance(patterns, key) for key in keys))


def _named_keys(patterns: frozenset[Path], keys: PathStats) -> list[str]:
    """The keys of a map that a pattern can take next by name."""
    starts = (pattern[1:2] if pattern[0] is Wild.DESCEND else pattern[:1] for pattern in patterns)
    named = sorted({step for start in starts for step in start if isinstance(step, str)})
    values = Values(keys)
    if not named or values.counts.sum() < values.total:
        return named
    known = set(values.distinct)
    return [key for key in named if shortened(key) in known]
