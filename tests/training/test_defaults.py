"""What `fit` must get right with no tuning, on generated data."""

import logging
from random import Random

import numpy as np
import pytest

import hmilkit as hk
from tests import generated

JITTER = Random(0)


def fit(documents, **options):
    return hk.fit(list(documents), "y", progress=False, **options)


def noisy_coins(count, seed):
    """The label is 1 with the probability `bias`."""
    rng = Random(seed)
    biases = [round(rng.random(), 2) for _ in range(count)]
    return [
        {"bias": bias, "note": " ".join(rng.choices(generated.WORDS, k=5)), "y": int(rng.random() < bias)}
        for bias in biases
    ]


def test_probabilities_are_calibrated():
    test = noisy_coins(2000, 1)
    predicted = fit(noisy_coins(2000, 0)).predict_proba(test)[:, 1]
    assert np.abs(predicted - [document["bias"] for document in test]).mean() < 0.08


def test_identifiers_hashes_and_constants_change_nothing():
    rng, plain = Random(0), sorted(noisy_coins(200, 0), key=lambda document: document["y"])
    cluttered = [
        document | {"id": at, "sha": rng.randbytes(20).hex(), "ticket": f"T-{rng.randrange(10**8)}", "rev": 4}
        for at, document in enumerate(plain)
    ]
    expected = fit(plain, epochs=2).predict_proba(plain)
    np.testing.assert_array_equal(fit(cluttered, epochs=2).predict_proba(cluttered), expected)


def test_a_rare_class_is_learned():
    def documents(seed):
        rng = Random(seed)
        labels = ["rare" if at % 100 == 0 else rng.choice("ab") for at in range(1200)]
        return [{"tags": [*rng.sample(generated.WORDS, 3), f"sign-{y}"], "y": y} for y in labels]

    assert fit(documents(0)).evaluate(documents(1))["balanced_accuracy"] > 0.95


def test_a_heavy_tailed_target_is_right_at_every_size():
    def documents(seed):
        rng = Random(seed)
        return [
            {"x": (x := rng.gauss(0, 1)), "y": 1000 * np.exp(2.5 * x + rng.gauss(0, 0.1))}
            for _ in range(1000)
        ]

    test = documents(1)
    ratios = np.array(fit(documents(0)).predict(test)) / [document["y"] for document in test]
    assert ratios.min() >= 0
    assert np.median(np.abs(np.log(ratios))) < 0.2


def test_a_few_wild_labels_do_not_spoil_a_regression():
    rng = Random(0)
    clean = [{"x": (x := rng.random()), "y": 10 * x} for _ in range(600)]
    dirty = [document | {"y": 1e6} if at % 300 == 7 else document for at, document in enumerate(clean)]
    assert fit(dirty).evaluate(clean)["r2"] > 0.95


def test_a_dozen_documents_are_enough():
    documents = [{"tags": ["x", tag], "y": tag} for tag in "ab" * 6]
    assert fit(documents).predict(documents) == list("ab" * 6)


def test_three_useful_fields_are_found_among_many():
    assert fit(generated.wide(600, 200)).evaluate(generated.wide(300, 200, seed=1))["accuracy"] > 0.85


def test_reports_with_histograms_sections_and_imports():
    model = fit(generated.binary_reports(1200))
    assert [leaf.name for leaf in model.extractor["histogram"].leaves] == ["vector"]
    assert model.extractor["imports"].reason == "keys are data"
    assert model.evaluate(generated.binary_reports(400, seed=1))["accuracy"] > 0.93


def test_a_branching_tree_of_depth_60_shares_its_weights():
    deep = fit(generated.process_trees(300), members=2, epochs=12)
    shallow = fit(generated.process_trees(60, depth=6), epochs=1)
    assert len(deep.network.nodes) == len(shallow.network.nodes) == 2
    assert deep.evaluate(generated.process_trees(200, seed=1))["accuracy"] > 0.9


@pytest.mark.parametrize("weighting", [{"class_weight": {1: 9}}, {"sample_weight": "w"}])
def test_weights_move_the_odds(weighting):
    documents = [{"x": "ab"[at % 2], "y": (y := at // 2 % 2), "w": 1 + 8 * y} for at in range(400)]
    model = fit(documents, drop=["w"], epochs=10, **weighting)
    assert model.predict_proba(documents)[:, 1].mean() == pytest.approx(0.9, abs=0.04)


def test_balanced_weights_even_out_the_classes():
    documents = [{"x": "ab"[at % 2], "y": at // 2 % 10 == 0} for at in range(400)]
    model = fit(documents, class_weight="balanced", epochs=10)
    assert model.predict_proba(documents).mean(0) == pytest.approx([0.5, 0.5], abs=0.1)


@pytest.mark.parametrize(
    ("leak", "path"),
    [
        (lambda y: {"verdict": f"was {y}"}, "verdict"),
        (lambda y: {"fine": y * 100 + JITTER.random()}, "fine"),
        (lambda y: {"log": [{"step": "open"}, {"step": f"close {y}"}]}, "log[*].step"),
    ],
)
def test_a_field_that_gives_the_target_away_is_named(leak, path, caplog):
    with caplog.at_level(logging.WARNING, "hmilkit"):
        fit([document | leak(document["y"]) for document in noisy_coins(300, 0)], epochs=1)
    assert [record.args[0] for record in caplog.records if "gives away" in record.msg] == [path]


def test_shuffled_labels_score_at_chance():
    rng = Random(0)
    documents = [document | {"y": rng.random() < 0.5} for document in generated.logs(1000)]
    model = fit(documents)
    assert model.record["validation"]["score"] == pytest.approx(0.5, abs=0.07)
    assert np.abs(model.predict_proba(generated.logs(300, seed=1)) - 0.5).mean() < 0.06
