"""The fused network gives the outputs and gradients of the per-document one."""

import random

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import hmilkit as hk
from hmilkit.nn.aggregations import AGGREGATIONS
from tests.nn.reference import Reference
from tests.strategies import Shape, seeds, shapes

NAMES = [aggregation.name for aggregation in AGGREGATIONS]
ROWS = [5, 0, 3, 3, 1]


def record(**fields):
    return Shape("object", tuple(fields.values()), tuple(fields))


def bag(shape):
    return Shape("list", (shape,))


WORD, FRACTION = Shape("word"), Shape("fraction")
LINES = record(note=Shape("text"), lines=bag(record(count=Shape("integer"), price=FRACTION, tags=bag(WORD))))


def check(shape, seed=0, drift=0.05, choices=None, **architecture):
    extractor = hk.suggest_extractor(hk.infer_schema(shape.documents(40, seed)), **(choices or {}))
    if architecture.get("layers") == "some":
        rng, paths = random.Random(seed), [node.name for node in extractor.layout.nodes]
        architecture["layers"] = {
            path: rng.choice(["plain", "dense"]) for path in paths if rng.random() < 0.4
        }
    torch.manual_seed(seed)
    network = hk.reflect(extractor, width=4, **architecture)
    with torch.no_grad():
        for parameter in network.parameters():  # biases and aggregations start at zero, which hides faults
            parameter += 0.2 * torch.randn_like(parameter)
    documents = shape.documents(6, seed + 1, drift)
    chosen = [documents[row] for row in ROWS]
    upstream = torch.randn(len(ROWS), network.out_features)

    def with_gradients(output):
        parameters = list(network.parameters())
        gradients = torch.autograd.grad(output, parameters, upstream, materialize_grads=True)
        return [output, *gradients]

    expected = with_gradients(Reference(network)(chosen))
    whole = extractor(documents)
    for batch in (extractor(chosen), whole[ROWS]):
        torch.testing.assert_close(with_gradients(network(batch)), expected, atol=2e-4, rtol=2e-3)
    return extractor


@given(
    shapes(),
    seeds,
    st.sampled_from([1, 2]),
    st.lists(st.sampled_from(NAMES), min_size=1, max_size=3, unique=True),
    st.sampled_from([None, "some"]),
)
@settings(max_examples=40)
def test_generated_schemas(shape, seed, members, aggregation, layers):
    check(shape, seed, members=members, aggregation=aggregation, layers=layers)


@pytest.mark.parametrize("members", [1, 2])
@pytest.mark.parametrize("name", NAMES)
def test_each_aggregation_plain_and_weighted(name, members):
    check(LINES, aggregation=name, members=members)
    check(LINES, 1, aggregation=name, members=members, choices={"weights": ["lines[*].count"]})


@pytest.mark.parametrize("members", [1, 2])
def test_ordered_bags_and_aggregations_by_path(members):
    choices = {"ordered": ["lines", "lines[*].tags"]}
    check(LINES, choices=choices, members=members, aggregations={"lines[*].tags": ["max", "lse"]})


@pytest.mark.parametrize("members", [1, 2])
@pytest.mark.parametrize("layers", [None, "some"])
def test_maps(members, layers):
    shape = record(deps=Shape("map", (record(version=WORD, extras=bag(WORD)),)))
    assert check(shape, members=members, layers=layers)["deps"].reason == "keys are data"


@pytest.mark.parametrize("members", [1, 2])
@pytest.mark.parametrize("layers", [None, {"kids[*]": "residual", "kids[*].own": "dense"}])
def test_recursion(members, layers):
    shape = Shape("tree", (record(name=WORD, files=bag(FRACTION)),))
    extractor = check(shape, members=members, layers=layers, aggregation=["mean", "max"])
    assert extractor["kids[*].kids[*].own.name"] is extractor["kids[*].own.name"]


def test_layers_that_change_the_width():
    def narrow(width):
        return torch.nn.Sequential(torch.nn.Linear(width, 3), torch.nn.Tanh())

    check(LINES, layers={"lines[*]": narrow, "note": narrow, "$": narrow})
    check(LINES, members=2, layers={"lines[*].tags[*]": narrow})
