"""From a schema to an extractor."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from math import asinh

from hmilkit.errors import PathError
from hmilkit.leaves.choosing import LeafSpec, OneLeaf, best_leaves, fitted, leaf_class, listed
from hmilkit.leaves.extractor import Choice, Extractor
from hmilkit.leaves.numeric import BINS, NumericLeaf
from hmilkit.leaves.presence import PresenceLeaf
from hmilkit.leaves.recursion import next_generation, pooled, recursive_keys
from hmilkit.schema.schema import Schema
from hmilkit.schema.shape import with_bags
from hmilkit.schema.stats import PathStats
from hmilkit.schema.values import Values
from hmilkit.tree.paths import (
    ROOT,
    Path,
    Wild,
    advance,
    format_path,
    matches,
    no_match,
    parse_path,
    resolve,
    without_list_steps,
)

ENOUGH_DOCUMENTS = 20
"""With fewer, no path is judged rare or constant."""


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
    suggestion = _Suggestion(schema.documents)
    for text, spec in (*(leaves or {}).items(), *((text, "weight") for text in as_list(weights))):
        for one in listed(spec):
            for path in _leaf_paths(text, nodes, leaf_class(one).reads_lists):
                suggestion.overrides.setdefault(path, []).append(one)
    for text in as_list(ordered):
        found = resolve(text, [path for path, stats in nodes.items() if stats.items], "ordered list")
        suggestion.ordered.update(found)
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
            steps: list[tuple[Path, PathStats]] = [((key,), child) for key, child in stats.fields.items()]
            if stats.keys and stats.values:
                named = {step for each in left for step in each[:2]} & set(Values(stats.keys).distinct)
                steps += [((step,), stats.values) for step in (*named, Wild.VALUES)]
            stack += [((*path, *step), child, advance(left, *step)) for step, child in steps]
            if stats.items:
                stack.append(((*path, Wild.ITEMS), stats.items, left))
    return found


def _leaf_paths(text: str, nodes: dict[Path, PathStats], reads_lists: bool) -> list[Path]:
    """Where an override applies. A leaf for scalars that is given a list applies to its items."""
    fitting = [path for path, stats in nodes.items() if (stats.items if reads_lists else stats.scalars)]
    pattern = without_list_steps(parse_path(text))
    if not any(matches(pattern, without_list_steps(path)) for path in fitting):
        path = format_path(resolve(text, list(nodes), "leaf override")[0])
        raise PathError(
            f"the leaf for '{text}' needs {'lists' if reads_lists else 'scalars'}, but {path} has none"
        )
    return resolve(text, fitting, "leaf override")


@dataclass
class _Suggestion:
    documents: int
    overrides: dict[Path, list[OneLeaf]] = field(default_factory=dict)
    ordered: set[Path] = field(default_factory=set)
    wanted: set[Path] = field(default_factory=set)
    """Paths that lead to an override, and so are kept however rare."""
    choices: dict[Path, Choice] = field(default_factory=dict)
    rare: list[Path] = field(default_factory=list)

    def visit(self, path: Path, stats: PathStats, places: int, ignored: frozenset[Path]) -> None:
        """Choose for `path` and below. `places` is the number of rows of its level."""
        choice = self.choices[path] = Choice()
        values = Values(stats, path, self.documents)
        if path in self.overrides:
            choice.leaves = [fitted(spec, values) for spec in self.overrides[path]]
            choice.reason = "as asked"
        elif values.total or (stats.items and path not in self.wanted):
            self._choose(choice, values, always=values.total == places)
        if stats.items and (not choice.leaves or (*path, Wild.ITEMS) in self.wanted):
            self._visit_items(path, stats, ignored)
            return
        if stats.keys and stats.values:
            choice.reason = choice.reason or "keys are data"
            self.visit((*path, Wild.KEYS), stats.keys, stats.keys.present, frozenset())
            self.visit((*path, Wild.VALUES), stats.values, stats.keys.present, advance(ignored, Wild.VALUES))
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
            choice.reason = "nothing to learn from" if stats.fields else "always null or empty"

    def _choose(self, choice: Choice, values: Values, always: bool) -> None:
        settled = always and self.documents >= ENOUGH_DOCUMENTS
        if settled and len(values.distinct) == 1:
            choice.reason = "constant"
            return
        choice.leaves, choice.reason = best_leaves(values)
        if settled and [type(leaf) for leaf in choice.leaves] == [PresenceLeaf]:
            choice.leaves = []

    def _is_rare(self, path: Path, stats: PathStats) -> bool:
        if self.documents < ENOUGH_DOCUMENTS or path in self.wanted:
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
                if below is None or (len(links) > 1 and self._is_rare(link, below)):
                    continue
                self.choices[link] = Choice(shares=None if path == top else (*top, key))
                for own in template:
                    repeat = replace(
                        self.choices[own], leaves=[], position=None, shares=self.choices[own].shares or own
                    )
                    self.choices[*link, Wild.ITEMS, *own[len(top) :]] = repeat
                generations.append(((*link, Wild.ITEMS), below))
