"""Files that released versions wrote open whole, and predict the same."""

from pathlib import Path

import numpy as np
import pytest

import hmilkit as hk
from tests.released import pinned

FOLDER = Path(__file__).parent / "1"
EXPORTED = ["classification", "multilabel", "regression", "heavy-tailed"]
MODELS = [*EXPORTED, "attention"]


def model_file(name):
    if name == "attention":
        pytest.importorskip("hmilkit_attention")
    return FOLDER / f"{name}.hmil"


@pytest.mark.parametrize("name", MODELS)
def test_a_model_predicts_the_same(name):
    pinned.check_predictions(model_file(name))


@pytest.mark.parametrize("name", EXPORTED)
def test_an_export_predicts_the_same(name):
    pinned.check_predictions(FOLDER / f"{name}.onnx")


@pytest.mark.parametrize("name", MODELS)
def test_a_model_saves_again(name, tmp_path):
    pinned.check_saved_again(model_file(name), tmp_path)


def test_a_model_still_exports(tmp_path):
    pinned.check_export(model_file("classification"), tmp_path)


@pytest.mark.parametrize("suffix", [".hmil", ".onnx"])
def test_a_file_still_finds_its_labels(suffix):
    path = FOLDER / f"classification{suffix}"
    labelled = [document for document in pinned.documents_of(FOLDER) if "tier" in document]
    scorer = pinned.opened(path)
    right = np.equal(scorer.predict(labelled), [document["tier"] for document in labelled])
    assert scorer.evaluate(FOLDER / "documents.jsonl")["accuracy"] == pytest.approx(right.mean())


def test_the_extractor_feeds_its_model_and_its_export():
    pinned.check_extractor(FOLDER / "extractor.json")
    documents = pinned.documents_of(FOLDER)
    batch = hk.Extractor.load(FOLDER / "extractor.json")(documents)
    vectors = pinned.opened(FOLDER / "classification.hmil").network(batch).detach()
    expected = pinned.opened(FOLDER / "classification.onnx").embed(documents)
    np.testing.assert_allclose(vectors, expected, atol=1e-4)


def test_the_schema_keeps_its_facts():
    pinned.check_schema(FOLDER / "schema.json")
    schema = hk.Schema.load(FOLDER / "schema.json")
    assert schema["grade"].present == 60
    assert schema["grade"].distinct == 3
    assert schema["size"].lengths == {3: 60}
    assert "keys are data" in schema["stamps"].notes
