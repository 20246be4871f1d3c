"""What identifiers may still tell: a prefix, magic bytes, or one known value among countless others."""

import re
from dataclasses import dataclass

from hmilkit.inputs.contract import Input
from hmilkit.inputs.standard import TextInput
from hmilkit.leaves.contract import Leaf, Sparse, Suitability, Text
from hmilkit.leaves.identifiers import is_identifier, is_serial
from hmilkit.leaves.ngram import trigrams
from hmilkit.schema.values import Values

_LETTERS = r"^([^0-9]+)"


@dataclass
class FragmentsLeaf(Leaf):
    """Hashed byte trigrams of a token. A serial number's digits would tell its row, so it gets `prefix`."""

    name = "fragments"
    sparse = True
    buckets: int = 16_384

    @classmethod
    def suitability(cls, values: Values) -> Suitability | None:
        if is_identifier(values) and values.share(is_serial) < 0.9:
            return Suitability(0.6, "parts of identifiers", on_trial=True)
        return None

    def inputs(self) -> list[Input]:
        return [TextInput()]

    @property
    def width(self) -> int:
        return self.buckets

    def encode(self, text: Text) -> Sparse:
        return trigrams(text)


@dataclass
class PrefixLeaf(FragmentsLeaf):
    """Hashed byte trigrams of what comes before the first digit."""

    name = "prefix"
    buckets: int = 1024

    @classmethod
    def suitability(cls, values: Values) -> Suitability | None:
        if not is_identifier(values) or values.share(is_serial) < 0.9:
            return None
        prefixes = {re.split("[0-9]", str(value))[0] for value, _ in values.sample}
        return Suitability(0.6, "prefixes of serial numbers", on_trial=True) if len(prefixes) > 1 else None

    def inputs(self) -> list[Input]:
        return [TextInput(pattern=_LETTERS)]
