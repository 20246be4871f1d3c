"""Each part of the recipe earns its place: without it, one of these fails."""

from random import Random

import numpy as np
import pytest
import torch

import hmilkit as hk
from hmilkit.learners.network import search
from hmilkit.learners.network.heads import HeadedNetwork
from hmilkit.runtime import Predictor
from tests import generated
from tests.training.learners import SizeLearner, with_learner

NO_REGULARISATION = {"feature_dropout": 0, "item_dropout": 0, "dropout": 0, "sparsity": 0}


def fit(documents, **options):
    return hk.fit(documents, "y", progress=False, **options)


def noisy_words(count, seed):
    """The hint is right four times in five, and the words invite memorising."""
    rng = Random(seed)
    labels = [rng.random() < 0.5 for _ in range(count)]
    return [
        {"hint": y ^ (rng.random() < 0.2), "words": [f"w{rng.randrange(count)}" for _ in range(15)], "y": y}
        for y in labels
    ]


@pytest.fixture
def noise_of_steps(monkeypatch):
    """Gets the noise and the head's dropout of each training step."""
    steps, forward = [], HeadedNetwork.forward

    def watched(self, batch, noise=None, dropout=0):
        if noise:
            steps.append((noise.dropout.features, noise.dropout.items, dropout))
        return forward(self, batch, noise, dropout)

    monkeypatch.setattr(HeadedNetwork, "forward", watched)
    return steps


def test_regularisation_finds_the_few_useful_fields():
    training, test = list(generated.wide(500, 100)), list(generated.wide(600, 100, seed=1))
    plain = fit(training, **NO_REGULARISATION).evaluate(test)["accuracy"]
    assert fit(training).evaluate(test)["accuracy"] > plain + 0.03


@pytest.mark.parametrize("name", NO_REGULARISATION)
def test_each_kind_of_regularisation_changes_the_model(name):
    documents = noisy_words(100, 0)
    alone = NO_REGULARISATION.copy()
    del alone[name]
    without, with_it = (
        fit(documents, epochs=2, **own).predict_proba(documents) for own in (NO_REGULARISATION, alone)
    )
    assert np.abs(without - with_it).max() > 1e-4


def test_regularisation_follows_the_overfit(noise_of_steps):
    def late_dropout(documents):
        noise_of_steps.clear()
        fit(documents, epochs=12)
        return noise_of_steps[len(noise_of_steps) * 4 // 5][0]

    noisy = noisy_words(400, 0)
    clean = [each | {"sign": each["y"]} for each in noisy]
    assert late_dropout(noisy) > 0.4
    assert late_dropout(clean) < 0.1


def test_calibration_gives_a_timid_network_the_confidence_that_it_has_earned():
    model = fit(noisy_words(800, 0), epochs=1, batch_size=32)
    test = noisy_words(500, 1)
    assert model.predict_proba(test).max(1).mean() == pytest.approx(0.8, abs=0.07)
    model.learner.calibration.fill_(1)
    assert model.predict_proba(test).max(1).mean() < 0.7


def test_the_search_mends_a_setting_that_the_defaults_get_wrong(monkeypatch):
    """The clock counts runs, so that the result does not depend on the machine."""
    runs, run = [], search.Trainer.run
    monkeypatch.setattr(
        search.Trainer, "run", lambda *given: (run(*given), runs.append(given[0].settings))[0]
    )
    monkeypatch.setattr(search, "monotonic", lambda: len(runs))
    documents = noisy_words(1000, 0)
    fixed = {"epochs": 1, "width": 8, "members": 4, "batch_size": 64}
    default = fit(documents, **fixed)
    runs.clear()
    searched = fit(documents, time_budget=8, **fixed)
    assert len({settings.learning_rate for settings in runs}) == 8
    assert searched.record["settings"] != default.record["settings"]
    assert searched.record["validation"]["loss"] < default.record["validation"]["loss"] - 0.01


def long_lists(count, seed):
    rng = Random(seed)
    sizes = [rng.randrange(1, 30) for _ in range(count)]
    return [{"words": rng.sample(generated.WORDS, size), "y": size > 15} for size in sizes]


def test_a_second_learner_joins_the_blend_the_file_and_the_export(monkeypatch, tmp_path):
    training, test = long_lists(600, 0), long_lists(300, 1)
    crippled = {"aggregation": "mean", "epochs": 1, "learning_rate": 1e-5, "lookup_rate": 1e-5, "width": 4}
    assert fit(training, **crippled).evaluate(test)["accuracy"] < 0.7
    with_learner(monkeypatch, SizeLearner)
    model = fit(training, output=tmp_path / "model.hmil", checkpoint_seconds=0, **crippled)
    assert model.learner.shares[-4:].sum() > 0.9
    assert model.evaluate(test)["accuracy"] > 0.95
    expected = model.predict_proba(test)
    np.testing.assert_array_equal(hk.load(tmp_path / "model.hmil").predict_proba(test), expected)
    model.export_onnx(tmp_path / "model.onnx")
    np.testing.assert_allclose(Predictor(tmp_path / "model.onnx").predict_proba(test), expected, atol=1e-5)


def test_a_learner_that_misleads_gets_no_share(monkeypatch):
    class Contrary(SizeLearner):
        def train(self, report, save):
            super().train(report, save)
            self.members.line.data.neg_()

    with_learner(monkeypatch, Contrary)
    model = fit(long_lists(600, 0), epochs=4, width=8)
    assert torch.equal(model.learner.shares[-4:], torch.zeros(4, 1))
    assert model.evaluate(long_lists(300, 1))["accuracy"] > 0.9
