"""What formats, inputs, leaves, aggregations and layers have in common."""

from typing import ClassVar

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
    version: ClassVar[int] = 1
    """Raise it when the same settings and weights would give other results."""
