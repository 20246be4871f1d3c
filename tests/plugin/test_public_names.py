import ast
import re
from pathlib import Path

import hmilkit as hk
from hmilkit import testing
from tests.plugin.installing import run_without

ROOT = Path(__file__).parents[2]


def test_each_public_name_exists_and_is_in_the_api_page():
    documented = re.findall(r"^::: hmilkit\.(\S+)", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    assert all(getattr(hk, name) for name in hk.__all__)
    assert {*hk.__all__, *(f"testing.{name}" for name in testing.__all__)} <= set(documented)


def test_only_the_names_for_training_need_torch():
    code = """
import hmilkit as hk, hmilkit.testing
for name in hk.__all__:
    try:
        getattr(hk, name)
    except hk.MissingExtraError:
        print(name)"""
    needing = set(run_without(["torch"], code).split())
    assert needing >= {"fit", "Aggregation"}
    assert not needing & {"Leaf", "Format", "read", "register", "suggest_extractor"}


def test_the_distributions_import_public_names_only():
    sources = list(ROOT.glob("plugins/*/*/*.py"))
    assert sources
    for source in sources:
        for node in ast.walk(ast.parse(source.read_text())):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            for module in [node.module] if isinstance(node, ast.ImportFrom) else names:
                assert module == "hmilkit.testing" or not module.startswith("hmilkit."), source
