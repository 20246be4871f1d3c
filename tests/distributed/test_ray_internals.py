"""What hmilkit changes in Ray while a local cluster starts. No cluster starts here."""

import os

import pytest

import hmilkit as hk

ray = pytest.importorskip("ray")

FLAG = "ray._private.ray_constants.ENABLE_RAY_CLUSTER"
DASHBOARD = "ray._private.node.Node.start_api_server"


def state():
    private = ray._private
    return private.node.Node.start_api_server, private.ray_constants.ENABLE_RAY_CLUSTER, dict(os.environ)


@pytest.fixture(autouse=True)
def no_cluster(monkeypatch):
    monkeypatch.setattr(ray, "is_initialized", lambda: False)
    monkeypatch.setattr(ray, "init", lambda *_, **__: pytest.fail("Ray was started"))


@pytest.mark.parametrize("part", [FLAG, DASHBOARD])
def test_a_ray_that_cannot_be_kept_private_is_not_started(part, monkeypatch):
    monkeypatch.delattr(part)
    with pytest.raises(hk.HmilkitError, match=f"has no {part.rpartition('.')[2]}, .*'ray' extra"):
        hk.infer_schema([{"a": 1}], engine="ray")


def test_ray_and_the_environment_are_restored_after_a_failed_start(monkeypatch):
    from hmilkit.distributed import ray_data  # noqa: F401  importing Ray Data sets variables of its own

    def init(*_, **__):
        assert os.environ["RAY_USAGE_STATS_ENABLED"] == "0"
        assert state()[0] is not before[0]
        assert state()[1] is False
        raise ConnectionError

    monkeypatch.setattr(ray, "init", init)
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "1")
    before = state()
    with pytest.raises(ConnectionError):
        hk.infer_schema([{"a": 1}], engine="ray")
    assert state() == before
