"""Chooses the leaves of one path: by asking every registered leaf, or as the user said."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any, NamedTuple

from hmilkit.errors import HmilkitError, PluginError
from hmilkit.inputs.coercions import looks_numeric, to_number
from hmilkit.inputs.contract import Input
from hmilkit.inputs.standard import STANDARD_INPUTS, UNKNOWN, CategoryInput, VectorInput
from hmilkit.leaves.categorical import CategoricalLeaf
from hmilkit.leaves.contract import Leaf, Suitability
from hmilkit.leaves.identifiers import is_counter, is_identifier, is_named_like_a_key
from hmilkit.plugin.registry import default_registry
from hmilkit.schema.summary import is_shortened
from hmilkit.schema.values import Values

OneLeaf = str | type[Leaf] | Leaf | dict[str, Any]
LeafSpec = OneLeaf | Sequence[OneLeaf]
"""A name, a class, a fitted leaf, `{"name": ..., option: ...}`, or a list of those."""

_ALONGSIDE = 0.1
log = logging.getLogger("hmilkit")


class Offer(NamedTuple):
    """A fitted leaf for a path, or with none, the reason why one declined."""

    leaf: Leaf | None
    reason: str
    on_trial: bool = False
    identifies: bool = False
    """The values may do no more than name their documents."""


def offers_for(values: Values) -> list[Offer]:
    """The leaves that suit the scalars, or the whole lists where there are none."""
    bids: list[tuple[Suitability, type[Leaf]]] = []
    for component in default_registry().components("leaf").values():
        if component.reads_lists == (not values.total):
            with _passing_over(component, values):
                if (bid := component.suitability(values)) is not None:
                    bids.append(
                        (Suitability(float(bid.score), str(bid.reason), bool(bid.on_trial)), component)
                    )
    identifies = bool(values.total) and (is_identifier(values) or is_named_like_a_key(values))
    offers = []
    best = 0.0
    for (score, reason, on_trial), component in sorted(bids, key=lambda bid: -bid[0].score):
        if score <= 0:
            log.warning("%s: %s", values.path, reason)
            offers.append(Offer(None, reason))
        elif on_trial or score >= best - _ALONGSIDE - 1e-9:
            with _passing_over(component, values):
                leaf = component.fit(values)
                sources = leaf.inputs()
                if all(type(source) in STANDARD_INPUTS for source in sources):
                    is_doubtful = identifies and sources[0].tensor == "number"
                    if is_doubtful and is_counter(values):
                        continue
                    if is_doubtful and (is_named_like_a_key(values) or values.share(looks_numeric) < 0.5):
                        on_trial = True
                    best = best if on_trial else max(best, score)
                    offers.append(Offer(leaf, reason, on_trial, identifies))
    return offers


@contextmanager
def _passing_over(component: type[Leaf], values: Values) -> Iterator[None]:
    """A leaf that nobody asked for must not stop the others."""
    try:
        yield
    except Exception as error:
        log.warning("the leaf '%s' failed on %s and is passed over: %r", component.name, values.path, error)


def listed(spec: LeafSpec) -> list[OneLeaf]:
    """An override as a list of leaves."""
    return list(spec) if isinstance(spec, list | tuple) else [spec]  # type: ignore[list-item]


def leaf_class(spec: OneLeaf) -> type[Leaf]:
    """The class that an override names."""
    if isinstance(spec, Leaf):
        return type(spec)
    if isinstance(spec, type) and issubclass(spec, Leaf):
        return spec
    if isinstance(spec, str | dict):
        return default_registry().get("leaf", spec if isinstance(spec, str) else spec.get("name", ""))
    raise PluginError(f"{spec!r} is not a leaf: give a name, a Leaf class or instance, or a dict with a name")


def check_reads(leaf: Leaf, values: Values, has_many: bool) -> None:
    """Refuse a leaf that was asked for and can use none of the values.

    `has_many` says that it is the only leaf, with enough documents for a category to repeat.
    """
    if has_many and isinstance(leaf, CategoricalLeaf) and not leaf.vocabulary:
        raise HmilkitError(
            f"the leaf '{leaf.name}' knows none of the values at {values.path}, since a category needs two "
            "documents: give it a vocabulary, give the path another leaf, or drop it"
        )
    if not any(_reads_any(source, values, leaf.reads_lists) for source in leaf.inputs()):
        kinds = " and ".join(values.items.kinds if leaf.reads_lists else values.kinds)
        raise HmilkitError(
            f"the leaf '{leaf.name}' reads none of the values at {values.path} (of kind {kinds}), "
            "so it could learn nothing: give the path another leaf, or drop it"
        )


def _reads_any(source: Input, values: Values, whole_lists: bool) -> bool:
    if whole_lists:
        if not isinstance(source, VectorInput):
            return True  # the schema holds no lists to try a plugin's input on
        has_numbers = any(to_number(item) is not None for item in values.items.distinct)
        return has_numbers and source.size in values.lengths
    is_partial = values.counts.sum() < values.total or any(map(is_shortened, values.distinct))
    if is_partial and getattr(source, "pattern", None):
        return True  # the match may lie in what the schema did not keep
    results = (result for result in map(source.convert, values.distinct) if result is not None)
    if isinstance(source, CategoryInput) and source.vocabulary:
        return any(result != UNKNOWN for result in results)
    return any(True for _ in results)


def fitted(spec: OneLeaf, values: Values) -> Leaf:
    """The leaf that an override asks for."""
    if isinstance(spec, Leaf):
        return copy(spec)
    options = {key: value for key, value in spec.items() if key != "name"} if isinstance(spec, dict) else {}
    try:
        return leaf_class(spec).fit(values, **options)
    except TypeError as error:
        raise HmilkitError(
            f"cannot fit the leaf '{leaf_class(spec).name}' to {values.path}: {error}"
        ) from error
