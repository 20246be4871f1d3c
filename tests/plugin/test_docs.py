"""Runs the code in the pages on plugins and networks."""

import re
import runpy
from importlib import import_module
from pathlib import Path

import pytest
import torch

from hmilkit.testing.runner import checks_in
from tests.plugin.installing import add_project, run_without

DOCS = Path(__file__).parents[2] / "docs"


def listings(page):
    return re.findall(r"^```(?:python|toml)\n(.*?)^```", (DOCS / page).read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", ["plugin-reference.md", "networks.md"])
def test_the_listings_run_in_order(site, tmp_path, monkeypatch, page):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    assert len(listings(page)) > 4
    Path("page.py").write_text("\n".join(listings(page)))
    runpy.run_path("page.py")


def test_the_reference_lists_every_check():
    table = (DOCS / "plugin-reference.md").read_text().rpartition("| Module | Checks |")[2]
    rows = [re.findall(r"`(\w+)`", row) for row in table.strip().splitlines()[1:]]
    assert len(rows) == 6
    for module, *names in rows:
        checks = checks_in(import_module(f"hmilkit.testing.{module}"))
        assert [check.__name__ for check in checks] == [f"check_{name}" for name in names]


def test_the_tutorial_plugin_trains_and_is_served_without_itself_or_torch(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for listing in listings("plugin-tutorial.md"):
        path = Path(listing.splitlines()[0].removeprefix("# "))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(listing)
    add_project(site, "hmilkit-colour")
    test = runpy.run_path("hmilkit-colour/tests/test_colour.py")["test_conformance"]
    for check in test.pytestmark[0].args[1]:
        test(check)
    model = runpy.run_path("train.py")["model"]
    assert [leaf.name for leaf in model.extractor["colours[*]"].leaves] == ["colour"]
    assert run_without(["torch", "hmilkit_colour"], Path("serve.py").read_text()) == "['calm', 'loud']\n"
