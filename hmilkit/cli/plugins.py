"""`hmilkit plugins`."""

import shlex
from enum import Enum
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from hmilkit.display import printable
from hmilkit.plugin.component import HOOKS

app = typer.Typer(rich_markup_mode=None)
_NEED_TORCH = ("aggregation", "layer")


class Kind(Enum):
    leaf = "leaf"
    aggregation = "aggregation"
    format = "format"


@app.callback(invoke_without_command=True)
def plugins(context: typer.Context) -> None:
    """List each component with its distribution, and each plugin that failed with its cause."""
    from hmilkit.plugin.registry import default_registry

    if context.invoked_subcommand:
        return
    registry = default_registry()
    for kind in HOOKS:
        if kind in _NEED_TORCH and not find_spec("torch"):
            print(f"{kind:<12} (needs the 'train' extra)")
            continue
        in_force = registry.components(kind)
        for entry in registry.entries(kind):
            name = entry.component.name
            note = "" if in_force[name] is entry.component else " (name taken; serves only its saved models)"
            print(printable(f"{kind:<12} {name:<20} {entry.distribution}{note}"))
    for plugin in (plugin for plugin in registry.plugins if plugin.loaded):
        hooks = ", ".join(plugin.hooks) or "it has no hooks"
        print(printable(f"loaded       {plugin.name} from {plugin.distribution}: {hooks}"))
    for failure in registry.failures:
        print(printable(f"failed       {failure.plugin} from {failure.distribution}: {failure.cause}"))


@app.command()
def new(
    name: Annotated[str, typer.Argument(help="The component's name, such as colour.")],
    kind: Annotated[Kind, typer.Option(help="What the plugin adds.")],
    into: Annotated[Path, typer.Option(help="Where to make the folder hmilkit-NAME.")] = Path(),
) -> None:
    """Write an installable plugin with a working example and its tests."""
    from hmilkit.plugin.scaffold import write_plugin

    folder = write_plugin(name, kind.value, into)
    quoted = shlex.quote(str(folder) if folder.is_absolute() else f"./{folder}")
    print(printable(f"Wrote {folder}. Install and test it with:"))
    print(printable(f"  pip install pytest -e {quoted}"))
    print(printable(f"  pytest {quoted}"))
