"""The leaves of relations between two paths. `fit` proposes them, and `batch.relations` fills them."""

from dataclasses import dataclass
from typing import NamedTuple

from hmilkit.batch.layout import Node, Place
from hmilkit.batch.relations import BEFORE_LATEST, EQUALS, SINCE
from hmilkit.inputs.contract import Input
from hmilkit.inputs.standard import TextInput, TimeInput
from hmilkit.leaves.contract import Leaf, Sparse, Text
from hmilkit.leaves.numeric import NumericLeaf
from hmilkit.schema.values import Values
from hmilkit.tree.paths import Path, format_path

_WORDS = {SINCE: "time since {}", BEFORE_LATEST: "time before the latest", EQUALS: "equality with {}"}


@dataclass
class RelationLeaf(NumericLeaf):
    """A number that comes from two paths."""

    name = "relation"

    @classmethod
    def suitability(cls, values: Values) -> None:
        return None


@dataclass
class ComparedLeaf(Leaf):
    """Holds a value's text for a test of equality. Its one feature says that the value is there."""

    name = "compared"
    sparse = True

    def inputs(self) -> list[Input]:
        return [TextInput()]

    @property
    def width(self) -> int:
        return 1

    def encode(self, text: Text) -> Sparse:
        return Sparse(text.offsets[1:] * 0)


class Related(NamedTuple):
    """A relation of a path to an `other`."""

    kind: str
    other: Path
    leaf: Leaf

    def __str__(self) -> str:
        return _WORDS[self.kind].format(format_path(self.other))


def reads_times(leaf: Leaf) -> bool:
    """Whether the leaf's first input is an instant."""
    return isinstance(leaf.inputs()[0], TimeInput)


def operand(kind: str, node: Node, groups: list[list[Leaf]]) -> Place | None:
    """The cells that a relation of this kind reads at a node, if it has any. `groups` are the extractor's."""
    for slot in node.slots:
        leaf = groups[slot.encoding.group][slot.encoding.member]
        if isinstance(leaf, ComparedLeaf) if kind == EQUALS else reads_times(leaf):
            return Place(node.level, slot.column)
    return None
