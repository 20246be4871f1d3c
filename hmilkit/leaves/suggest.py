"""From a schema to an extractor."""

import logging
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from math import asinh
from typing import NamedTuple

from hmilkit.errors import PathError
from hmilkit.extraction.constants import mark_of
from hmilkit.leaves import blind
from hmilkit.leaves.categorical import CategoricalLeaf
from hmilkit.leaves.choosing import LeafSpec, OneLeaf, check_reads, fitted, leaf_class, listed
from hmilkit.leaves.contract import Leaf
from hmilkit.leaves.extractor import VACANT, Choice, Extractor
from hmilkit.leaves.identifiers import is_plain
from hmilkit.leaves.numeric import BINS, NumericLeaf
from hmilkit.leaves.presence import PresenceLeaf
from hmilkit.leaves.recursion import next_generation, pooled, recursive_keys, with_chains_as_bags
from hmilkit.leaves.trials import BAG, RARE_PATH, Trials
from hmilkit.leaves.vector import may_be_a_set
from hmilkit.leaves.weight import WeightLeaf
from hmilkit.schema.infer import check_drops
from hmilkit.schema.omissions import as_list, counted_below, drop_pattern, find_keys
from hmilkit.schema.schema import ENOUGH_DOCUMENTS, Schema
from hmilkit.schema.shape import with_bags
from hmilkit.schema.stats import PathStats
from hmilkit.schema.values import Values
from hmilkit.schema.wishes import MAP, OBJECT, Wishes
from hmilkit.tree.documents import TEXT_KEY
from hmilkit.tree.paths import ROOT, Path, Step, Wild, advance, format_path, resolve

log = logging.getLogger("hmilkit")


def suggest_extractor(
    schema: Schema,
    *,
    drop: Iterable[str] = (),
    leaves: Mapping[str, LeafSpec] | None = None,
    ordered: Iterable[str] = (),
    weights: Iterable[str] = (),
    hide: Iterable[Path] = (),
    bags: Iterable[str] = (),
    trials: Trials | None = None,
) -> Extractor:
    """Choose how to encode each path. Print the result to see each choice with its reason.

    Args:
        schema: From `infer_schema`.
        drop: Paths that are never read. Give those inside a map to `infer_schema` instead, or the leaves
            that would share their statistics are not fitted.
        leaves: The leaf or leaves for a path: a name, a class, a fitted leaf or `{"name": ..., **options}`.
            For an object, "map" says that all its keys are data, and "object" that none is.
        ordered: Lists whose items get their position as a feature.
        weights: Number fields that weigh their item in its bag.
        hide: Like `drop`, but already parsed and not required to match, for the target and its like. An
            object or list that holds nothing but such a key counts as absent.
        bags: Lists and maps that must stay whole bags, so that `reflect` can be given their aggregation.
        trials: For `fit`, which tries further readings against the labels. Here they are only named.
    """
    drop = as_list(drop)
    hide = list(hide)
    wishes = Wishes.of(leaves, [*as_list(ordered), *as_list(weights), *as_list(bags)])
    root = with_bags(schema.shaped(wishes.ignoring([*map(drop_pattern, drop), *hide])))
    nodes = dict(with_chains_as_bags(root).walk())
    omissions = schema.omissions
    suggestion = _Suggestion(schema, trials or Trials())
    lists = {path: stats for path, stats in nodes.items() if stats.items}
    scalars = {path: stats for path, stats in nodes.items() if stats.scalars}
    for text, spec in (*(leaves or {}).items(), *((text, "weight") for text in as_list(weights))):
        if spec in (MAP, OBJECT):
            resolve(text, [path for path, stats in nodes.items() if stats.objects], f"the {spec}")
            continue
        for one in () if omissions.covers(text) else listed(spec):
            leaf = leaf_class(one)
            for path in _leaf_paths(text, nodes, lists if leaf.reads_lists else scalars, leaf):
                suggestion.overrides.setdefault(path, []).append(one)
    for text in as_list(ordered):
        if not omissions.covers(text):
            suggestion.ordered.update(resolve(text, lists, "ordered list"))
    suggestion.wanted = {
        p[:end] for p in (*suggestion.overrides, *suggestion.ordered) for end in range(len(p) + 1)
    }
    check_drops(drop, schema)
    dropped = [*map(drop_pattern, drop), *omissions.dropped]
    hidden = list(dict.fromkeys([*hide, *omissions.hidden]))
    # Where the schema lacks the hidden values, `hide` only adds the lists around them.
    counted = frozenset(dropped if omissions.hidden else dropped + hidden).difference(omissions.patterns)
    suggestion.visit((), root, schema.documents, _Patterns(frozenset(dropped + hidden), counted))
    suggestion.choices[()].used = True
    return Extractor(suggestion.choices, dropped, suggestion.rare, hidden)


def _leaf_paths(
    text: str, nodes: Collection[Path], fitting: Collection[Path], leaf: type[Leaf]
) -> list[Path]:
    """Where an override applies. A leaf for scalars that is given a list applies to its items."""
    try:
        paths = resolve(text, fitting, "leaf override")
    except PathError:
        path = resolve(text, nodes, "leaf override")[0]
        needed = "lists" if leaf.reads_lists else "scalars"
        raise PathError(f"the leaf for '{text}' needs {needed}, but {format_path(path)} has none") from None
    if leaf is WeightLeaf and not all(any(isinstance(step, Wild) for step in path) for path in paths):
        raise PathError(
            f"'{text}' is in no list, so it has no item to weigh; for documents, use a sample weight"
        )
    return paths


class _Patterns(NamedTuple):
    """What is left, at some path, of the patterns of keys that are never read."""

    ignored: frozenset[Path]
    counted: frozenset[Path]
    """Those whose values the schema counted all the same."""

    @property
    def is_tainted(self) -> bool:
        """Whether the path's statistics may hold values that must reach no model."""
        return ROOT in self.counted or (TEXT_KEY,) in self.counted - self.ignored

    def below(self, stats: PathStats, step: Step) -> "_Patterns":
        """What is left after a step from `stats`."""
        return _Patterns(advance(self.ignored, step), counted_below(self.counted, stats, step))


@dataclass
class _Suggestion:
    schema: Schema
    trials: Trials
    overrides: dict[Path, list[OneLeaf]] = field(default_factory=dict)
    ordered: set[Path] = field(default_factory=set)
    wanted: set[Path] = field(default_factory=set)
    """Paths that lead to an override, and so are kept however rare."""
    choices: dict[Path, Choice] = field(default_factory=dict)
    rare: list[Path] = field(default_factory=list)

    def visit(self, path: Path, stats: PathStats, places: int, patterns: _Patterns) -> None:
        """Choose for `path` and below. `places` is the number of rows of its level."""
        if ROOT in patterns.ignored:
            self.choices[path] = Choice(reason="dropped", used=False)
            return
        choice = self.choices[path] = Choice(reshape=stats.reshape)
        if (TEXT_KEY,) in patterns.ignored and not stats.items:
            stats = replace(stats, scalars={})
            choice.reason = "its text is dropped"
        if stats.reshape.json and any(find_keys(pattern, stats) for pattern in patterns.ignored):
            choice.reshape = replace(stats.reshape, guarded=True)
            stats = replace(stats, scalars={}) if patterns.counted else stats  # broken JSON may show the key
        may_recur = (lambda _: True) if path in self.overrides else is_plain
        values = Values(stats, path, self.schema.documents, may_recur if self.schema.recurs else None)
        if path in self.overrides:
            choice.leaves = [self._asked(spec, path, values, patterns) for spec in self.overrides[path]]
            choice.reason = "as asked"
        elif patterns.is_tainted:
            choice.leaves = blind.blind_leaves(values)
            choice.reason = blind.REASON if choice.leaves else ""
        elif values.total or (stats.items and path not in self.wanted):
            self._choose(path, values, always=values.total == places)
        if patterns.is_tainted and choice.leaves:
            log.warning("%s: %s; %s", values.path, blind.REASON, blind.REMEDY)
        if stats.items and self._is_bag(path, values):
            self._visit_items(path, stats, patterns)
            return
        if patterns.is_tainted and stats.fields:
            stats = self._unnamed(path, stats)
        if stats.objects and ROOT in advance(patterns.ignored, Wild.VALUES) and not stats.fields:
            choice.used = bool(choice.leaves)
            choice.reason = "dropped"
            return
        for key, child in sorted(stats.fields.items()):
            left = patterns.below(stats, key)
            if ROOT not in left.ignored and self._is_rare((*path, key), child):
                self.rare += [] if stats.keys else [(*path, key)]
            else:
                self.visit((*path, key), child, places, left)
        if stats.keys:
            self._visit_map(path, stats, patterns)
            return
        below = [self.choices[*path, key] for key in stats.fields if (*path, key) in self.choices]
        choice.used = bool(choice.leaves or below)
        if not choice.used and not choice.reason:
            choice.reason = "nothing to learn from" if stats.fields else VACANT

    def _asked(self, spec: OneLeaf, path: Path, values: Values, patterns: _Patterns) -> Leaf:
        leaf = fitted(spec, Values(PathStats(), path) if patterns.is_tainted else values)
        if patterns.is_tainted and isinstance(leaf, CategoricalLeaf) and not leaf.vocabulary:
            raise blind.cannot_fit(path)
        has_many = values.documents >= ENOUGH_DOCUMENTS and len(self.overrides[path]) == 1
        check_reads(leaf, values, has_many)
        return leaf

    def _unnamed(self, path: Path, stats: PathStats) -> PathStats:
        """An object as a map, since its keys may be part of a dropped value."""
        if any((*path, key) in self.wanted for key in stats.fields):
            raise blind.cannot_fit(path)
        folded = PathStats().absorb(stats)
        for child in folded.fields.values():
            child.is_apart = False
        folded.fold()
        return with_bags(folded)

    def _visit_map(self, path: Path, stats: PathStats, patterns: _Patterns) -> None:
        assert stats.keys
        assert stats.values
        choice = self.choices[path]
        choice.reason = choice.reason or "keys are data"
        left = patterns.below(stats, Wild.VALUES)
        for rest in counted_below(patterns.ignored, stats, Wild.VALUES) - left.ignored:
            if rest[-1:] == (Wild.KEYS,):
                raise PathError(
                    f"{format_path(path)} is a map, so keys cannot be dropped under just one of its keys: "
                    f"drop {format_path((*path, Wild.VALUES, *rest))}, or that key itself"
                )
        self.visit((*path, Wild.KEYS), stats.keys, stats.keys.present, patterns.below(stats, Wild.KEYS))
        self.visit((*path, Wild.VALUES), stats.values, stats.keys.present - stats.values.nulls, left)

    def _choose(self, path: Path, values: Values, always: bool) -> None:
        choice = self.choices[path]
        settled = always and values.documents >= ENOUGH_DOCUMENTS
        if settled and len(values.distinct) == 1:
            choice.reason = "constant"
            choice.constant = mark_of(values.distinct[0])
            return
        choice.leaves, choice.reason = self.trials.leaves(path, values)
        choice.relations = self.trials.relations.get(path, [])
        if settled or len(choice.leaves) > 1:
            choice.leaves = [leaf for leaf in choice.leaves if type(leaf) is not PresenceLeaf]

    def _is_rare(self, path: Path, stats: PathStats) -> bool:
        if not self.schema.is_varied or path in self.wanted:
            return False
        if stats.first == stats.last:
            return True
        is_scarce = stats.present + stats.nulls < min(10, self.schema.documents // 200)
        return is_scarce and not self._admits_rare(path)

    def _admits_rare(self, path: Path) -> bool:
        """What lies below a rare path stands or falls with it."""
        above = any((path[:end], RARE_PATH) in self.trials.tried for end in range(len(path)))
        return above or self.trials.admits(path, RARE_PATH)

    def _is_bag(self, path: Path, values: Values) -> bool:
        """Whether the items are read, as well as or in place of the whole lists."""
        choice = self.choices[path]
        if (*path, Wild.ITEMS) in self.wanted or not (
            choice.leaves and (path in self.overrides or values.fixed_length)
        ):
            return True
        if path in self.overrides or not may_be_a_set(values):
            return False
        if not (admitted := self.trials.admits(path, BAG)):
            choice.reason += f"; {self.trials.refusal(path, BAG)}"
        return admitted

    def _visit_items(self, path: Path, stats: PathStats, patterns: _Patterns) -> None:
        assert stats.items
        item_path = (*path, Wild.ITEMS)
        item = stats.items
        ignored = patterns.ignored
        links = [key for key in recursive_keys(item) if (*item_path, key) not in self.wanted]
        links = [key for key in links if ROOT not in advance(ignored, key)]
        if patterns.is_tainted or any(advance(ignored, key) - ignored for key in links):
            links = []  # one choice cannot serve depths of which only some have a key dropped
        template = with_bags(pooled(item, links)) if links else item
        first = len(self.choices)
        self.visit(item_path, template, template.present + template.nulls, patterns)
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
        """Repeat the template's choices at every depth that the documents reach. Deeper items are lifted."""
        generations = [(top, item)]
        lifted: dict[Path, list[str]] = {}
        for path, stats in generations:
            for key in links:
                below = next_generation(stats, key)
                link = (*path, key)
                if below is None and links == [key] and key in stats.fields:
                    below = PathStats()  # the deepest lists are empty, and still have a place
                if below is None or (len(links) > 1 and self._is_rare(link, below)):
                    lifted.setdefault(path, []).append(key)
                    continue
                self.choices[link] = Choice(shares=None if path == top else (*top, key))
                for own in template:
                    repeat = replace(
                        self.choices[own], leaves=[], position=None, shares=self.choices[own].shares or own
                    )
                    self.choices[*link, Wild.ITEMS, *own[len(top) :]] = repeat
                generations.append(((*link, Wild.ITEMS), below))
        for path, keys in lifted.items():
            self.choices[path].reshape = replace(self.choices[path].reshape, lifted=tuple(keys))
