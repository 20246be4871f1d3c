"""Plugins through training, saving, loading and serving."""

import shutil
from dataclasses import dataclass

import numpy as np
import pytest
import torch

import hmilkit as hk
from hmilkit.learners.network.optimiser import Optimiser
from hmilkit.runtime import Predictor
from tests.plugin.installing import add_distribution

DOCUMENTS = [
    {"size": n % 7, "word": "ab" * (n % 5), "parts": [n % 3, 0.5][: n % 3], "label": n % 7 > 3}
    for n in range(60)
]
PLUGIN = """
from dataclasses import dataclass
import hmilkit as hk

@dataclass
class Scaled(hk.Leaf):
    name = "{name}"
    version = {version}
    width = 1
    @classmethod
    def suitability(cls, values):
        return hk.Suitability(1, "mine") if "number" in values.kinds else None
    def inputs(self):
        return [hk.NumberInput()]
    def encode(self, x):
        return x[:, None] * {factor}

@hk.hookimpl
def hmilkit_leaves():
    return [Scaled]
"""


def install(site, distribution, name="scaled", factor=1, version=1):
    source = PLUGIN.format(name=name, factor=factor, version=version)
    add_distribution(site, distribution, {"a": distribution}, {distribution: source})


def train(**options):
    return hk.fit(DOCUMENTS, target="label", **{"epochs": 1, "width": 8, "progress": False} | options)


def saved(folder, **options):
    model = train(**options)
    model.save(folder / "model.hmil")
    return folder / "model.hmil", model.predict_proba(DOCUMENTS)


def test_installing_a_plugin_never_changes_a_saved_model(site, restart, tmp_path):
    install(site, "middle")
    restart()
    path, before = saved(tmp_path, leaves={"parts[*]": "numeric"})
    install(site, "ahead", factor=-9)
    install(site, "usurper", name="numeric", factor=-9)
    restart()
    np.testing.assert_array_equal(hk.load(path).predict_proba(DOCUMENTS), before)
    assert type(train().extractor["size"].leaves[0]).__module__ == "ahead"


def test_a_plugin_never_stands_in_for_a_notebook_class(site, restart, tmp_path):
    cell = {}
    exec(PLUGIN.format(name="scaled", factor=1, version=1), cell)
    hk.register(cell["Scaled"])
    path, before = saved(tmp_path)
    install(site, "lookalike", factor=-9)
    restart()
    with pytest.raises(hk.PluginError, match=r"the leaf 'scaled': pass its class to hmilkit\.register"):
        hk.load(path)
    hk.register(cell["Scaled"])
    np.testing.assert_array_equal(hk.load(path).predict_proba(DOCUMENTS), before)


def test_an_absent_changed_or_broken_plugin_is_named(site, restart, tmp_path, cli, jsonl):
    install(site, "needed")
    restart()
    path, _ = saved(tmp_path)

    def error():
        restart()
        done = cli("predict", path, jsonl(DOCUMENTS))
        assert done.returncode == 1
        return done.stderr

    __import__("needed").Scaled.version = 2
    assert "needs version 1 of the leaf 'scaled', but needed has version 2" in error()
    del __import__("needed").Scaled
    assert "needed is installed, but failed: hmilkit_leaves: NameError" in error()
    shutil.rmtree(site / "needed-0.1.dist-info")
    assert error() == "error: the model needs the leaf 'scaled': install needed\n"


class Gate(hk.Layer):
    name = "gate"

    def __init__(self, width):
        super().__init__(width)
        self.linear = torch.nn.Linear(width, width)

    def forward(self, x):
        return x * self.linear(x).sigmoid()


@pytest.mark.parametrize("layer", [Gate, torch.nn.Tanh(), lambda width: Gate(width)])
def test_save_refuses_an_unregistered_layer_with_the_remedy(site, tmp_path, layer):
    (tmp_path / "model.hmil").write_text("earlier")
    with pytest.raises(hk.PluginError, match=r"subclass hmilkit\.Layer.*hmilkit\.register"):
        saved(tmp_path, layers={"parts[*]": layer})
    assert (tmp_path / "model.hmil").read_text() == "earlier"


def test_a_layer_can_be_registered_after_training(site, tmp_path):
    model = train(layers={"parts[*]": Gate})
    hk.register(Gate)
    model.save(tmp_path / "model.hmil")
    np.testing.assert_array_equal(hk.load(tmp_path / "model.hmil").embed(DOCUMENTS), model.embed(DOCUMENTS))


@dataclass
class LengthInput(hk.Input):
    name = "length"
    tensor = "number"
    unit: int = 1

    def convert(self, value):
        return len(value) / self.unit if isinstance(value, str) else None


class Waves(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.frequencies = torch.nn.Parameter(torch.tensor([0.5, 1.0, 2.0]))

    def forward(self, x):
        return (x.float()[:, None] * self.frequencies).sin()


@dataclass
class LearnedLeaf(hk.Leaf):
    name = "learned"
    width = 3

    @classmethod
    def suitability(cls, values):
        return hk.Suitability(1, "everything")

    def inputs(self):
        return [LengthInput(2)]

    def encoder(self):
        return Waves()


def test_a_leaf_with_its_own_input_is_used_only_when_asked_for(site):
    hk.register(LengthInput)
    hk.register(LearnedLeaf)
    assert "learned" not in str(hk.suggest_extractor(hk.infer_schema(DOCUMENTS)))


def test_a_leaf_with_parameters_and_its_own_input_trains_saves_and_serves(site, restart, tmp_path):
    hk.register(LengthInput)
    hk.register(LearnedLeaf)
    path, expected = saved(tmp_path, leaves={"word": "learned"}, drop=["parts", "size"], epochs=2)
    loaded = hk.load(path)
    [waves] = [module for module in loaded.network.modules() if isinstance(module, Waves)]
    assert (waves.frequencies != Waves().frequencies).all()
    np.testing.assert_array_equal(loaded.predict_proba(DOCUMENTS), expected)
    loaded.export_onnx(tmp_path / "model.onnx")
    restart()
    with pytest.raises(hk.PluginError, match="needs the input 'length'"):
        Predictor(tmp_path / "model.onnx")
    hk.register(LengthInput)
    np.testing.assert_allclose(
        Predictor(tmp_path / "model.onnx").predict_proba(DOCUMENTS), expected, atol=1e-5
    )


def test_a_learned_leaf_never_trains_on_a_validation_document(site, monkeypatch):
    hk.register(LengthInput)
    hk.register(LearnedLeaf)
    masks = []
    step = Optimiser.step

    def watched(self, examples, trains, progress, rng):
        masks.append(trains)
        return step(self, examples, trains, progress, rng)

    monkeypatch.setattr(Optimiser, "step", watched)
    documents = [document | {"serial": number} for number, document in enumerate(DOCUMENTS)]
    model = hk.fit(documents, "label", leaves={"word": "learned"}, members=4, epochs=1, progress=False)
    assert model.record["validation"]["documents"]
    assert np.concatenate(masks).all()
