import json
import multiprocessing
import os
import socket

import numpy as np
import pytest

import hmilkit as hk
from hmilkit.scans import generate_scans

QUICK = {"epochs": 1, "width": 16, "members": 2, "progress": False}
BAD_LINES = (11, 2501, 5991)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """One JSON Lines file of several chunks, with three bad lines and some documents without a label."""
    scans = [scan | {"number": at} for at, scan in enumerate(generate_scans(6000))]
    lines = [json.dumps(scan if scan["number"] % 97 else scan | {"device_class": None}) for scan in scans]
    for line in BAD_LINES:
        lines[line - 1] = "{broken"
    path = tmp_path_factory.mktemp("jobs") / "large.jsonl"
    path.write_text("\n".join(lines))
    assert len(list(hk.read(path).chunks())) > 2
    return path


@pytest.fixture(scope="module")
def model(large):
    return hk.fit(large, "device_class", on_error="skip", memory_mb=2, **QUICK)


def test_the_schema_and_what_was_skipped_are_those_of_one_job(large, cli):
    one, two = (cli("schema", large, "--json", "--on-error", "skip", "--jobs", jobs) for jobs in (1, 2))
    assert json.loads(one.stdout)["skipped"] == len(BAD_LINES)
    assert (two.stdout, two.stderr) == (one.stdout, one.stderr)


def test_the_first_bad_record_is_the_error(large, cli):
    assert f"line {BAD_LINES[0]}:" in cli("schema", large, "--jobs", 2).stderr.replace(",", ":")
    assert not multiprocessing.active_children()


def test_the_model_is_that_of_one_job(large, model, tmp_path):
    hk.fit(large, "device_class", on_error="skip", memory_mb=2, jobs=2, output=tmp_path / "two", **QUICK)
    model.save(tmp_path / "one")
    assert (tmp_path / "one").read_bytes() == (tmp_path / "two").read_bytes()


def test_predictions_and_drift_are_those_of_one_job(large, model, cli, tmp_path):
    model.save(tmp_path / "model.hmil")
    arguments = ["predict", tmp_path / "model.hmil", large, "--keep", "number", "--on-error", "skip"]
    one, two = cli(*arguments), cli(*arguments, "--jobs", 2)
    assert len(one.stdout.splitlines()) == 6000
    assert "drift in 5,997 documents" in one.stderr
    assert (two.stdout, two.stderr) == (one.stdout, one.stderr)


def test_embeddings_are_those_of_one_job(large, model):
    one, two = (model.embed(large, on_error="skip", jobs=jobs) for jobs in (1, 2))
    np.testing.assert_array_equal(two, one)


def test_other_processes_do_the_work_and_their_death_is_an_error(large, model):
    def process_of(batch):
        return np.full(len(batch), os.getpid())

    workers = {int(own[0]) for _, own in model.stream(large, process_of, on_error="skip", jobs=2)}
    assert workers
    assert os.getpid() not in workers
    with pytest.raises(hk.HmilkitError, match="a worker process died"):
        list(model.stream(large, lambda _: os._exit(1), on_error="skip", jobs=2))


@pytest.mark.parametrize(
    "options", [{"jobs": 0}, {"jobs": 1.5}, {"engine": "spark"}, {"engine": "local", "address": "auto"}]
)
def test_options_that_make_no_engine_are_refused(options):
    with pytest.raises(hk.HmilkitError, match=r"jobs|engine"):
        hk.infer_schema([{"a": 1}], **options)


def test_an_address_with_no_cluster_is_a_short_error(large, cli):
    pytest.importorskip("ray")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        result = cli("schema", large, "--address", f"127.0.0.1:{deaf.getsockname()[1]}")
    assert result.returncode == 1
    assert result.stderr.startswith("error: cannot join the Ray cluster at 127.0.0.1:")
