"""What a folder of files from a released version must still do."""

import json

import numpy as np

import hmilkit as hk
from hmilkit.runtime import Predictor

TOLERANCE = 1e-5


def documents_of(folder):
    return list(hk.read(folder / "documents.jsonl"))


def opened(path):
    return Predictor(path) if path.suffix == ".onnx" else hk.load(path, device="cpu")


def check_predictions(path, scorer=None):
    """The file, or a scorer that was made from it, gives the stored results. Returns the largest gap."""
    scorer = scorer or opened(path)
    documents = documents_of(path.parent)
    expected = json.loads((path.parent / "expected.json").read_text())[path.stem]
    if "classes" in expected:
        assert scorer.classes == expected["classes"]
        assert scorer.predict(documents) == expected["predictions"]
        wanted = np.array(expected["probabilities"])
        actual = scorer.predict_proba(documents)
    else:
        wanted = np.array(expected["predictions"])
        actual = np.array(scorer.predict(documents))
    assert actual.shape == wanted.shape
    gap = (np.abs(actual - wanted) / np.abs(wanted).clip(1)).max()  # relative, for values above 1
    assert gap <= TOLERANCE, f"{path.name} differs by {gap:.1e}"
    return gap


def check_saved_again(path, scratch):
    opened(path).save(scratch / path.name)
    return check_predictions(path, opened(scratch / path.name))


def check_export(path, scratch):
    opened(path).export_onnx(scratch / "exported.onnx")
    return check_predictions(path, opened(scratch / "exported.onnx"))


def check_extractor(path):
    _check_tells_documents_apart(hk.Extractor.load(path), path.parent)


def check_schema(path):
    schema = hk.Schema.load(path)
    merged = schema.merge(hk.infer_schema(documents_of(path.parent)))
    assert merged["$"].present == schema["$"].present + len(documents_of(path.parent))
    _check_tells_documents_apart(hk.suggest_extractor(schema), path.parent)


def _check_tells_documents_apart(extractor, folder):
    documents = documents_of(folder)
    vectors = hk.reflect(extractor)(extractor(documents))
    assert vectors.isfinite().all()
    assert len(vectors.unique(dim=0)) == len(documents)
