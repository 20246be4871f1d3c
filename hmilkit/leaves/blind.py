"""Leaves for a path whose statistics must not be used, because dropped values were counted in them."""

from hmilkit.errors import HmilkitError
from hmilkit.leaves.contract import Leaf
from hmilkit.leaves.ngram import NgramLeaf
from hmilkit.leaves.numeric import NumericLeaf
from hmilkit.schema.values import Values
from hmilkit.tree.paths import Path, format_path

REASON = "not fitted, since dropped values were counted here"
REMEDY = "give the drops to infer_schema too"


def cannot_fit(path: Path) -> HmilkitError:
    """The error for an override that needs the statistics."""
    return HmilkitError(f"the override at {format_path(path)} is {REASON}; {REMEDY}")


def blind_leaves(values: Values) -> list[Leaf]:
    """Leaves that store nothing of the values, chosen by their kinds alone."""
    kinds = values.kinds.keys() - {"list", "object"}
    leaves: list[Leaf] = [NumericLeaf()] if "number" in kinds else []
    return [*leaves, NgramLeaf()] if kinds - {"number"} else leaves
