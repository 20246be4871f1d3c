"""Writes a new plugin from the templates beside this file."""

import re
from importlib.resources import files
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory

from hmilkit.errors import PluginError, require_extra
from hmilkit.plugin.component import HOOKS
from hmilkit.plugin.registry import BUILT_IN, default_registry


def write_plugin(name: str, kind: str, parent: Path) -> Path:
    """Make the folder `hmilkit-NAME` in `parent`, whole or not at all, and return it."""
    name = re.sub("^hmilkit[-_]", "", name)
    if not re.fullmatch("[a-z][a-z0-9]*([-_][a-z0-9]+)*", name):
        raise PluginError(f"{name!r} cannot name a plugin: start with a letter, and use a-z, 0-9, - and _")
    if kind == "aggregation":
        require_extra("train", "torch")
    if any((e.component.name, e.distribution) == (name, BUILT_IN) for e in default_registry().entries(kind)):
        raise PluginError(f"the {kind} name '{name}' is taken by {BUILT_IN}")
    distribution, package = f"hmilkit-{name}".replace("_", "-"), f"hmilkit_{name}".replace("-", "_")
    folder = parent / distribution
    if folder.exists() or not parent.is_dir():
        raise PluginError(f"{folder} already exists" if folder.exists() else f"there is no folder {parent}")
    words = {
        "name": name,
        "kind": kind,
        "hook": HOOKS[kind],
        "distribution": distribution,
        "package": package,
        "Class": re.sub("[-_]", "", name.title()) + kind.title(),
        "requirement": "hmilkit" if kind == "format" else "hmilkit[train]",
    }
    templates = {
        "pyproject.toml": "pyproject",
        "README.md": "readme",
        f"{package}/__init__.py": "hook",
        f"{package}/{kind}.py": kind,
        f"tests/test_{package}.py": f"{kind}_test",
    }
    with TemporaryDirectory(dir=parent) as scratch:
        for path, template in templates.items():
            text = files("hmilkit.plugin").joinpath("templates", f"{template}.txt").read_text("utf-8")
            target = Path(scratch, distribution, path)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(Template(text).substitute(words), "utf-8")
        Path(scratch, distribution).rename(folder)
    return folder
