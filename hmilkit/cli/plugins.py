"""`hmilkit plugins`."""

from importlib.util import find_spec

import typer

from hmilkit.display import printable
from hmilkit.plugin.component import HOOKS

app = typer.Typer(rich_markup_mode=None)
_NEED_TORCH = ("aggregation", "layer")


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
        for entry in registry.entries(kind):
            print(printable(f"{kind:<12} {entry.component.name:<16} {entry.distribution}"))
    for failure in registry.failures:
        print(printable(f"failed       {failure.plugin} from {failure.distribution}: {failure.cause}"))
