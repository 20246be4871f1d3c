import json

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch

import hmilkit as hk
from tests.explain.planted import logs, trained

LOGS = list(logs(12, 1, events=(1, 4)))
LOGS[3]["events"] = []


@pytest.fixture(scope="module")
def model():
    return trained("harmful", 100, epochs=1)


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "logs.hmil"
    model.save(path)
    return path


def close(a, b):
    return a.shape == b.shape and np.allclose(a, b, atol=1e-4)


def test_the_root_is_the_document(model):
    with torch.no_grad():
        expected = model.network(model.extractor(LOGS)).numpy()
    assert close(model.embed(LOGS), expected)
    assert close(model.embed(LOGS, path="$"), expected)
    assert model.embed([]).shape == (0, expected.shape[1])


def test_each_item_has_a_row_even_if_it_repeats(model):
    twice = LOGS + LOGS[:2]
    vectors, documents = model.embed(twice, path="events[*]", return_documents=True)
    assert documents.tolist() == [at for at, log in enumerate(twice) for _ in log["events"]]
    alone = [{"events": [event]} for log in twice for event in log["events"]]
    assert close(vectors, model.embed(alone, path="events[*]"))


@pytest.mark.parametrize(
    ("path", "count"),
    [
        ("events[*].files[*]", lambda log: 2 * len(log["events"])),
        ("events.kind", lambda log: len(log["events"])),
        ("settings.*", lambda log: len(log["settings"].keys() - {"quiet", "trace"})),
        ("settings.*~", lambda log: len(log["settings"].keys() - {"quiet", "trace"})),
        ("settings.quiet", lambda log: 1),
        ("events", lambda log: 1),
        ("usage", lambda log: 1),
    ],
)
def test_rows_name_their_document(model, path, count):
    _, documents = model.embed(LOGS, path=path, return_documents=True)
    assert np.bincount(documents).tolist() == list(map(count, LOGS))


def test_a_map_that_is_asked_for_has_a_row_for_every_entry():
    model = trained("harmful", 100, epochs=1, leaves={"settings": "map"})
    _, documents = model.embed(LOGS, path="settings.*", return_documents=True)
    assert np.bincount(documents).tolist() == [len(log["settings"]) for log in LOGS]


def test_a_fused_path_gives_what_it_alone_adds(model):
    host = model.embed(LOGS, path="host")
    assert host.any(1).all()
    assert close(host, model.embed([{"host": log["host"]} for log in LOGS], path="host"))
    assert close(host, model.embed(LOGS, path="host.system") + model.embed(LOGS, path="host.cores"))
    assert model.embed(LOGS, path="events").any(1).tolist() == [bool(log["events"]) for log in LOGS]


def test_a_path_with_its_own_layer_gives_its_output():
    model = trained("harmful", 60, epochs=1, layers={"host": lambda width: torch.nn.Linear(width, 5)})
    assert model.embed(LOGS, path="host").shape == (len(LOGS), 5)
    assert model.embed(LOGS, path="host.cores").any()


def test_files_hold_many_chunks_in_order(model, saved, cli, jsonl, tmp_path):
    data = jsonl(logs(3000, 2))
    assert data.stat().st_size > 2_000_000
    vectors, documents = model.embed(data, path="events[*]", return_documents=True)
    assert cli("embed", saved, data, "--path", "events[*]", "-o", tmp_path / "v.npy").returncode == 0
    assert close(np.load(tmp_path / "v.npy"), vectors)
    assert np.load(tmp_path / "v.documents.npy").tolist() == documents.tolist()
    assert documents[-1] == 2999


def test_a_skipped_record_keeps_its_number(model, saved, cli, tmp_path):
    data, output = tmp_path / "logs.jsonl", tmp_path / "v.parquet"
    data.write_text("\n".join([json.dumps(LOGS[0]), "{broken", json.dumps(LOGS[1])]))
    command = "embed", saved, data, "-o", output, "--keep", "id", "--on-error", "skip"
    cli(*command)
    table = pq.read_table(output).to_pydict()
    assert (table["document"], table["id"]) == ([0, 1, 2], [LOGS[0]["id"], None, LOGS[1]["id"]])
    assert np.isnan(table["embedding"][1]).all()
    assert close(np.array(table["embedding"])[::2], model.embed(LOGS[:2]))
    cli(*command, "--path", "events[*]")
    table = pq.read_table(output).to_pydict()
    expected = [(at, log["id"]) for at, log in ((0, LOGS[0]), (2, LOGS[1])) for _ in log["events"]]
    assert list(zip(table["document"], table["id"], strict=True)) == expected


@pytest.mark.parametrize(
    ("name", "content", "flags", "message"),
    [
        ("v.npy", "{}\n{broken", [], "line 2"),
        ("v.npy", "", [], "no documents"),
        ("v.npy", "{}", ["--keep", "id"], "write a .parquet"),
        ("v.csv", "{}", [], ".npy or .parquet"),
        ("v.npy", "{}", ["--path", "evnts"], "closest: events"),
        ("v.npy", "{}", ["--path", "harmful"], "does not read"),
        ("v.npy", "{}", ["--path", "host.*"], "matches 2 paths"),
        ("v.parquet", '{"id": 1}', ["--keep", "ide"], "matches no path"),
        ("v.parquet", "{}", ["--keep", "document"], "$.document"),
    ],
)
def test_a_mistake_leaves_the_output_as_it_was(saved, cli, tmp_path, name, content, flags, message):
    (tmp_path / "in.jsonl").write_text(content)
    (tmp_path / name).write_text("before")
    result = cli("embed", saved, tmp_path / "in.jsonl", "-o", tmp_path / name, *flags)
    assert result.returncode == 1
    assert message in result.stderr
    assert (tmp_path / name).read_text() == "before"
    assert len(list(tmp_path.iterdir())) == 2


def test_workers_give_the_same_vectors(model, jsonl):
    assert close(model.embed(jsonl(LOGS), path="events[*]", jobs=2), model.embed(LOGS, path="events[*]"))


def test_an_unknown_path_is_an_error(model):
    with pytest.raises(hk.HmilkitError, match="matches no path"):
        model.embed(LOGS, path="nowhere")
