"""The public names, and the promises that hold across the library."""

import json
import pickle

import numpy as np
import pyarrow as pa
import pytest
import torch
from safetensors import safe_open

import hmilkit as hk
from hmilkit.errors import PluginError
from hmilkit.runtime import Predictor
from tests.formats.writers import sample_records

RECORDS = sample_records(60)
SMALL = {"epochs": 2, "width": 8, "members": 2, "progress": False}
MAIN_NAMES = {"fit", "load", "read", "infer_schema", "suggest_extractor", "reflect", "export_onnx"}
MAIN_CLASSES = {"Model", "Documents", "Schema", "Extractor", "Batch", "Network", "HmilkitError"}


@pytest.fixture(scope="module")
def model():
    return hk.fit(RECORDS, "express", **SMALL)


def test_public_names_exist_and_are_documented():
    assert set(hk.__all__) >= MAIN_NAMES | MAIN_CLASSES
    assert dir(hk) == sorted(hk.__all__)
    assert [name for name in hk.__all__ if not getattr(hk, name).__doc__] == []
    with pytest.raises(AttributeError):
        hk.no_such_name  # noqa: B018


def test_a_missing_extra_is_named_in_one_line(monkeypatch):
    monkeypatch.setattr("hmilkit.errors.find_spec", lambda module: None)
    monkeypatch.delitem(vars(hk), "fit", raising=False)
    with pytest.raises(ImportError, match=r"^[^\n]*pip install '\.\[train\]'$"):
        hk.fit  # noqa: B018


def test_every_kind_of_source_gives_the_same_probabilities(model, jsonl, tmp_path):
    halves = [jsonl(RECORDS[:20], "a.jsonl"), jsonl(RECORDS[20:], "b.jsonl")]
    expected, text = model.predict_proba(RECORDS), json.dumps(RECORDS).encode()
    assert expected.shape == (60, 2)
    for source in (halves, tmp_path, f"{tmp_path}/*.jsonl", iter(RECORDS), pa.Table.from_pylist(RECORDS)):
        assert model.predict_proba(source) == pytest.approx(expected, abs=1e-5)
    assert model.predict_proba(text, format="json") == pytest.approx(expected, abs=1e-5)
    assert model.predict(RECORDS) == [model.classes[at] for at in expected.argmax(1)]
    assert model.predict([]) == []
    assert model.embed(RECORDS).shape == (60, model.network.out_features)


def test_a_source_that_can_be_read_once_trains_the_same_model(model):
    assert np.array_equal(
        hk.fit(iter(RECORDS), "express", **SMALL).predict_proba(RECORDS), model.predict_proba(RECORDS)
    )


def test_no_bag_is_cut_short(model):
    lines = [{"count": 1}] * 30_000
    first, second = model.embed(
        [{"lines": [*lines, last]} for last in ({"count": 1}, RECORDS[0] | {"count": 8})]
    )
    assert not np.array_equal(first, second)


def test_values_bend_toward_the_schema(model):
    plain = {
        "total": 7,
        "address": {"town": "Brno", "floor": None},
        "lines": [{"count": 2, "tags": ["bulk"]}, {}],
    }
    bent = {
        "total": ["7"],
        "address": [{"town": "Brno"}],
        "lines": [{"count": "2", "tags": "bulk"}, {"tags": []}],
    }
    model.drift.reset()
    assert model.embed([bent]) == pytest.approx(model.embed([plain]), abs=1e-6)
    assert not model.drift.wrong_kinds


def test_a_saved_model_holds_no_lone_value_no_count_and_no_pickle(tmp_path, monkeypatch):
    path = tmp_path / "model.hmil"
    trained = hk.fit([*RECORDS, RECORDS[0] | {"address": {"town": "Hiddenby"}}], "express", **SMALL)
    trained.save(path)
    with safe_open(path, "np") as stored:
        manifest = stored.get_tensor("manifest").tobytes().decode()
    assert "Leeds" in manifest
    assert not any(text in manifest for text in ("Hiddenby", '"counts"', "hmilkit.", RECORDS[0]["placed"]))
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.delattr(pickle, name)
    assert np.array_equal(hk.load(path).predict_proba(RECORDS), trained.predict_proba(RECORDS))


def test_a_layer_that_is_not_registered_is_not_saved(tmp_path):
    trained = hk.fit(RECORDS, "express", layers={"lines[*]": lambda width: torch.nn.Tanh()}, **SMALL)
    with pytest.raises(PluginError, match="register"):
        trained.save(tmp_path / "model.hmil")
    assert not list(tmp_path.iterdir())


def test_the_four_steps_and_an_export_of_ones_own_module(tmp_path):
    documents = hk.read(RECORDS)
    extractor = hk.suggest_extractor(
        hk.infer_schema(documents), drop=["express"], leaves={"lines[*].count": "categorical"}
    )
    torch.manual_seed(0)
    network = hk.reflect(
        extractor,
        width=8,
        aggregation=["mean", "max"],
        aggregations={"lines": ["lse"]},
        layers={"lines[*]": lambda width: torch.nn.Linear(width, 5)},
    )
    module = torch.nn.Sequential(network, torch.nn.Linear(network.out_features, 1))
    batch, rows = extractor(documents).to("cpu"), torch.arange(0, 60, 2)
    sizes = torch.tensor([[float(len(record["lines"]))] for record in RECORDS])[rows]
    optimiser, losses = torch.optim.Adam(module.parameters(), 0.03), []
    for _ in range(40):
        losses.append((module(batch[rows]) - sizes).square().mean())
        optimiser.zero_grad()
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < 0.1 * losses[0]
    hk.export_onnx(module, extractor, tmp_path / "own.onnx")
    predictor = Predictor(tmp_path / "own.onnx", threads=1)
    for served in (RECORDS, [{}], [{"lines": []}, {"lines": [{"tags": []}]}]):
        assert predictor.predict(served) == pytest.approx(
            module(extractor(served)).detach().numpy(), abs=1e-4
        )
    assert predictor.predict([]) == []
    assert predictor.drift.documents == 63
