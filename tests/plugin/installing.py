"""Puts distributions where `importlib.metadata` finds them, with no build and no network."""

import subprocess
import sys
import tomllib
from pathlib import Path


def add_distribution(site, name, points, modules=None):
    """Write metadata with the entry points `points`, and the source of each of `modules`."""
    info = Path(site, f"{name.replace('-', '_')}-0.1.dist-info")
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 0.1\n")
    (info / "entry_points.txt").write_text("[hmilkit]\n" + "".join(f"{k} = {v}\n" for k, v in points.items()))
    for module, source in (modules or {}).items():
        Path(site, f"{module}.py").write_text(source)


def add_project(site, folder):
    """Install the project in `folder` as an editable install would, going by its pyproject.toml."""
    project = tomllib.loads(Path(folder, "pyproject.toml").read_text())["project"]
    add_distribution(site, project["name"], project["entry-points"]["hmilkit"])
    package = project["name"].replace("-", "_")
    Path(site, package).symlink_to(Path(folder, package).resolve())


def run_without(modules, code, *arguments, site=None):
    """The output of `code` in a new process where `modules` are absent, and `site` is on the path."""
    folders = [str(site)] if site else []
    hide = f"import sys; sys.modules.update(dict.fromkeys({modules!r})); sys.path += {folders}"
    command = [sys.executable, "-c", f"{hide}\n{code}", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout
