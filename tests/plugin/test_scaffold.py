"""`hmilkit plugins new`."""

import re
import runpy

import pytest

from tests.plugin.installing import add_project


@pytest.mark.parametrize("kind", ["leaf", "aggregation", "format"])
def test_a_new_plugin_is_found_and_passes_its_tests(site, restart, cli, tmp_path, kind):
    assert cli("plugins", "new", "my-own", "--kind", kind, "--into", tmp_path).returncode == 0
    add_project(site, tmp_path / "hmilkit-my-own")
    restart()
    assert re.search(f"^{kind} +my-own +hmilkit-my-own$", cli("plugins").stdout, re.MULTILINE)
    test = runpy.run_path(tmp_path / "hmilkit-my-own/tests/test_hmilkit_my_own.py")["test_conformance"]
    _, checks = test.pytestmark[0].args
    assert len(checks) >= 5
    for check in checks:
        test(check)


@pytest.mark.parametrize(
    ("name", "message"),
    [("../up", "cannot name"), ("9lives", "cannot name"), ("json", "taken by hmilkit"), ("kept", "exists")],
)
def test_a_bad_name_writes_nothing(cli, tmp_path, name, message):
    (tmp_path / "hmilkit-kept").mkdir()
    done = cli("plugins", "new", name, "--kind", "format", "--into", tmp_path)
    assert done.returncode == 1
    assert message in done.stderr
    assert [path.name for path in tmp_path.rglob("*")] == ["hmilkit-kept"]
