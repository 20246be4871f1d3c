"""The few values that documents share, among many that they do not."""

from dataclasses import dataclass

from hmilkit.leaves.categorical import CategoricalLeaf
from hmilkit.leaves.contract import Suitability
from hmilkit.schema.values import Values


@dataclass
class KnownValuesLeaf(CategoricalLeaf):
    """Categories where most values are unique, as with a few known hashes, or some round amounts."""

    name = "known"

    @classmethod
    def suitability(cls, values: Values) -> Suitability | None:
        if values.shared and CategoricalLeaf.suitability(values) is None:
            return Suitability(0.6, "some values that repeat", on_trial=True)
        return None
