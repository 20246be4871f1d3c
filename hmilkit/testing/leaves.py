"""Checks for a `LeafCase`. They run the leaf as training and serving do, inside a small network."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import torch

from hmilkit.leaves.contract import Leaf, Suitability
from hmilkit.leaves.suggest import suggest_extractor
from hmilkit.nn.network import Network
from hmilkit.nn.reflect import reflect
from hmilkit.schema.infer import infer_schema
from hmilkit.schema.values import Values
from hmilkit.testing import inputs
from hmilkit.testing.cases import ODD_VALUES, InputCase, LeafCase
from hmilkit.testing.checks import ConformanceError, remade_from_json, require, require_close
from hmilkit.testing.torch_tools import require_finite_gradients, seeded
from hmilkit.tree.paths import parse_path

_PATH = "rows[*].value"
"""Inside a list, where every kind of leaf may stand."""


def _documents(values: Sequence[Any]) -> list[dict[str, Any]]:
    return [{"rows": [{"value": value}]} for value in values]


def _values(examples: Sequence[Any]) -> Values:
    """Each example is in several documents, so that it can enter a vocabulary."""
    schema = infer_schema(_documents(examples) * 3)
    path = parse_path(_PATH)
    return Values(schema.nodes[path], path, schema.documents, may_recur=lambda _: True)


def fitted(case: LeafCase) -> Leaf:
    """The case's leaf, fitted to its values."""
    return case.leaf.fit(_values(case.values), **case.options)


def _network(case: LeafCase, leaf: Leaf) -> Network:
    extractor = suggest_extractor(infer_schema(_documents(case.values)), leaves={_PATH: leaf})
    return seeded(lambda: reflect(extractor, width=32, members=1))


def _vectors(network: Network, values: Sequence[Any]) -> torch.Tensor:
    return network(network.extractor(_documents(values)))


def _odd_values(case: LeafCase) -> list[Any]:
    if not case.leaf.reads_lists:
        return ODD_VALUES
    example = list(case.values[0])
    return [example[1:], example * 2, *([odd, *example[1:]] for odd in (None, *ODD_VALUES))]


def check_suitability(case: LeafCase) -> None:
    """On values of any kind, `suitability` gives None or a score from 0 to 1, and an offer can be fitted."""
    odd = _odd_values(case)
    for examples in (case.values, odd, [*case.values, *odd], *([value] for value in odd)):
        values = _values(examples)
        offer = case.leaf.suitability(values)
        require(
            offer is None or (isinstance(offer, Suitability) and 0 <= offer.score <= 1 and offer.reason),
            f"expected None, or a Suitability with a score from 0 to 1 and a reason, but got {offer!r}",
        )
        if offer and offer.score:
            case.leaf.fit(values)


def check_features(case: LeafCase) -> None:
    """The inputs can use the examples, and `encode` gives finite features of the declared shape."""
    leaf = fitted(case)
    for value in case.values:
        usable = any(source.convert(value) is not None for source in leaf.inputs())
        require(usable, f"none of its inputs can use the example {value!r:.60}")
    require(_vectors(_network(case, leaf), case.values).isfinite().all(), "its features are not finite")


@torch.no_grad()
def check_batch_independence(case: LeafCase) -> None:
    """A value gives the same alone as among others, in any order."""
    network = _network(case, fitted(case))
    values = list(case.values)
    alone = torch.cat([_vectors(network, [value]) for value in values])
    for together in (_vectors(network, values), _vectors(network, values[::-1]).flip(0)):
        require_close(together, alone, "a value's features depend on the other values")


@torch.no_grad()
def check_missing_values(case: LeafCase) -> None:
    """A batch in which the path has no value at all is taken."""
    network = _network(case, fitted(case))
    among = _vectors(network, [None, *case.values])[:1]
    require_close(_vectors(network, [None]), among, "a missing value's vector depends on the other values")


@torch.no_grad()
def check_mistyped_values(case: LeafCase) -> None:
    """Values of any kind or size give finite features, and never an exception."""
    leaf = fitted(case)
    for source in leaf.inputs():
        inputs.check_mistyped_values(InputCase(source, []))
    network = _network(case, leaf)
    odd: list[Any] = [*_odd_values(case), {"a": 1}, [[], {}]]
    for value in odd:
        try:
            vectors = _vectors(network, [value])
        except Exception as error:
            raise ConformanceError(f"{value!r:.60} raises {error!r}") from error
        require(vectors.isfinite().all(), f"the features of {value!r:.60} are not finite")


def check_finite_gradients(case: LeafCase) -> None:
    """Gradients are finite, those of the leaf's own parameters included."""
    network = _network(case, fitted(case))
    for description, values in (("its examples", case.values), ("odd values", _odd_values(case))):
        require_finite_gradients(network, _vectors(network, [None, *values]), description)


@torch.no_grad()
def check_settings(case: LeafCase) -> None:
    """The fields are JSON values, and a leaf made from them gives the same features."""
    leaf = fitted(case)
    original = _vectors(_network(case, leaf), case.values)
    remade = _vectors(_network(case, remade_from_json(leaf)), case.values)
    require_close(remade, original, "it holds state outside its fields")


@torch.no_grad()
def check_per_path(case: LeafCase) -> None:
    """`encode` reads no field in `per_path`, since one leaf's `encode` serves all paths of its group."""
    leaf = copy(fitted(case))
    read = set()
    require(
        set(leaf.per_path) <= vars(leaf).keys(), f"per_path must be a tuple of field names: {leaf.per_path!r}"
    )

    def watch(self: Leaf, name: str) -> Any:
        read.add(name)
        return object.__getattribute__(self, name)

    leaf.__class__ = type(case.leaf.__name__, (case.leaf,), {"__getattribute__": watch})
    network = _network(case, leaf)
    batch = network.extractor(_documents(case.values))
    read.clear()
    network(batch)
    names = ", ".join(sorted(read & set(leaf.per_path)))
    require(not names, f"encode reads {names}, which is in per_path: pass it through constants()")
