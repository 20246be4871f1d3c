"""Values that repeat."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from hmilkit.inputs.contract import Input
from hmilkit.inputs.standard import CategoryInput
from hmilkit.leaves.contract import Leaf, Sparse, Suitability
from hmilkit.leaves.date import holds_dates
from hmilkit.leaves.numeric import holds_numbers
from hmilkit.schema.values import Values

if TYPE_CHECKING:
    from torch import Tensor

MOST_CATEGORIES = 20_000
FEW = 24
_FEWEST_OTHERS = 8


@dataclass
class CategoricalLeaf(Leaf):
    """A feature for each value that several documents had, and one for all others, which are unknown."""

    name = "categorical"
    sparse = True
    per_path = ("vocabulary",)
    vocabulary: list[str]

    @classmethod
    def suitability(cls, values: Values) -> Suitability | None:
        if has_markers(values):
            if holds_dates(values):
                return None
            values = values.without_words
        distinct = len(values.distinct)
        fractions = values.share(lambda value: type(value) is float and not value.is_integer())
        if fractions > 0.5 and (distinct > FEW or values.shared < 0.9):
            return None
        if values.shared >= 0.5 or (distinct <= FEW and values.kinds.keys() - {"number"}):
            return Suitability(0.6, "few distinct values" if distinct <= FEW else "values that repeat")
        return None

    @classmethod
    def fit(cls, values: Values, **options: Any) -> Self:
        return cls(**({"vocabulary": values.vocabulary(options.pop("limit", MOST_CATEGORIES))} | options))

    def inputs(self) -> list[Input]:
        return [CategoryInput(self.vocabulary)]

    @property
    def width(self) -> int:
        return len(self.vocabulary) + 1

    def encode(self, ids: "Tensor") -> Sparse:
        return Sparse(ids)


def has_markers(values: Values) -> bool:
    """Whether some words repeat, and the other values are dates or numbers."""
    others = values.without_words
    if not values.words or not others.total:
        return False
    if holds_dates(values):
        return True
    return len(others.distinct) >= _FEWEST_OTHERS and holds_numbers(values)
