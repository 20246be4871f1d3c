"""Only whether a value is there."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from hmilkit.inputs.contract import Input
from hmilkit.inputs.standard import CategoryInput
from hmilkit.leaves.contract import Leaf, Sparse, Suitability
from hmilkit.leaves.identifiers import is_identifier, is_named_like_a_key
from hmilkit.schema.values import Values

if TYPE_CHECKING:
    from torch import Tensor


@dataclass
class PresenceLeaf(Leaf):
    """One feature, the same for every value. It is the choice for identifiers, and the last resort."""

    name = "presence"
    sparse = True

    @classmethod
    def suitability(cls, values: Values) -> Suitability:
        identifies = is_identifier(values) or is_named_like_a_key(values)
        return Suitability(0.1, "identifiers" if identifies else "values that no other leaf suits")

    def inputs(self) -> list[Input]:
        return [CategoryInput([])]

    @property
    def width(self) -> int:
        return 1

    def encode(self, ids: "Tensor") -> Sparse:
        return Sparse(ids)
