import importlib
import sys

import pytest

from hmilkit.plugin.registry import default_registry


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder for distributions, with a registry that is as in a new process."""
    folder = tmp_path / "site"
    folder.mkdir()
    monkeypatch.syspath_prepend(folder)
    default_registry.cache_clear()
    yield folder
    default_registry.cache_clear()
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__") if module else "").startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def restart():
    """Makes the registry look again, as a new process would."""

    def again():
        importlib.invalidate_caches()
        default_registry.cache_clear()

    return again
