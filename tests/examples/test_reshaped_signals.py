"""Signals inside reshaped parts are learned by default, and served alike by torch, Predictor and Node."""

import json
import random

import numpy as np
import pytest

import hmilkit as hk
from hmilkit.runtime import Predictor
from tests.examples.test_node import assert_all_agree
from tests.examples.test_node import pytestmark as needs_node

SIGNALS = ["tag", "text", "map", "tree"]


def chain(rng, depth, last):
    """Only the last generation may be `last`."""
    below = [chain(rng, depth - 1, last)] if depth else []
    return {"program": rng.choice(["sh", "make"]) if depth else last, "children": below}


def incident(rng, depths):
    """Each signal gives one of the labels. Its neighbours have the same range, so pooling would hide it."""
    cost, amount, loss = (rng.choice([rng.uniform(0, 45), rng.uniform(55, 100)]) for _ in range(3))
    last = rng.choice(["miner", "sh"])
    tags = {
        "cost": cost,
        "age": rng.uniform(0, 100),
        "size": rng.uniform(0, 100),
        f"t{rng.randrange(400)}": 1,
    }
    order = {"order": {"total_amount": amount, "fee": rng.uniform(0, 100)}}
    applies = [cost > 50, amount > 50, loss > 50, last == "miner"]
    return {
        "Tags": [{"TagKey": key, "TagValue": str(value)} for key, value in tags.items()],
        "message": json.dumps({"body": json.dumps(order)}),
        "link": {
            "loss": loss,
            "jitter": rng.uniform(0, 100),
            f"peer{rng.randrange(900)}": rng.uniform(0, 100),
        },
        "processes": [chain(rng, rng.choice(depths), last)],
        "y": [signal for signal, own in zip(SIGNALS, applies, strict=True) if own],
    }


def incidents(count, seed, depths=(0, 1, 2)):
    rng = random.Random(seed)
    return [incident(rng, depths) for _ in range(count)]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    path = tmp_path_factory.mktemp("reshaped") / "model.onnx"
    model = hk.fit(incidents(900, 0), "y", members=1, epochs=15, progress=False)
    model.export_onnx(path)
    return model, path


@pytest.mark.parametrize("signal", SIGNALS)
def test_the_exported_model_finds_the_signal(served, signal):
    documents = incidents(200, 1, depths=(3, 4, 9))
    found = [signal in labels for labels in Predictor(served[1]).predict(documents)]
    assert np.mean(np.equal(found, [signal in each["y"] for each in documents])) > 0.95


def test_explanations_name_the_inner_paths(served):
    document = next(each for each in incidents(200, 1, depths=[5]) if each["y"] == SIGNALS)
    paths = {kept.path for kept in served[0].explain(document).paths}
    assert {"Tags.cost", "message.body.order.total_amount", "link.loss"} & paths
    measured = [each.path for each in served[0].importance(incidents(60, 2)).paths]
    assert {"Tags.cost", "message.body.order.total_amount", "link.loss"} <= set(measured)


@needs_node
def test_node_predictor_and_torch_agree(served):
    odd = [
        {"Tags": {"TagKey": "cost", "TagValue": 70}, "message": '{"body": "{\\"order', "link.loss": 80},
        {"Tags": [{"TagKey": "cost"}, None, {"TagKey": "age", "TagValue": 1, "by": "x"}] * 2, "link": []},
        {"message": {"body.order": {"totalAmount": 90}}, "processes": {"children": {"children": [{}, 1]}}},
    ]
    assert_all_agree(*served, odd + incidents(40, 3, depths=(1, 6)))
