"""Times relative to each other, and equal values at two paths."""

import json
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hmilkit as hk
from hmilkit.batch.layout import Layout
from hmilkit.batch.relations import unshared
from hmilkit.extraction.batcher import Batcher
from tests.examples.test_node import assert_all_agree
from tests.examples.test_node import pytestmark as needs_node

QUICK = {"members": 2, "width": 16, "epochs": 15, "progress": False}
VECTORS = json.loads(
    (Path(__file__).parents[2] / "docs" / "manifest-relation-vectors.json").read_text("utf-8")
)
START = datetime(2030, 1, 1, tzinfo=UTC)


def at(seconds):
    return (START + timedelta(seconds=seconds)).isoformat()


def account(rng):
    return f"{rng.getrandbits(64):016x}"


def slow_delivery(rng, y):
    sent = rng.randrange(10**8)
    return {"parcel": {"sent": at(sent)}, "signed": at(sent + rng.randrange(86_400) + (90_000 if y else 0))}


def recent_order(rng, y):
    now = rng.randrange(10**8)
    ages = [rng.randrange(10**6, 10**7) for _ in range(3)] + [rng.randrange(10**5) if y else 10**7]
    return {"asked": at(now), "orders": [{"placed": at(now - age)} for age in rng.sample(ages, 4)]}


def last_state(rng, y):
    start = rng.randrange(10**8)
    states = [*rng.sample(["up", "down", "up", "down", "down" if y else "up"], 5), "up" if y else "down"]
    log = [{"state": state, "when": at(start + 60 * step)} for step, state in enumerate(states)]
    return {"log": rng.sample(log, 6)}


def pays_itself(rng, y):
    payer = account(rng)
    return {"from": payer, "to": {"account": payer if y else account(rng)}}


def allowed_port(rng, y):
    ports = rng.sample(range(1000, 1200), 7)
    return {
        "allowed": ports[:3],
        "flows": [{"port": str(port)} for port in (ports[0 if y else 3], *ports[4:])],
    }


PLANTED = [slow_delivery, recent_order, last_state, pays_itself, allowed_port]


def generated(make, count, seed):
    rng = Random(seed)
    return [make(rng, y) | {"y": "ab"[y]} for y in (rng.random() < 0.5 for _ in range(count))]


@pytest.mark.parametrize("make", PLANTED)
def test_a_planted_relation_is_learned(make):
    model = hk.fit(generated(make, 900, 0), "y", **QUICK)
    assert model.evaluate(generated(make, 300, 1))["accuracy"] > 0.95


def test_relations_that_tell_nothing_are_left_out():
    def make(rng, y):
        return {"hint": y} | slow_delivery(rng, rng.random() < 0.5) | pays_itself(rng, rng.random() < 0.5)

    extractor = hk.fit(generated(make, 600, 0), "y", **QUICK | {"epochs": 1}).extractor
    assert not extractor.layout.relations
    assert not extractor["from"].used


@cache
def model_of_all():
    def make(rng, y):
        return {own.__name__: own(rng, y) for own in PLANTED[1:]}

    return hk.fit(generated(make, 300, 0), "y", **QUICK | {"epochs": 2, "width": 4}), generated(make, 300, 1)


def test_relations_are_saved_and_a_document_gets_the_same_alone(tmp_path):
    model, documents = model_of_all()
    assert {relation.kind for _, relation in model.extractor.layout.relations} == {
        "since",
        "before_latest",
        "equals",
    }
    model.save(tmp_path / "model.hmil")
    alone = np.concatenate(list(map(hk.load(tmp_path / "model.hmil").predict_proba, documents[:20])))
    np.testing.assert_allclose(alone, model.predict_proba(documents)[:20], atol=1e-5)


@needs_node
def test_the_export_and_the_client_follow(tmp_path):
    model, documents = model_of_all()
    model.export_onnx(tmp_path / "model.onnx")
    odd = {"last_state": {"log": [{"when": "never"}, {}]}, "pays_itself": {"from": 7, "to": {"account": "7"}}}
    assert_all_agree(model, tmp_path / "model.onnx", [*documents[:40], odd, {}])


def numbers_of(documents):
    """For each kind of relation in the test vectors' layout, the number of each item."""
    layout = Layout.from_json(VECTORS["layout"])
    batch = Batcher(layout)(hk.read(documents).chunks())
    levels = unshared(layout, batch.levels)
    return {
        relation.kind: [
            batch.groups[slot.encoding.group].inputs[0][cell - 1] if cell else None
            for cell in levels[relation.own.level].cells[:, slot.column]
        ]
        for slot, relation in layout.relations
    }


def test_the_vectors():
    assert numbers_of(VECTORS["documents"]) == VECTORS["numbers"]


@given(
    st.lists(
        st.tuples(
            st.none() | st.integers(0, 5),
            st.sampled_from([None, "a", "b"]),
            st.lists(st.tuples(st.none() | st.integers(0, 5), st.sampled_from([None, "a", "b"])), max_size=4),
        ),
        min_size=1,
        max_size=5,
    ),
    st.sampled_from([1, 70]),
    st.booleans(),
)
def test_relations_equal_a_plain_reference(people, repeats, as_lists_of_one):
    def spelled(seconds):
        return None if seconds is None else [at(seconds)] if as_lists_of_one else at(seconds)

    documents, expected = [], {"since": [], "before_latest": [], "equals": []}
    for asked, home, trips in people * repeats:
        items = [{"left": spelled(left), "city": city} for left, city in trips]
        documents.append({"asked": spelled(asked), "home": home, "trips": items})
        latest = max((left for left, _ in trips if left is not None), default=None)
        for left, city in trips:
            expected["since"].append(None if None in (left, asked) else left - asked)
            expected["before_latest"].append(None if left is None else latest - left)
            expected["equals"].append(None if city is None else float(city == home))
    assert numbers_of(documents) == expected
