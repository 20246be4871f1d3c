import json
import os
import random
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

import hmilkit as hk
from hmilkit.runtime import Predictor
from tests.export.served import apiaries, served
from tests.strategies import SCALARS, Shape, seeds, shapes

CLIENT = Path(__file__).parents[2] / "examples" / "node"
pytestmark = pytest.mark.skipif(
    not (shutil.which("node") and (CLIENT / "node_modules").is_dir()) and "CI" not in os.environ,
    reason="needs Node.js, and `npm ci` in examples/node",
)

LABELLERS = {
    "classification": lambda rng: rng.choice(["ja", "ne", "nevím"]),
    "regression": lambda rng: rng.gauss(0, 1),
    "multilabel": lambda rng: rng.sample(["x", "y", "z"], rng.randrange(3)),
}
LEAVES = Shape("object", tuple(map(Shape, [*SCALARS, "vector"])), (*SCALARS, "__proto__"))
EVERYTHING = Shape("object", (LEAVES, Shape("map", (Shape("list", (Shape("word"),)),))), ("a.b", ""))


def node(*arguments, text=""):
    return subprocess.run(["node", *arguments], cwd=CLIENT, input=text.encode(), capture_output=True)


def assert_all_agree(model, path, documents):
    text = "".join(json.dumps(document) + "\n" for document in documents)
    client = node("predict.js", path, text=text)
    assert client.returncode == 0, client.stderr
    results = list(map(json.loads, client.stdout.splitlines()))
    for scorer in (model, Predictor(path)):
        predictions = scorer.predict(text.encode(), format="jsonl")
        if model.task == "regression":
            np.testing.assert_allclose(
                [each["prediction"] for each in results], predictions, atol=1e-4, rtol=0
            )
            continue
        rows = [[each["probabilities"][str(label)] for label in model.classes] for each in results]
        np.testing.assert_allclose(
            rows, scorer.predict_proba(text.encode(), format="jsonl"), atol=1e-4, rtol=0
        )
    if model.task != "regression":
        assert [each["prediction"] for each in results] == model.description.task.decode(np.float32(rows))


def test_the_client_passes_the_test_vectors():
    result = node("--test")
    assert result.returncode == 0, result.stdout.decode()


def test_big_labels_odd_numbers_and_many_blocks():
    odd = {"hives": [{"count": "2", "frames": [float("nan"), float("-inf"), 2**80]}], "note": 2**64 + 1}
    assert_all_agree(*served(), [odd, {}, *apiaries(600, seed=2)])


@pytest.mark.parametrize("documents", [[{}], [{}, {"hives": []}]])
def test_levels_with_no_rows_survive_the_default_fusions_of_onnxruntime(documents):
    assert_all_agree(*served(), documents)


def test_errors_are_one_line():
    result = node("predict.js", served()[1], text='{}\n\n{"a": \n')
    assert (result.returncode, result.stderr.count(b"\n")) == (1, 1)
    assert result.stderr.startswith(b"error: line 3")


def test_a_model_of_bags_takes_bags_and_refuses_events(tmp_path):
    events = [{"host": f"h{n % 30}", "port": n % 7, "bad": n % 2} for n in range(90)]
    model = hk.fit(events, "bad", bag_by="host", aggregation="mean", members=1, epochs=2, progress=False)
    model.export_onnx(path := tmp_path / "model.onnx")
    assert_all_agree(model, path, list(hk.read(events, bag_by="host")))
    assert b'as a list at "records"' in node("predict.js", path, text=json.dumps(events[0])).stderr


@settings(max_examples=3, phases=[Phase.explicit, Phase.generate])
@given(shape=shapes(max_leaves=4), seed=seeds, task=st.sampled_from(list(LABELLERS)))
@example(shape=EVERYTHING, seed=0, task="regression")
@example(shape=Shape("object", (Shape("tree", (Shape("text"),)),), ("t",)), seed=0, task="multilabel")
def test_node_predictor_and_torch_agree_on_generated_schemas(shape, seed, task):
    rng = random.Random(seed)
    labels = [LABELLERS[task](rng) for _ in range(150)]
    model = hk.fit(shape.documents(150, seed), labels=labels, task=task, width=8, epochs=2, progress=False)
    with tempfile.TemporaryDirectory() as folder:
        model.export_onnx(path := Path(folder, "model.onnx"))
        assert_all_agree(model, path, shape.documents(30, seed + 1) + shape.documents(200, seed, drift=0.15))
