"""What the paths in a user's options say about the shape in which documents are to be read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from hmilkit.tree.paths import Path, Step, Wild, advance, is_list_step, parse_path

MAP = "map"
OBJECT = "object"
"""These two stand in `leaves` for an object whose keys are all data, or all fields."""


@dataclass(frozen=True)
class Wishes:
    """What is left of several patterns at some path. None of them has list steps."""

    ignored: frozenset[Path] = frozenset()
    """Keys that are never read."""
    named: frozenset[Path] = frozenset()
    """The paths of overrides."""
    apart: frozenset[Path] = frozenset()
    """Keys that get their own path even in a map."""
    maps: frozenset[Path] = frozenset()
    """Objects whose other keys all go to the bag."""

    @classmethod
    def of(cls, leaves: Mapping[str, Any] | None = None, others: Iterable[str] = ()) -> "Wishes":
        """From the option `leaves`, and from the paths of `others` such as `ordered`."""
        specs = {keys_of(text): spec for text, spec in (leaves or {}).items()}
        objects = {(*path, Wild.VALUES) for path, spec in specs.items() if spec == OBJECT}
        maps = {path for path, spec in specs.items() if spec == MAP}
        named = {path for path, spec in specs.items() if spec not in (MAP, OBJECT)}
        named.update(map(keys_of, others))
        named |= objects | {(*path, Wild.VALUES) for path in maps}
        keys = {path[: at + 1] for path in named for at, step in enumerate(path) if isinstance(step, str)}
        return cls(frozenset(), frozenset(named), frozenset(keys | objects), frozenset(maps))

    def ignoring(self, patterns: Iterable[Path]) -> "Wishes":
        """These wishes, with more keys that are never read."""
        return replace(self, ignored=self.ignored.union(patterns))

    def below(self, step: Step) -> "Wishes":
        """What is left after a step."""
        if step is Wild.ITEMS or self == NO_WISHES:
            return self
        return Wishes(*(advance(getattr(self, each.name), step) for each in fields(self)))


NO_WISHES = Wishes()


def keys_of(text: str) -> Path:
    """A path without its list steps."""
    return tuple(step for step in parse_path(text) if not is_list_step(step))
