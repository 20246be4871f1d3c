"""Whatever trains can be saved, and a save that fails loses nothing."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import hmilkit as hk
from hmilkit.learners.network.optimiser import Optimiser
from hmilkit.plugin.registry import default_registry

DOCUMENTS = [{"size": n % 7, "word": f"w{n % 3}", "y": n % 7 > 3} for n in range(60)]


def train(**options):
    return hk.fit(DOCUMENTS, "y", **{"width": 4, "members": 1, "epochs": 2, "progress": False} | options)


def assert_same(model, other):
    np.testing.assert_array_equal(model.predict_proba(DOCUMENTS), other.predict_proba(DOCUMENTS))


class Tied(hk.Layer):
    name = "tied"

    def __init__(self, width):
        super().__init__(width)
        self.first = nn.Linear(width, width)
        self.second = nn.Linear(width, width)
        self.second.weight = self.first.weight

    def forward(self, x):
        return self.second(self.first(x).tanh())


class Narrow(hk.Layer):
    name = "narrow"

    def __init__(self, width):
        super().__init__(width)
        self.linear = nn.Linear(width, width, dtype=torch.bfloat16)
        self.register_buffer("mask", torch.ones(width, dtype=torch.bool))
        self.register_buffer("nothing", torch.zeros(0, 3))
        self.register_buffer("corner", torch.rand(3, 3)[:1, 1])

    def forward(self, x):
        return self.linear(x.bfloat16()).float() * self.mask + self.corner


class WithNotes(Tied):
    name = "with-notes"

    def get_extra_state(self):
        return {"note": "not a tensor"}


@pytest.fixture
def on_step(monkeypatch):
    """Calls a function before each step of training."""

    def install(function):
        step = Optimiser.step
        monkeypatch.setattr(Optimiser, "step", lambda *arguments: function() or step(*arguments))

    return install


@pytest.fixture
def places(tmp_path, monkeypatch):
    """The folder of the output, and the temporary and home folders."""
    folders = [tmp_path / name for name in ("models", "temporary", "home")]
    for folder in folders:
        folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folders[1]))
    monkeypatch.setenv("HOME", str(folders[2]))
    return folders


def removing(*folders):
    def remove():
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)

    return remove


@pytest.mark.parametrize("layer", [Tied, Narrow])
def test_tied_and_bfloat16_weights_are_saved(layer, tmp_path, caplog):
    with default_registry().including(layer):
        model = train(layers={"$": layer}, output=tmp_path / "model.hmil", checkpoint_seconds=0)
        assert_same(hk.load(tmp_path / "model.hmil"), model)
    assert "checkpoint" not in caplog.text


def test_vocabularies_past_the_size_of_a_safetensors_header_are_saved(tmp_path):
    vocabulary = ["w0", "w1", *(f"{number}{'x' * 2**20}" for number in range(101))]
    model = train(leaves={"word": {"name": "categorical", "vocabulary": vocabulary}})
    model.save(tmp_path / "model.hmil")
    assert (tmp_path / "model.hmil").stat().st_size > 101 * 2**20
    assert_same(hk.load(tmp_path / "model.hmil"), model)
    (tmp_path / "model.hmil").unlink()


def test_a_saved_model_opens_even_if_a_new_one_would_be_refused(tmp_path, monkeypatch):
    with default_registry().including(Tied):
        model = train(layers={"$": Tied})
        model.save(tmp_path / "model.hmil")
        monkeypatch.setattr(Tied, "forward", lambda self, x: x - x.mean(0))
        assert_same(hk.load(tmp_path / "model.hmil"), model)


def test_a_changed_manifest_and_a_later_version_are_refused(tmp_path):
    path = tmp_path / "model.hmil"
    train().save(path)
    whole = path.read_bytes()
    path.write_bytes(whole.replace(b'"w1"', b'"w7"'))
    with pytest.raises(hk.ModelFileError, match="checksum"):
        hk.load(path)
    path.write_bytes(whole.replace(rb"\"version\": 2", rb"\"version\": 9"))
    with pytest.raises(hk.ModelFileError, match=r"version 9.*upgrade"):
        hk.load(path)


@pytest.mark.parametrize(
    ("name", "layer", "message"),
    [
        ("model.hmil", nn.Tanh(), "not registered"),
        ("model.hmil", WithNotes, "dense parameters and buffers"),
        ("m" * 243, "plain", "cannot write .*too long"),
    ],
    ids=["unregistered", "state", "name"],
)
def test_what_cannot_be_saved_is_refused_before_training(name, layer, message, tmp_path, on_step):
    on_step(lambda: pytest.fail("training has started"))
    with default_registry().including(WithNotes), pytest.raises(hk.HmilkitError, match=message):
        train(layers={"$": layer}, output=tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_search_does_not_start_if_its_model_cannot_be_saved(tmp_path, on_step):
    on_step(lambda: pytest.fail("training has started"))
    with pytest.raises(hk.PluginError, match="not registered"):
        train(layers={"$": nn.Tanh()}, output=tmp_path / "model.hmil", time_budget=60)


@pytest.mark.parametrize("gone", [1, 2, 3])
def test_a_model_outlives_its_folder(gone, places, on_step):
    expected = train()
    on_step(removing(*places[:gone]))
    with pytest.raises(hk.HmilkitError, match="the model is trained") as failure:
        train(output=places[0] / "model.hmil", checkpoint_seconds=0)
    assert_same(failure.value.model, expected)
    if gone == len(places):
        assert failure.value.rescue is None
    else:
        assert failure.value.rescue.is_relative_to(places[gone])
        assert_same(hk.load(failure.value.rescue), expected)


def test_train_says_where_the_model_went_from_a_full_disk(cli, jsonl, places, monkeypatch):
    data = jsonl(DOCUMENTS)
    write = Path.write_bytes

    def write_unless_full(path, content):
        if path.parent == places[0]:
            raise OSError(28, "No space left on device")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", write_unless_full)
    options = ["--target", "y", "--epochs", 3, "--checkpoint-seconds", 0, "-q"]
    result = cli("train", data, *options, "-o", places[0] / "model.hmil")
    (rescue,) = places[1].rglob("*.hmil")
    assert result.returncode == 1
    assert result.stderr.count("training goes on") == 1
    assert f"No space left on device). It is saved as {rescue}" in result.stderr
    assert len(hk.load(rescue).record["history"]) == 3
    assert not list(places[0].iterdir())
