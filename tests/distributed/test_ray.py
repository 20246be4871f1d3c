"""On a real cluster of two nodes, on loopback."""

import json
import os
import secrets
import signal
import tempfile
from contextlib import suppress
from ipaddress import ip_address

import numpy as np
import pytest

import hmilkit as hk
from hmilkit.scans import generate_scans

ray = pytest.importorskip("ray")

SETTINGS = {"epochs": 3, "width": 32, "members": 2, "batch_size": 32, "memory_mb": 2.5, "progress": False}
NEW = list(generate_scans(2000, seed=1))


@pytest.fixture(scope="module")
def address():
    from ray.cluster_utils import Cluster

    from hmilkit.distributed.ray_cluster import loopback_only

    node = {"num_cpus": 1, "num_gpus": 0, "object_store_memory": 100 * 2**20, "include_log_monitor": False}
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_TMPDIR", folder)  # shorter than pytest's folders, for Ray's sockets
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))  # this cluster's own, so none is kept in ~/.ray
        with loopback_only():
            cluster = Cluster()
            cluster.add_node(include_dashboard=False, no_monitor=True, **node)
            cluster.add_node(**node)
        yield cluster.address
        ray.shutdown()
        cluster.shutdown()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """Sorted by label. Each `rare` list is in so few documents that most batches lack it."""
    scans = sorted(generate_scans(6000), key=lambda scan: scan["device_class"])
    for number, scan in enumerate(scans):
        scan["number"] = number
        if number % 300 < 3:
            scan[f"rare{number % 300}"] = [{"flag": number // 300 % 2, "name": scan["device_class"][0]}]
    path = tmp_path_factory.mktemp("ray") / "scans.jsonl"
    path.write_text("".join(json.dumps(scan) + "\n" for scan in scans))
    return path


@pytest.fixture(scope="module")
def local(path):
    return hk.fit(path, "device_class", drop=["number"], **SETTINGS)


def test_the_schema_is_the_local_one(address, path):
    assert hk.infer_schema(path, address=address) == hk.infer_schema(path)
    assert sum(node["Alive"] for node in ray.nodes()) == 2


def test_training_gives_the_same_leaves_and_nearly_the_same_accuracy(address, path, local, tmp_path):
    output = tmp_path / "model.hmil"
    options = {"address": address, "output": output, "checkpoint_seconds": 0}
    model = hk.fit(path, "device_class", drop=["number"], engine="ray", **SETTINGS | options)
    assert model.extractor.to_json() == local.extractor.to_json()
    assert model.extractor["rare0[*].name"].leaves
    assert not np.array_equal(model.predict_proba(NEW), local.predict_proba(NEW))
    assert model.evaluate(NEW)["accuracy"] == pytest.approx(local.evaluate(NEW)["accuracy"], abs=0.02)
    assert local.evaluate(NEW)["accuracy"] > 0.9
    assert list(tmp_path.iterdir()) == [output]


def test_predictions_match_in_order(address, path, local, cli, tmp_path):
    local.save(tmp_path / "model.hmil")
    arguments = ["predict", tmp_path / "model.hmil", path, "--keep", "number"]
    here, there = cli(*arguments), cli(*arguments, "--engine", "ray", "--address", address)
    assert [json.loads(line)["number"] for line in there.stdout.splitlines()] == list(range(6000))
    assert there.stdout == here.stdout


def test_a_killed_worker_loses_and_repeats_no_document(address, path, local, tmp_path):
    victim = tmp_path / "victim"

    def run(batch):
        with suppress(FileExistsError):
            victim.touch(exist_ok=False)
            os.kill(os.getpid(), signal.SIGKILL)
        return local.run(batch)

    outputs = np.concatenate([own for _, own in local.stream(path, run, address=address)])
    assert victim.exists()
    np.testing.assert_array_equal(outputs, local.predict_proba(path))


@pytest.mark.parametrize("engine", ["ray", "local"])
def test_a_ray_dataset_is_a_source(engine, address, local):
    hk.infer_schema([], address=address)  # joins, so that Ray starts no cluster of its own
    assert ray.is_initialized()
    scans = [dict.fromkeys(["upnp", "ssdp", "mdns_services"]) | scan for scan in NEW]
    dataset = ray.data.from_items(scans, override_num_blocks=3)
    np.testing.assert_allclose(
        local.predict_proba(dataset, engine=engine), local.predict_proba(NEW), atol=1e-5
    )
    mixed = [{"value": [7, "seven", [7]][number % 3]} for number in range(9)]
    assert hk.infer_schema(ray.data.from_items(mixed, override_num_blocks=1), engine=engine) == (
        hk.infer_schema(mixed)
    )


def test_a_model_is_fitted_on_a_ray_dataset(address):
    hk.infer_schema([], address=address)
    documents = [{"tags": [f"tag {number % 3}"] * (1 + number % 2), "y": number % 3} for number in range(300)]
    model = hk.fit(ray.data.from_items(documents, override_num_blocks=2), "y", epochs=3, progress=False)
    assert model.predict(documents) == [document["y"] for document in documents]


def test_mistakes_get_the_same_short_errors(address, path, jsonl):
    with pytest.raises(hk.HmilkitError, match=r"^the target 'device_clas' matches no path"):
        hk.fit(path, "device_clas", address=address, progress=False)
    with pytest.raises(hk.HmilkitError, match="3 workers do not fit the cluster's 2 CPUs"):
        hk.fit(jsonl(NEW[:50]), "device_class", address=address, jobs=3, progress=False)


def test_the_cluster_listens_on_loopback_only_and_has_no_dashboard(address):
    import psutil  # Ray brings it

    hosts, commands = set(), []
    for process in psutil.Process().children(recursive=True):
        try:
            commands += process.cmdline()
            hosts |= {each.laddr.ip for each in process.net_connections() if each.status == "LISTEN"}
        except psutil.NoSuchProcess:
            continue
    assert hosts
    assert all(ip_address(host.removeprefix("::ffff:")).is_loopback for host in hosts)
    assert not [word for word in commands if word.endswith("dashboard.py")]
