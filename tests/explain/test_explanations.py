import json
from datetime import UTC, datetime

import msgpack
import numpy as np
import pytest
import torch
import xmltodict
from hypothesis import given, settings

import hmilkit as hk
from hmilkit.dataset.targets import Scaling
from hmilkit.explain import explain, explanations
from hmilkit.learners.network.heads import HeadedNetwork
from hmilkit.model.ensemble import Ensemble
from hmilkit.runtime import Predictor
from hmilkit.runtime.scorer import Scorer
from hmilkit.tree.paths import parse_path, select
from tests.explain.planted import logs, trained
from tests.strategies import seeds, shapes

HARMFUL = next(logs(1, 5))


@pytest.fixture(scope="module")
def model():
    return trained("harmful", 1600)


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "logs.hmil"
    model.save(path)
    return path


def values(explanation):
    return [kept.value for kept in explanation.paths]


def test_the_planted_cause_is_kept_with_few_other_leaves(model):
    harmful = [log for log in logs(200, 1) if log["harmful"]]
    found = list(explanations(model, harmful))
    assert np.mean(["vault" in values(each) for each in found]) >= 0.95
    assert np.mean([len(each.paths) < 0.1 * each.leaves for each in found]) >= 0.95
    assert model.predict([each.document for each in found]) == model.predict(harmful)


def test_confidence_paths_and_scores_are_true(model):
    for log in logs(10, 2):
        found = model.explain(log)
        column = model.classes.index(found.prediction)
        (levels,) = found.outputs.values()
        assert levels == pytest.approx(model.predict_proba([log, found.document, {}])[:, column], abs=1e-5)
        gap = levels.whole - levels.empty
        assert np.sign(gap) * (levels.whole - levels.kept) <= max(0.1 * abs(gap), 0.02) + 1e-5
        assert all(select(log, parse_path(kept.path)) == kept.value for kept in found.paths)
        if len(found.paths) == 1:
            assert found.paths[0].score == pytest.approx(levels.kept - levels.empty, abs=1e-5)


def test_the_cause_is_kept_even_if_an_empty_document_happens_to_agree(model):
    class AlarmedByNothing(Scorer):
        def run(self, batch):
            is_empty = [not any(map(np.any, batch[row].arrays.values())) for row in range(len(batch))]
            return np.where(np.array(is_empty)[:, None], [0.0, 1.0], model.run(batch))

    alarmed = AlarmedByNothing(model.batcher, model.description)
    assert alarmed.predict_proba({}).tolist() == [[0, 1]]
    assert "vault" in values(explain(alarmed, HARMFUL))


def test_a_large_document_takes_work_in_proportion(model):
    class Counting(Scorer):
        events = 0

        def run(self, batch):
            self.events += max(len(array) for name, array in batch.arrays.items() if name.endswith("items"))
            return model.run(batch)

    counting, log = Counting(model.batcher, model.description), next(logs(1, 3, events=(3000, 3000)))
    found = explain(counting, log)
    assert found.leaves > 12_000
    assert len(found.paths) < 20
    assert counting.events < 8 * found.leaves


def test_every_format_gives_the_same_cause(model):
    xml = xmltodict.unparse({"log": HARMFUL}).encode()
    arrays = HARMFUL | {"usage": np.array(HARMFUL["usage"]), "events": tuple(HARMFUL["events"])}
    expected = model.explain(HARMFUL)
    for source, options in (
        (xml, {"records": "log"}),
        (msgpack.packb(HARMFUL), {"format": "msgpack"}),
        (arrays, {}),
    ):
        found = model.explain(source, **options)
        assert (found.paths[0][:2], found.leaves) == (expected.paths[0][:2], expected.leaves)
        assert model.predict(found.document) == [True]


def test_several_labels_keep_the_cause_of_each():
    model = trained("tags")
    both = [log for log in logs(60, 1) if log["tags"] == ["wide", "traced"]]
    found = list(explanations(model, both))
    assert model.predict([each.document for each in found]) == model.predict(both)
    assert (
        np.mean([{"host.cores", "settings.trace"} <= {k.path for k in each.paths} for each in found]) >= 0.8
    )
    assert set(found[0].outputs) == {"wide", "traced"}


def test_a_value_is_kept_within_the_tolerance():
    model = trained("cost")
    costly = [log for log in logs(40, 1) if log["host"]["cores"] == 8]
    for log in costly:
        found = model.explain(log, tolerance=0.2)
        whole, kept, empty = model.predict([log, found.document, {}])
        assert abs(kept - whole) <= 0.2001 * max(abs(whole - empty), model.description.task.spread)
        assert found.paths[0].path == "host.cores"
        assert found.paths[0].score > 0


def test_an_ordered_list_keeps_its_positions():
    rng = np.random.default_rng(0)
    documents = [{"steps": rng.permutation(["stop", "a", "b", "c"]).tolist()} for _ in range(300)]
    labels = [document["steps"][3] == "stop" for document in documents]
    model = hk.fit(documents, labels=labels, ordered=["steps"], epochs=20, batch_size=32, progress=False)
    found = model.explain({"steps": ["a", "b", "c", "stop"]})
    assert found.prediction is True
    assert found.paths
    assert all(select(found.document, parse_path(kept.path)) == kept.value for kept in found.paths)


@settings(max_examples=25)
@given(shapes(), seeds)
def test_any_document_gives_a_part_with_the_same_class(model, shape, seed):
    torch.manual_seed(seed)
    network = hk.reflect(hk.suggest_extractor(hk.infer_schema(shape.documents(40, seed))), width=8)
    members = {"network": HeadedNetwork(network, torch.zeros(len(model.classes)))}
    learner = Ensemble(members, model.task, Scaling())
    learner.calibration.fill_(40)
    untrained = hk.Model(learner, model.description, {})
    for document in shape.documents(3, seed + 1, drift=0.1):
        if isinstance(document, str):  # would name a file
            continue
        found = untrained.explain([document])
        probabilities = untrained.predict_proba([document, found.document])[:, int(found.prediction)]
        (levels,) = found.outputs.values()
        assert probabilities == pytest.approx(levels[:2], abs=1e-4)
        assert probabilities[1] >= 0.5 - 1e-5


def test_nothing_to_read_gives_an_empty_explanation(model):
    found = model.explain({"new": 1, "harmful": True})
    assert (found.document, found.paths, found.leaves) == ({}, [], 0)
    assert "no leaf is needed" in str(found)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [([], {}, "no document"), ([{}, {}], {}, "takes one document"), ({}, {"tolerance": 1}, "below 1")],
)
def test_mistakes_are_named(model, source, options, message):
    with pytest.raises(hk.HmilkitError, match=message):
        model.explain(source, **options)


def test_importance_ranks_the_planted_path_first(model):
    ranked = model.importance(logs(300, 1), sample=100)
    assert ranked.documents == 100
    assert {each.path for each in ranked.paths[:2]} == {"events", "events[*].files"}
    assert ranked.paths[1].importance > 3 * ranked.paths[2].importance
    assert ranked.paths[0].changed > 0.3
    with pytest.raises(hk.HmilkitError, match="two documents"):
        model.importance(HARMFUL)


def test_an_onnx_file_explains_alike(model, cli, jsonl, tmp_path):
    model.export_onnx(tmp_path / "logs.onnx")
    assert explain(Predictor(tmp_path / "logs.onnx"), HARMFUL).document == model.explain(HARMFUL).document
    result = cli("explain", tmp_path / "logs.onnx", jsonl(logs(50, 1)), "--importance", "--json")
    assert json.loads(result.stdout)["paths"][0]["path"].startswith("events")


def test_the_command_prints_text_or_one_object(saved, cli, jsonl):
    data = jsonl([HARMFUL] * 3)
    data.write_text("{broken\n" + data.read_text())
    assert '= "vault"' in cli("explain", saved, data, "--on-error", "skip").stdout
    result = cli("explain", saved, data, "--on-error", "skip", "--limit", 2, "--json")
    found = json.loads(result.stdout)["explanations"]
    assert [(each["index"], each["paths"][0]["value"]) for each in found] == [(1, "vault"), (2, "vault")]
    assert "events[*].files" in cli("explain", saved, jsonl(logs(30, 1)), "--importance").stdout
    empty = cli("explain", saved, jsonl([]), "--json")
    assert (empty.returncode, empty.stdout) == (1, "")


def test_control_characters_times_and_bytes_stay_text(cli, tmp_path):
    key, label = "\x1b[31mkey\x9b", "\x1b]0;title\x07"
    odd = [{key: "\x1b[2J\x9b"}, {"when": datetime(2031, 1, 1, tzinfo=UTC)}, {"raw": b"\xff\x1b"}]
    labels = [label, "time", "bytes"]
    hk.fit(odd * 20, labels=labels * 20, epochs=30, progress=False).save(tmp_path / "odd.hmil")
    (tmp_path / "odd.msgpack").write_bytes(b"".join(msgpack.packb(each, datetime=True) for each in odd))
    for flags in ([], ["--importance"], ["--importance", "--json"], ["--json"]):
        text = cli("explain", tmp_path / "odd.hmil", tmp_path / "odd.msgpack", *flags).stdout
        assert "[31mkey" in text
        assert text.replace("\n", "").isprintable()
    found = json.loads(text)["explanations"]
    assert [each["document"] for each in found] == [odd[0], {"when": "2031-01-01T00:00:00Z"}, {"raw": "/xs="}]
