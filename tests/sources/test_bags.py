"""`bag_by`: flat events as bags."""

import json
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hmilkit as hk
from hmilkit.runtime import Predictor
from hmilkit.sources import bags
from tests.formats.writers import WRITERS

QUICK = {"epochs": 2, "members": 1, "progress": False}


def flows(hosts=40):
    """Generated. Every other host is bad, and its flows say so."""
    random = Random(0)
    events = [
        {"host": f"h{n}", "port": random.choice([22, 80, 443]), "size": random.randint(1, 999), "bad": n % 2}
        for n in range(hosts)
        for _ in range(1 + n % 4)
    ]
    random.shuffle(events)
    return events


def by_hand(events, *left_out):
    records = {}
    for event in events:
        own = {key: value for key, value in event.items() if key not in ("host", *left_out)}
        records.setdefault(event["host"], []).append(own)
    return [{"host": host, "records": own} for host, own in records.items()]


@given(st.lists(st.sampled_from(["a", "b", "7", "ü", "\udc80"]), min_size=1, max_size=30), st.booleans())
def test_bags_are_the_same_in_memory_and_on_disk(hosts, on_disk):
    events = [{"host": host, "n": n} for n, host in enumerate(hosts)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hmilkit.chunks.chunker.CHUNK_DOCUMENTS", 4)
        patch.setattr(bags, "MEMORY_BYTES", 0 if on_disk else 10**9)
        assert list(hk.read(events, bag_by="host")) == by_hand(events)
    assert all("host" in event for event in events)


def test_many_bags_on_disk(monkeypatch):
    monkeypatch.setattr(bags, "MEMORY_BYTES", 0)
    events = [{"host": n % 30_000, "n": n} for n in range(60_000)]
    assert list(hk.read(iter(events), bag_by="host")) == by_hand(events)


def test_equal_values_across_formats(tmp_path):
    (tmp_path / "a.csv").write_text("host,n\n7,1\n8,2\n")
    (tmp_path / "b.xml").write_text("<event><host>7</host></event>")
    (tmp_path / "c.json").write_text('{"host": 7.0, "n": 3}')
    assert list(hk.read(sorted(tmp_path.iterdir()), bag_by="host")) == [
        {"host": 7, "records": [{"n": 1}, {}, {"n": 3}]},
        {"host": 8, "records": [{"n": 2}]},
    ]


@pytest.mark.parametrize("format", ["json", "msgpack", "parquet"])
def test_a_key_inside_an_object(tmp_path, format):
    events = [{"net": {"src": source, "port": port}} for source, port in zip("aba", (1, 2, 3), strict=True)]
    assert list(hk.read(WRITERS[format](events, tmp_path)[0], bag_by="net.src")) == [
        {"net": {"src": "a"}, "records": [{"net": {"port": 1}}, {"net": {"port": 3}}]},
        {"net": {"src": "b"}, "records": [{"net": {"port": 2}}]},
    ]


def test_a_bag_for_each_file(tmp_path):
    (tmp_path / "logs").mkdir()
    for n in range(20):
        (tmp_path / f"logs/{n:02}.csv").write_text("port,size\n" + f"{n % 2},5\n" * (n + 1))
    labels = tmp_path / "labels.csv"
    labels.write_text("file,label\n" + "".join(f"{n:02}.csv,{n % 2}\n" for n in range(20)))
    assert [len(bag["records"]) for bag in hk.read(tmp_path / "logs", bag_by="$file")] == list(range(1, 21))
    model = hk.fit(tmp_path / "logs", bag_by="$file", labels=labels, on="$file", **QUICK)
    assert list(model.outcomes(tmp_path / "logs", labels=labels).labels) == [0, 1] * 10


def test_a_record_with_no_value_follows_on_error():
    lines = b'{"host": "a"}\n{"hots": "a"}\n{oops\n{"host": ["a"]}\n'
    with pytest.raises(hk.ReadError, match=r"record 2: no text or number at 'host'.*closest keys: hots"):
        list(hk.read(lines.replace(b"{oops\n", b""), bag_by="host"))
    documents = hk.read(lines, bag_by="host", on_error="skip")
    assert list(documents) == [{"host": "a", "records": [{}]}]
    assert documents.skipped.count == 3
    with pytest.raises(hk.ReadError, match=r"closest keys: \['id.orig_h'\]"):
        list(hk.read([{"id.orig_h": "a"}], bag_by="id.orig_h", on_error="skip"))


@pytest.mark.parametrize("path", ["hosts[*]", "records.host", "$"])
def test_a_path_that_cannot_make_bags(path):
    with pytest.raises(hk.PathError):
        hk.read([{}], bag_by=path)


@pytest.fixture(scope="module")
def model():
    return hk.fit(flows(), "bad", bag_by="host", aggregation="mean", **QUICK)


def test_a_target_in_the_events_labels_the_bag_and_is_no_feature(model):
    events = flows()
    assert list(model.outcomes(events).labels) == [int(bag["host"][1:]) % 2 for bag in by_hand(events)]
    flipped = [event | {"bad": 1 - event["bad"]} for event in events]
    model.drift.reset()
    np.testing.assert_array_equal(model.predict_proba(flipped), model.predict_proba(events))
    assert not model.drift.new_paths
    assert str(model.extractor).count("bad") == 1


def test_the_model_remembers_and_takes_bags_as_they_are(model, tmp_path, jsonl):
    model.export_onnx(tmp_path / "flows.onnx")
    model.save(tmp_path / "flows.hmil")
    predictor = Predictor(tmp_path / "flows.onnx")
    assert predictor.manifest["reading"] == {"bag_by": "host", "bag_fields": ["bad"]}
    events = flows()
    bagged = by_hand(events, "bad")
    expected = model.predict_proba(bagged)
    assert len(expected) == 40
    for scorer in (predictor, hk.load(tmp_path / "flows.hmil")):
        for source in (events, hk.read(events), jsonl(events), hk.read(events, bag_by="host"), bagged):
            np.testing.assert_allclose(scorer.predict_proba(source), expected, atol=1e-5)
    twice = [bagged[0] | {"request": 1}, {"host": "new", "records": []}, bagged[0]]
    np.testing.assert_allclose(predictor.predict_proba(twice)[[0, 2]], expected[[0, 0]], atol=1e-5)
    np.testing.assert_allclose(
        predictor.predict_proba(json.dumps(bagged[1]).encode())[0], expected[1], atol=1e-5
    )


def test_a_bad_line_among_bags_keeps_its_place(model):
    bag = json.dumps(by_hand(flows())[0])
    labels = model.predict(f"{bag}\n{{oops\n{bag}\n".encode(), on_error="skip")
    assert [label is None for label in labels] == [False, True, False]


def test_events_with_records_of_their_own():
    events = [{"host": f"h{n % 20}", "records": [n % 3], "ttl": n % 5, "bad": n % 2} for n in range(60)]
    model = hk.fit(events, "bad", bag_by="host", **QUICK)
    assert len(model.predict(events)) == 20


def test_events_that_disagree_give_several_labels(caplog):
    events = [{"host": n % 20, "port": n % 3, "kind": "abc"[n % 3]} for n in range(40)]
    assert hk.fit(events, "kind", bag_by="host", **QUICK).task == "multilabel"
    assert "records of one bag differ at 'kind'" in caplog.text


@pytest.mark.parametrize("on", ["host", "owner"])
def test_labels_from_a_table_and_the_key_is_no_feature(tmp_path, on):
    events = [{"host": e["host"], "owner": e["host"], "port": e["port"]} for e in flows()]
    (tmp_path / "hosts.csv").write_text(f"{on},label\n" + "".join(f"h{n},{n % 2}\n" for n in range(40)))
    model = hk.fit(events, bag_by="host", labels=tmp_path / "hosts.csv", on=on, **QUICK)
    assert model.evaluate(events, labels=tmp_path / "hosts.csv")["documents"] == 40
    assert f"records[*].{on}" not in [node.name for node in model.batcher.layout.nodes]


@pytest.mark.parametrize("split", [{"group": "site"}, {"time": "records[*].at"}])
def test_a_split_by_what_the_events_hold(split):
    events = [e | {"site": int(e["host"][1:]) // 4, "at": n} for n, e in enumerate(flows(120))]
    assert 0 < hk.fit(events, "bad", bag_by="host", **split, **QUICK).record["validation"]["documents"] < 120


def test_every_command(cli, jsonl, tmp_path):
    data = jsonl(flows())
    model = tmp_path / "flows.hmil"
    assert json.loads(cli("schema", data, "--bag-by", "host", "--json").stdout)["documents"] == 40
    cli("train", data, "--bag-by", "host", "--target", "bad", "--epochs", 2, "--members", 1, "-o", model)
    kept = cli("predict", model, data, "--keep", "host", "--keep", "records[*].port", "--jobs", 2).stdout
    assert [(row["host"], row["records[*].port"]) for row in map(json.loads, kept.splitlines())] == [
        (bag["host"], [record["port"] for record in bag["records"]]) for bag in by_hand(flows())
    ]
    assert json.loads(cli("evaluate", model, data, "--json").stdout)["documents"] == 40
    cli("embed", model, data, "-o", tmp_path / "vectors.npy")
    assert len(np.load(tmp_path / "vectors.npy")) == 40
    assert len(json.loads(cli("explain", model, data, "--limit", 2, "--json").stdout)["explanations"]) == 2
    assert "records[*].port" in cli("explain", model, data, "--importance").stdout
    assert "it is one of the inputs" in cli("predict", model, data, "-o", data).stderr


@pytest.mark.parametrize("memory", [0, bags.MEMORY_BYTES])
def test_a_bag_in_two_folders_has_no_folder_to_learn_from(tmp_path, monkeypatch, memory):
    monkeypatch.setattr(bags, "MEMORY_BYTES", memory)

    def write(name, events):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("\n".join(map(json.dumps, events)))

    for bad, folder in enumerate(["clean", "infected"]):
        write(f"{folder}/flows.jsonl", [event for event in flows() if event["bad"] == bad])
    model = hk.fit(tmp_path, "$folder", bag_by="host", **QUICK)
    write("infected/late.jsonl", [{"host": "h0", "port": 22}])
    with pytest.raises(
        hk.HmilkitError, match=r"'h0' has no one \$folder: its records lie in clean and infected"
    ):
        hk.fit(tmp_path, "$folder", bag_by="host", **QUICK)
    assert len(model.predict(tmp_path)) == 40
