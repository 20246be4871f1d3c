"""What formats, inputs, leaves, aggregations and layers have in common."""

from dataclasses import is_dataclass
from typing import Any, ClassVar

from hmilkit.errors import PluginError

HOOKS = {
    "format": "hmilkit_formats",
    "input": "hmilkit_inputs",
    "leaf": "hmilkit_leaves",
    "aggregation": "hmilkit_aggregations",
    "layer": "hmilkit_layers",
}


class Component:
    """A class that users ask for by name, and that saved models refer to by name and version."""

    kind: ClassVar[str]
    name: ClassVar[str]
    """What users call it."""
    version: ClassVar[int] = 1
    """Raise it when the same settings and weights would give other results."""


def check_component(component: Any, kind: str | None = None) -> None:
    """Raise `PluginError` unless `component` is a class that could be registered, as a `kind` if given."""
    kinds = [kind] if kind else list(HOOKS)
    if not isinstance(component, type) or not issubclass(component, Component) or component.kind not in kinds:
        contracts = " or ".join(f"hmilkit.{each.title()}" for each in kinds)
        raise PluginError(f"{component!r} is not a subclass of {contracts}")
    title = component.__name__
    if not isinstance(getattr(component, "name", None), str):
        raise PluginError(f"{title} needs a class attribute `name`")
    if missing := sorted(getattr(component, "__abstractmethods__", ())):
        raise PluginError(f"{title} must define {', '.join(missing)}")
    if component.kind in ("input", "leaf") and not is_dataclass(component):
        raise PluginError(f"{title} needs the @dataclass decorator: its fields are what a model saves")
