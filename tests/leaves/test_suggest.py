import json
import random

import pytest
from hypothesis import given, settings

import hmilkit as hk
from hmilkit.errors import PathError, PluginError
from tests.extraction.outputs import Probe, assert_close
from tests.strategies import Shape, document_lists


def scans(count=60):
    rng = random.Random(0)
    return [
        {
            "uid": f"{rng.getrandbits(64):016x}",
            "version": 3,
            "load": rng.random(),
            "services": [{"port": rng.choice([22, 80]), "hash": rng.choice("ab")} for _ in range(n % 4)],
            "path": [rng.choice(["up", "down"]) for _ in range(n % 5)],
            "deps": {f"lib{rng.randrange(150)}": {"hash": rng.choice("ab"), "size": n % 7} for _ in range(3)},
        }
        for n in range(count)
    ]


SCHEMA = hk.infer_schema(scans())


def names(extractor, path):
    return [leaf.name for leaf in extractor[path].leaves]


def test_each_choice_is_printed_with_its_reason():
    text = str(hk.suggest_extractor(SCHEMA, drop="path"))
    for line in (
        "uid: left out (identifiers; fit also tries fragments)",
        "version: left out (constant)",
        "path: left out (dropped)",
    ):
        assert line in text
    assert "deps: bag (keys are data)" in text


@pytest.mark.parametrize("path", ["services[*].port", "services.port", "$..port"])
def test_an_override_replaces_the_choice(path):
    extractor = hk.suggest_extractor(SCHEMA, leaves={path: ["ngram", {"name": "categorical", "limit": 1}]})
    assert names(extractor, "services[*].port") == ["ngram", "categorical"]
    assert len(extractor["services[*].port"].leaves[1].vocabulary) == 1


def test_an_override_of_a_list_goes_to_its_items_and_brings_back_what_was_left_out():
    extractor = hk.suggest_extractor(SCHEMA, leaves={"path": "ngram", "uid": "ngram"})
    assert names(extractor, "path[*]") == names(extractor, "uid") == ["ngram"]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"drop": ["lod"]}, PathError, "matches no path; closest: load"),
        ({"drop": ["services[0]"]}, PathError, r"write \[\*\]"),
        ({"leaves": {"lod": "numeric"}}, PathError, "closest: load"),
        ({"leaves": {"load": "vector"}}, PathError, "needs lists"),
        ({"leaves": {"deps": "numeric"}}, PathError, "needs scalars"),
        ({"leaves": {"load": "numerc"}}, PluginError, "numeric"),
        ({"leaves": {"load": {"name": "numeric", "colour": 1}}}, hk.HmilkitError, "colour"),
        ({"ordered": ["load"]}, PathError, "ordered list 'load'"),
        ({"weights": ["load"]}, PathError, "is in no list"),
    ],
)
def test_mistakes(options, error, message):
    with pytest.raises(error, match=message):
        hk.suggest_extractor(SCHEMA, **options)


def with_dep(key="lib1", **fields):
    return {"deps": {key: {"hash": "a", "size": 1} | fields}}


KNOWN = SCHEMA["deps.*~"].commonest[0][0]


@pytest.mark.parametrize(
    ("drop", "first", "second"),
    [
        ("services[*].hash", {"services": [{"hash": "a"}]}, {"services": [{"hash": "b"}]}),
        ("services[*]", {"services": [{"hash": "a"}]}, {}),
        ("..hash", {"services": [{"hash": "a"}]}, {"services": [{"hash": "b"}]}),
        ("..hash", with_dep(), with_dep(hash="b")),
        ("deps.*.size", with_dep(), with_dep(size=5)),
        ("deps.*", with_dep(), {}),
        ("deps.*~", with_dep(KNOWN), with_dep("other")),
        (f"deps.{KNOWN}", with_dep(KNOWN), {}),
        (f"deps.{KNOWN}.size", with_dep(KNOWN), with_dep(KNOWN, size=5)),
    ],
)
def test_a_dropped_path_changes_nothing(drop, first, second):
    assert not Probe(scans()).same(first, second)
    probe = Probe(scans(), drop=[drop])
    assert probe.same(first, second)
    assert not probe.drift([first]).new_paths


def test_item_order_matters_only_where_asked():
    first, second = {"path": ["up", "down", "down"]}, {"path": ["down", "down", "up"]}
    assert Probe(scans()).same(first, second)
    assert not Probe(scans(), ordered="path").same(first, second)


def test_a_weight_counts_as_that_many_items():
    documents = [{"lines": [{"item": item, "count": n} for item in "ab"[: n % 3]]} for n in range(9)]
    probe = Probe(documents, weights=["lines[*].count"])
    weighed = {"lines": [{"item": "a", "count": 2}, {"item": "b"}, {"item": "b", "count": 0}]}
    assert probe.same(weighed, {"lines": [{"item": "a"}, {"item": "a"}, {"item": "b"}]})


def test_a_rare_path_is_reported_but_not_stored():
    documents = [*scans(), {"alice@example.org": 1}]
    extractor = hk.suggest_extractor(hk.infer_schema(documents))
    assert "['alice@example.org']: left out (too rare to learn from)" in str(extractor)
    assert "alice" not in json.dumps(extractor.to_json())
    assert extractor(documents).drift.new_paths == {"['alice@example.org']": 1}


def test_recursion_shares_weights_across_depths():
    def chain(depth):
        return {"own": "ash", "kids": [chain(depth - 1)] if depth else []}

    trees = Shape("tree", (Shape("word"),)).documents(40)
    shallow, deep = Probe(trees), Probe([*trees, chain(12), chain(12)])
    assert sum(map(len, deep.network.parameters())) == sum(map(len, shallow.network.parameters()))
    assert not deep.drift([chain(12)]).new_paths
    assert not shallow.drift([chain(12)]).new_paths


@given(documents=document_lists(drift=0.02))
@settings(max_examples=25)
def test_a_saved_extractor_fills_the_same_batches(tmp_path_factory, documents):
    probe, path = Probe(documents), tmp_path_factory.mktemp("extractor") / "extractor.json"
    probe.extractor.save(path)
    copy = hk.Extractor.load(path)
    assert copy.to_json() == probe.extractor.to_json()
    assert_close(probe(copy(documents)), probe(documents))


def test_a_saved_extractor_can_be_edited():
    stored = hk.suggest_extractor(SCHEMA).to_json()
    stored["paths"]["services"]["used"] = False
    stored["paths"]["load"]["leaves"] = [{"name": "ngram"}]
    del stored["paths"]["path"]
    extractor = hk.Extractor.from_json(stored)
    assert names(extractor, "load") == ["ngram"]
    assert extractor(scans()).drift.new_paths == {"path": 48}
    assert hk.reflect(extractor, width=4)(extractor(scans())).shape == (60, 4)
