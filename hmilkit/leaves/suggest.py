"""From a schema to an extractor."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from math import asinh
from typing import Any

from hmilkit.errors import PathError
from hmilkit.leaves.choosing import LeafSpec, OneLeaf, best_leaves, fitted, leaf_class, listed
from hmilkit.leaves.contract import Leaf
from hmilkit.leaves.extractor import VACANT, Choice, Extractor
from hmilkit.leaves.identifiers import is_plain
from hmilkit.leaves.numeric import BINS, NumericLeaf
from hmilkit.leaves.presence import PresenceLeaf
from hmilkit.leaves.recursion import next_generation, pooled, recursive_keys
from hmilkit.leaves.weight import WeightLeaf
from hmilkit.schema.schema import ENOUGH_DOCUMENTS, Schema
from hmilkit.schema.shape import with_bags
from hmilkit.schema.stats import PathStats
from hmilkit.schema.values import Values
from hmilkit.tree.paths import (
    ROOT,
    Path,
    Wild,
    advance,
    first_steps,
    format_path,
    no_match,
    parse_path,
    resolve,
    without_list_steps,
)


def suggest_extractor(
    schema: Schema,
    *,
    drop: Iterable[str] = (),
    leaves: Mapping[str, LeafSpec] | None = None,
    ordered: Iterable[str] = (),
    weights: Iterable[str] = (),
    hide: Iterable[Path] = (),
) -> Extractor:
    """Choose how to encode each path. Print the result to see each choice with its reason.

    Args:
        schema: From `infer_schema`.
        drop: Paths that are never read, such as the target.
        leaves: The leaf or leaves for a path: a name, a class, a fitted leaf or `{"name": ..., **options}`.
        ordered: Lists whose items get their position as a feature.
        weights: Number fields that weigh their item in its bag.
        hide: Like `drop`, but already parsed, and not required to match.
    """
    root = with_bags(schema.root)
    nodes = dict(root.walk())
    suggestion = _Suggestion(schema.documents, schema.is_varied, schema.recurs)
    lists = {path: stats for path, stats in nodes.items() if stats.items}
    scalars = {path: stats for path, stats in nodes.items() if stats.scalars}
    for text, spec in (*(leaves or {}).items(), *((text, "weight") for text in as_list(weights))):
        for one in listed(spec):
            leaf = leaf_class(one)
            for path in _leaf_paths(text, nodes, lists if leaf.reads_lists else scalars, leaf):
                suggestion.overrides.setdefault(path, []).append(one)
    for text in as_list(ordered):
        suggestion.ordered.update(resolve(text, lists, "ordered list"))
    suggestion.wanted = {
        p[:end] for p in (*suggestion.overrides, *suggestion.ordered) for end in range(len(p) + 1)
    }
    ignored = [drop_pattern(text, schema) for text in as_list(drop)] + list(hide)
    suggestion.visit((), root, schema.documents, frozenset(ignored))
    suggestion.choices[()].used = True
    return Extractor(suggestion.choices, ignored, suggestion.rare)


def as_list(paths: Iterable[str]) -> list[str]:
    """One path, or several, as a list."""
    return [paths] if isinstance(paths, str) else list(paths)


def drop_pattern(text: str, schema: Schema) -> Path:
    """The keys that `text` drops. Raises `PathError` if it names nothing."""
    path = parse_path(text)
    if any(isinstance(step, int) for step in path):
        raise PathError(f"cannot drop '{text}': items have no fixed place, so write [*] for all of them")
    pattern = without_list_steps(path)
    if not pattern or not find_keys(pattern, schema):
        raise no_match(text, list(schema.nodes), "drop")
    return pattern


def find_keys(pattern: Path, schema: Schema) -> list[Path]:
    """The paths whose keys match `pattern`, looking also at the keys inside maps."""
    found, stack = [], [(ROOT, schema.root, frozenset([pattern]))]
    while stack:
        path, stats, left = stack.pop()
        if () in left:
            found.append(path)
        elif left:
            keys: Collection[Any] = first_steps(left) or stats.fields
            steps: list[tuple[Path, PathStats]] = [
                ((key,), stats.fields[key]) for key in keys if key in stats.fields
            ]
            if stats.keys and stats.values:
                named = {step for each in left for step in each[:2]} & set(Values(stats.keys).distinct)
                steps += [((step,), stats.values) for step in (*named, Wild.VALUES)]
                steps.append(((Wild.KEYS,), stats.keys))
            stack += [((*path, *step), child, advance(left, *step)) for step, child in steps]
            if stats.items:
                stack.append(((*path, Wild.ITEMS), stats.items, left))
    return found


def _leaf_paths(
    text: str, nodes: Collection[Path], fitting: Collection[Path], leaf: type[Leaf]
) -> list[Path]:
    """Where an override applies. A leaf for scalars that is given a list applies to its items."""
    try:
        paths = resolve(text, fitting, "leaf override")
    except PathError:
        path, needed = resolve(text, nodes, "leaf override")[0], "lists" if leaf.reads_lists else "scalars"
        raise PathError(f"the leaf for '{text}' needs {needed}, but {format_path(path)} has none") from None
    if leaf is WeightLeaf and not all(any(isinstance(step, Wild) for step in path) for path in paths):
        raise PathError(
            f"'{text}' is in no list, so it has no item to weigh; for documents, use a sample weight"
        )
    return paths


@dataclass
class _Suggestion:
    documents: int
    is_varied: bool
    recurs: bool
    overrides: dict[Path, list[OneLeaf]] = field(default_factory=dict)
    ordered: set[Path] = field(default_factory=set)
    wanted: set[Path] = field(default_factory=set)
    """Paths that lead to an override, and so are kept however rare."""
    choices: dict[Path, Choice] = field(default_factory=dict)
    rare: list[Path] = field(default_factory=list)

    def visit(self, path: Path, stats: PathStats, places: int, ignored: frozenset[Path]) -> None:
        """Choose for `path` and below. `places` is the number of rows of its level."""
        choice = self.choices[path] = Choice()
        may_recur = (lambda _: True) if path in self.overrides else is_plain
        values = Values(stats, path, self.documents, may_recur if self.recurs else None)
        if path in self.overrides:
            choice.leaves = [fitted(spec, values) for spec in self.overrides[path]]
            choice.reason = "as asked"
        elif values.total or (stats.items and path not in self.wanted):
            self._choose(choice, values, always=values.total == places)
        if stats.items and (not choice.leaves or (*path, Wild.ITEMS) in self.wanted):
            self._visit_items(path, stats, ignored)
            return
        if stats.keys and stats.values:
            self._visit_map(path, stats.keys, stats.values, ignored)
            return
        for key, child in sorted(stats.fields.items()):
            left = advance(ignored, key)
            if () in left:
                self.choices[*path, key] = Choice(reason="dropped", used=False)
            elif self._is_rare((*path, key), child):
                self.rare.append((*path, key))
            else:
                self.visit((*path, key), child, places, left)
        below = [self.choices[*path, key] for key in stats.fields if (*path, key) in self.choices]
        choice.used = bool(choice.leaves or below)
        if not choice.used and not choice.reason:
            choice.reason = "nothing to learn from" if stats.fields else VACANT

    def _visit_map(self, path: Path, keys: PathStats, values: PathStats, ignored: frozenset[Path]) -> None:
        choice, left = self.choices[path], advance(ignored, Wild.VALUES)
        if () in left:
            choice.used, choice.reason = bool(choice.leaves), "dropped"
            return
        choice.reason = choice.reason or "keys are data"
        if () in advance(ignored, Wild.KEYS):
            self.choices[*path, Wild.KEYS] = Choice(reason="dropped", used=False)
        else:
            self.visit((*path, Wild.KEYS), keys, keys.present, frozenset())
        self.visit((*path, Wild.VALUES), values, keys.present, left)

    def _choose(self, choice: Choice, values: Values, always: bool) -> None:
        settled = always and self.documents >= ENOUGH_DOCUMENTS
        if settled and len(values.distinct) == 1:
            choice.reason = "constant"
            return
        choice.leaves, choice.reason = best_leaves(values)
        if settled and [type(leaf) for leaf in choice.leaves] == [PresenceLeaf]:
            choice.leaves = []

    def _is_rare(self, path: Path, stats: PathStats) -> bool:
        if not self.is_varied or path in self.wanted:
            return False
        return stats.first == stats.last or stats.present + stats.nulls < min(10, self.documents // 200)

    def _visit_items(self, path: Path, stats: PathStats, ignored: frozenset[Path]) -> None:
        assert stats.items
        item_path, item = (*path, Wild.ITEMS), stats.items
        links = [key for key in recursive_keys(item) if (*item_path, key) not in self.wanted]
        links = (
            links if all(pattern[0] is Wild.DESCEND or pattern[0] not in links for pattern in ignored) else []
        )
        links = [key for key in links if () not in advance(ignored, key)]
        template = with_bags(pooled(item, links)) if links else item
        first = len(self.choices)
        self.visit(item_path, template, template.present + template.nulls, ignored)
        self.choices[item_path].used = True
        if path in self.ordered:
            edges = sorted(
                {round(asinh((max(stats.lengths) + 1) ** (at / BINS) - 1), 2) for at in range(BINS + 1)}
            )
            self.choices[item_path].position = NumericLeaf(edges=tuple(edges))
        if links:
            self.choices[item_path].reason = "recursive"
            self._unroll(item_path, item, links, list(self.choices)[first:])

    def _unroll(self, top: Path, item: PathStats, links: list[str], template: list[Path]) -> None:
        """Repeat the template's choices at every depth that the documents reach."""
        generations = [(top, item)]
        for path, stats in generations:
            for key in links:
                below, link = next_generation(stats, key), (*path, key)
                if below is None and links == [key] and key in stats.fields:
                    below = PathStats()  # the deepest lists are empty, and still have a place
                if below is None or (len(links) > 1 and self._is_rare(link, below)):
                    continue
                self.choices[link] = Choice(shares=None if path == top else (*top, key))
                for own in template:
                    repeat = replace(
                        self.choices[own], leaves=[], position=None, shares=self.choices[own].shares or own
                    )
                    self.choices[*link, Wild.ITEMS, *own[len(top) :]] = repeat
                generations.append(((*link, Wild.ITEMS), below))
