"""Copies, and documents that share a row of a label table, flatter no score and leak no value."""

import json
from concurrent.futures import ThreadPoolExecutor
from random import Random

import numpy as np
import pytest

import hmilkit as hk
from tests import generated

QUICK = {"epochs": 8, "width": 16, "progress": False}
STORAGES = [{}, {"memory_mb": 1}]


def people(count, seed=0):
    """Nothing predicts the label, and every address and token is one person's."""
    rng = Random(seed)
    return [
        {
            "mail": f"{rng.choice(generated.WORDS)}.{rng.getrandbits(40):x}@example.org",
            "tags": [rng.choice(generated.WORDS), f"token-{rng.getrandbits(40):x}"],
            "extras": {f"secret-{number}": 1} if number < 2 else {},
            "age": rng.uniform(18, 80),
            "y": rng.random() < 0.5,
        }
        for number in range(count)
    ]


def score(documents, *target, **options):
    return hk.fit(documents, *target, **QUICK | options).record["validation"]["score"]


@pytest.mark.parametrize("storage", STORAGES)
def test_oversampling_leaks_no_value_and_earns_no_score(storage, tmp_path):
    originals = people(300)
    copies = [
        dict(reversed(each.items())) | {"id": 1000 + number} for number, each in enumerate(originals * 4)
    ]
    documents = [each | {"id": number} for number, each in enumerate(originals)] + copies
    model = hk.fit(documents, "y", drop=["id"], **QUICK | storage)
    assert model.record["validation"]["score"] < 0.65
    model.save(tmp_path / "model.hmil")
    content = (tmp_path / "model.hmil").read_bytes()
    private = ["secret-0", *(value for each in originals for value in (each["mail"], each["tags"][1]))]
    assert not [value for value in private if value.encode() in content]
    once = hk.fit(originals, "y", **QUICK | {"epochs": 1})
    assert len(model.network.table) < 1.2 * len(once.network.table)


def test_a_few_people_repeated_leak_no_address():
    originals = people(8)
    stored = json.dumps(hk.suggest_extractor(hk.infer_schema(originals * 5)).to_json())
    assert not [each for each in originals if each["mail"] in stored or each["tags"][1] in stored]


def test_a_row_number_stays_out_when_documents_are_repeated():
    documents = [each | {"row": number} for number, each in enumerate(people(60))]
    assert not hk.fit(documents * 3, "y", **QUICK | {"epochs": 1}).extractor["row"].used


@pytest.fixture
def hosts(tmp_path):
    """A file of events for each host, which its name gives away, and a label that nothing predicts."""
    rng = Random(0)
    (tmp_path / "events").mkdir()
    for host in range(80):
        events = [
            {"host": f"host {host}", "took": rng.random(), "at": rng.random(), "user": f"{host}-{number % 5}"}
            for number in range(15)
        ]
        (tmp_path / "events" / f"{host}.jsonl").write_text("\n".join(map(json.dumps, events)))
    rows = "".join(f"{host}.jsonl,{rng.choice('ab')}\n" for host in range(80))
    (tmp_path / "labels.csv").write_text(f"file,label\n{rows}")
    return tmp_path


@pytest.mark.parametrize("options", [*STORAGES, {"group": "user"}, {"time": "at"}])
def test_documents_of_one_row_fall_on_one_side(hosts, options):
    assert score(hosts / "events", labels=hosts / "labels.csv", on="$file", **options) < 0.8


def test_a_file_that_holds_a_whole_class_is_not_held_out(tmp_path, jsonl):
    events = list(generated.logs(200, events=2))
    files = [jsonl([each for each in events if each["y"] == y], f"{y}.jsonl") for y in (False, True)]
    (tmp_path / "labels.csv").write_text("file,label\nFalse.jsonl,calm\nTrue.jsonl,alarm\n")
    model = hk.fit(files, labels=tmp_path / "labels.csv", on="$file", drop=["y"], progress=False)
    assert "validation" not in model.record
    assert model.predict(events) == ["alarm" if each["y"] else "calm" for each in events]


@pytest.mark.parametrize(
    "contents",
    [
        [{"colour": colour} for colour in ("red", "green", "blue")],
        [{"open": True}, {"open": False}],
        [{"left": "x"}, {"right": "x"}],
        [{"index": number} for number in (1, 2, 3)],
        [{"hash": "a1b2c3d4e5"}, {"hash": "0f9e8d7c6b"}],
        [{"template": word} for word in generated.WORDS[:60]],
    ],
    ids=lambda contents: next(iter(contents[0])),
)
def test_documents_that_recur_by_nature_are_learned(contents):
    documents = [content | {"y": "abc"[number % 3]} for number, content in enumerate(contents)]
    model = hk.fit(documents * 20, "y", progress=False)
    assert model.evaluate(documents)["accuracy"] > 0.95


def test_fits_in_threads_give_the_model_of_their_seed():
    documents = list(generated.logs(200))

    def probabilities(seed):
        return hk.fit(documents, "y", seed=seed, **QUICK).predict_proba(documents)

    with ThreadPoolExecutor(3) as pool:
        first, _, again = pool.map(probabilities, [0, 1, 0])
    np.testing.assert_array_equal(first, again)
    np.testing.assert_array_equal(first, probabilities(0))
