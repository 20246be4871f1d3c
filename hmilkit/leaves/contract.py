"""The contract for leaves. Importing it loads no torch."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from hmilkit.batch.parts import Text as Text
from hmilkit.errors import PluginError
from hmilkit.inputs.contract import Input
from hmilkit.plugin.component import Component
from hmilkit.schema.values import Values

if TYPE_CHECKING:
    from torch import Tensor


class Suitability(NamedTuple):
    """How well a leaf suits a path, from 0 to 1, and why.

    The best leaf is used, and with it any other within 0.1. General built-ins score 0.6, and dates and
    vectors 0.8, so 0.7 adds a leaf to them and 1 replaces them.
    A score of 0 declines, and its reason is shown to the user.
    """

    score: float
    reason: str
    on_trial: bool = False
    """A second reading, whatever its score. `fit` keeps it if it tells more about the labels."""


class Sparse(NamedTuple):
    """Sparse features. Ids wrap around at the leaf's width, so a hash can be returned as it is."""

    ids: "Tensor"
    """Integers: `[values]` or `[values, k]`, or flat with `offsets`."""
    offsets: "Tensor | None" = None
    """Value `i` has `ids[offsets[i] : offsets[i + 1]]`."""
    weights: "Tensor | None" = None
    """A float for each id."""
    scale: "Tensor | None" = None
    """A float for each value, which multiplies all its weights."""


class Leaf(Component, ABC):
    """Encodes the values of a path as features. The network owns the first layer and missing values.

    A subclass is a dataclass whose fields are JSON values. It defines `name`, `inputs`, `width`, and either
    `encode` or `encoder`.
    """

    kind = "leaf"
    sparse: ClassVar[bool] = False
    """Whether `encode` returns `Sparse` features (or a list of them) instead of a matrix."""
    reads_lists: ClassVar[bool] = False
    """Whether the leaf takes a whole list through a vector input, instead of a scalar."""
    per_path: ClassVar[tuple[str, ...]] = ()
    """Fields that `encode` does not read. Leaves that differ only in these are encoded in one call."""

    @classmethod
    def suitability(cls, values: Values) -> Suitability | None:
        """How well the leaf suits these values. With None it is used only when asked for by name."""
        return None

    @classmethod
    def fit(cls, values: Values, **options: Any) -> Self:
        """A leaf for these values. `options` come from the user's override."""
        return cls(**options)

    @abstractmethod
    def inputs(self) -> Sequence[Input]:
        """What `encode` needs of each value, which is missing if no input can use it.

        Where only some can, the others give NaN, the unknown category 0, or empty text.
        """

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of features."""

    def constants(self) -> dict[str, Any]:
        """Numbers or lists, which `encode` gets by name as float64 tensors with a row for each value."""
        return {}

    encode: Callable[..., Any]
    """Gets a tensor for each input, with a row for each value that is present, and returns
    `[values, width]` floats or `Sparse`. Each value's features depend on that value alone."""

    def encoder(self) -> Callable[..., Any]:
        """What computes the features. A leaf with learned parameters returns a new torch module here.

        Paths that are encoded in one call share the module.
        """
        if not hasattr(self, "encode"):
            raise PluginError(f"the leaf '{self.name}' must define encode or encoder")
        return self.encode
