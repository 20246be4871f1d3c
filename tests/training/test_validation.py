"""Honest validation, the search over settings, and options from a file."""

from random import Random

import pytest

import hmilkit as hk
from tests import generated


def repeated_scans(devices=150, repeats=5):
    """Each device has a label that nothing predicts, and a fingerprint that gives the device away."""
    rng = Random(0)
    labels = [rng.random() < 0.5 for _ in range(devices)]
    return [
        {
            "device": device,
            "again": again,
            "day": f"{1900 + device}-01-0{1 + again}",
            "fingerprint": f"fp {device}",
            "y": label,
        }
        for device, label in enumerate(labels)
        for again in range(repeats)
    ]


def validated(documents, **options):
    return hk.fit(documents, "y", progress=False, epochs=15, **options).record["validation"]


def test_a_random_split_is_flattered_by_repeats_and_the_others_are_not():
    scans = repeated_scans()
    assert validated(scans, drop=["device", "day"])["score"] > 0.9
    assert validated(scans, drop=["day"], group="device")["score"] < 0.7
    assert validated(scans, drop=["device", "day"], time="day")["score"] < 0.75


def test_the_group_is_no_feature():
    model = hk.fit(repeated_scans(20), "y", group="device", epochs=1, progress=False)
    assert not model.extractor["device"].used


def test_a_source_of_ones_own_validates():
    own = list(generated.logs(37, seed=1))
    model = hk.fit(list(generated.logs(100)), "y", validation=own, epochs=3, progress=False)
    assert model.record["validation"]["documents"] == 37
    assert model.record["validation"]["score"] == pytest.approx(model.evaluate(own)["accuracy"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "devise"}, "closest: device"),
        ({"time": "fingerprint"}, "number or an unambiguous date"),
        ({"group": "device", "time": "day"}, "not both"),
        ({"widht": 3}, "no option 'widht'"),
        ({"epochs": 0}, "whole number from 1"),
        ({"time_budget": 0}, "positive number of seconds"),
        ({"device": "abacus"}, "cannot use the device"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(hk.HmilkitError, match=message):
        hk.fit(repeated_scans(20), "y", progress=False, **options)


def test_a_search_keeps_what_was_fixed_and_gives_one_model_file(tmp_path):
    documents = list(generated.logs(120))
    model = hk.fit(documents, "y", time_budget=3, width=8, epochs=2, progress=False)
    assert (model.record["settings"]["width"], model.record["settings"]["epochs"]) == (8, 2)
    model.save(tmp_path / "tuned.hmil")
    assert hk.load(tmp_path / "tuned.hmil").predict(documents) == model.predict(documents)


def test_a_config_file_holds_options_and_flags_win(cli, jsonl, tmp_path):
    config = tmp_path / "fit.toml"
    config.write_text(
        'target = "y"\nepochs = 1\nwidth = 4\nfeature-dropout = 0.25\n'
        '[leaves]\n"events[*].took" = "categorical"\n[aggregations]\nevents = ["lse"]\n'
    )
    result = cli(
        "train", jsonl(generated.logs(50)), "--config", config, "--width", 6, "-o", tmp_path / "m.hmil"
    )
    assert result.returncode == 0, result.stderr
    model = hk.load(tmp_path / "m.hmil")
    assert (model.record["settings"]["width"], model.record["settings"]["feature_dropout"]) == (6, 0.25)
    assert [leaf.name for leaf in model.extractor["events[*].took"].leaves] == ["categorical"]
    assert "bag by lse" in str(model.network)
