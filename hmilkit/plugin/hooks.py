"""The hooks that a plugin implements. Each returns classes, and none runs per document.

Import the classes inside the hook, so that a process that only reads data loads no torch.
"""

from collections.abc import Iterable

import pluggy

GROUP = "hmilkit"
hookimpl = pluggy.HookimplMarker(GROUP)
hookspec = pluggy.HookspecMarker(GROUP)


@hookspec
def hmilkit_formats() -> Iterable[type] | None:
    """Return subclasses of `Format`."""


@hookspec
def hmilkit_inputs() -> Iterable[type] | None:
    """Return subclasses of `Input`."""


@hookspec
def hmilkit_leaves() -> Iterable[type] | None:
    """Return subclasses of `Leaf`."""


@hookspec
def hmilkit_aggregations() -> Iterable[type] | None:
    """Return subclasses of `Aggregation`."""


@hookspec
def hmilkit_layers() -> Iterable[type] | None:
    """Return subclasses of `Layer`."""
