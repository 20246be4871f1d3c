"""The contract for inputs."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal

from hmilkit.plugin.component import Component

TensorKind = Literal["number", "vector", "category", "text"]


class Input(Component, ABC):
    """Turns one value of a document into something that a tensor can hold, without torch.

    Subclasses are dataclasses whose fields are JSON values. Serving needs the input's plugin, so a leaf
    with such an input is used only when asked for by name.
    """

    kind = "input"
    tensor: ClassVar[TensorKind]
    """What `convert` returns: a float, `size` floats, an id from 1 (0 is unknown), or bytes.

    A vector input has the attribute `size`. A category input whose ids go beyond 1 has `vocabulary`, a list
    with an entry for each id.
    """

    @abstractmethod
    def convert(self, value: Any) -> Any:
        """The converted value, or None if `value` cannot be used. Never called with None."""

    def convert_all(self, values: list[Any]) -> list[Any]:
        """`convert` of each value. Override it only for speed."""
        return list(map(self.convert, values))
