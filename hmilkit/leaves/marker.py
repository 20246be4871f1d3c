"""Words that stand among numbers or dates, such as `N/A` or `never`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from hmilkit.inputs.contract import Input
from hmilkit.inputs.standard import CategoryInput
from hmilkit.leaves.categorical import CategoricalLeaf, has_markers
from hmilkit.leaves.contract import Leaf, Sparse, Suitability
from hmilkit.leaves.date import holds_dates
from hmilkit.schema.values import Values

if TYPE_CHECKING:
    from torch import Tensor

_WORD_OR_NOTHING = r"^([^0-9]*$|)"


@dataclass
class MarkerLeaf(Leaf):
    """A feature for each word that several documents had. Values with a digit all count as empty text."""

    name = "marker"
    sparse = True
    per_path = ("vocabulary",)
    vocabulary: list[str]

    @classmethod
    def suitability(cls, values: Values) -> Suitability | None:
        if not has_markers(values):
            return None
        if holds_dates(values):
            return Suitability(0.7, "words among dates")
        return None if CategoricalLeaf.suitability(values) else Suitability(0.6, "words among numbers")

    @classmethod
    def fit(cls, values: Values, **options: Any) -> Self:
        return cls(**({"vocabulary": list(dict.fromkeys(["", *values.words]))} | options))

    def inputs(self) -> list[Input]:
        return [CategoryInput(self.vocabulary, pattern=_WORD_OR_NOTHING)]

    @property
    def width(self) -> int:
        return len(self.vocabulary) + 1

    def encode(self, ids: "Tensor") -> Sparse:
        return Sparse(ids)
