"""Text and bytes, as hashed words and byte trigrams."""

import re
from dataclasses import dataclass
from hashlib import sha256
from math import ceil, log2
from typing import TYPE_CHECKING, Any, Self

from hmilkit.inputs.coercions import looks_numeric
from hmilkit.inputs.contract import Input
from hmilkit.inputs.standard import TextInput
from hmilkit.leaves.categorical import FEW
from hmilkit.leaves.contract import Leaf, Sparse, Suitability, Text
from hmilkit.leaves.identifiers import is_identifier
from hmilkit.schema.values import Values

if TYPE_CHECKING:
    from torch import Tensor

MOST_BUCKETS = 32_768
_WORD = re.compile(r"[0-9A-Za-z\x80-\U0010ffff]+")
_LETTER_CODES = [
    1 + int.from_bytes(sha256(letter.lower()).digest()[:4]) % 1021
    if letter.isalnum() or letter > b"\x7f"
    else 0
    for letter in (bytes([byte]) for byte in range(256))
]
"""A fixed code for each byte of a word, the same for both ASCII cases, and 0 for bytes between words."""


@dataclass
class NgramLeaf(Leaf):
    """Counts of `words` and of byte `trigrams`, hashed into `buckets`, each set scaled to unit length."""

    name = "ngram"
    sparse = True
    per_path = ("buckets",)
    buckets: int = 2048
    words: bool = True
    trigrams: bool = True

    @classmethod
    def suitability(cls, values: Values) -> Suitability | None:
        text = values.share(lambda value: isinstance(value, str | bytes) and not looks_numeric(value))
        if text < 0.2 or is_identifier(values):
            return None
        if values.shared >= 0.9 and (len(values.distinct) <= FEW or _words_per_value(values) < 1.2):
            return None  # as good as categories
        return Suitability(0.6, "bytes" if "bytes" in values.kinds else "text")

    @classmethod
    def fit(cls, values: Values, **options: Any) -> Self:
        words = _words_per_value(values)
        unspaced = (
            values.share(lambda v: isinstance(v, bytes) or len(str(v).encode()) > 2 * len(str(v))) > 0.3
        )
        plenty = values.total >= 50_000  # with fewer phrases, trigrams beside words only add noise
        settings: dict[str, Any] = {"trigrams": unspaced or words < (4 if plenty else 1.5)} | options
        distinct = len(values.distinct) + values.total - int(values.counts.sum())
        tokens = distinct * (values.mean_bytes if settings["trigrams"] else max(words, values.mean_bytes / 8))
        buckets = min(MOST_BUCKETS, 64 + 4 * tokens, 48 * tokens**0.55 + 64)
        settings.setdefault("buckets", 2 ** ceil(log2(buckets)))
        return cls(**settings)

    def inputs(self) -> list[Input]:
        return [TextInput()]

    @property
    def width(self) -> int:
        return self.buckets

    def encode(self, text: Text) -> list[Sparse]:
        return [part(text) for part, wanted in ((words, self.words), (trigrams, self.trigrams)) if wanted]


def words(text: Text) -> Sparse:
    """A hash of each word: the sum of a hash of each of its letters with the two before."""
    import torch

    codes = torch.tensor(_LETTER_CODES, dtype=torch.int32, device=text.bytes.device)
    letters = codes.gather(0, text.bytes.long())
    before, two_before = _shifted(letters, 1), _shifted(letters, 2)
    ends = (before > 0) & (letters == 0)
    running = (letters * (before * (before + two_before) + 1)).cumsum(0, dtype=torch.int32)  # may wrap around
    totals = running.gather(0, ends.nonzero()[:, 0])
    offsets = torch.nn.functional.pad(ends.cumsum(0, dtype=torch.int32), (1, 0)).gather(0, text.offsets)
    return _at_unit_length(totals - _shifted(totals, 1), offsets.long())


def trigrams(text: Text) -> Sparse:
    """Each byte with the two before it, reaching back no further than the end of the previous value."""
    byte = text.bytes.int()
    before = _shifted(byte, 1)
    return _at_unit_length(
        byte * 24_593 + before * 1543 + _shifted(byte, 2) * before.clamp(max=1) * 40_151, text.offsets
    )


def _shifted(x: "Tensor", by: int) -> "Tensor":
    import torch

    return torch.nn.functional.pad(x, (by, 0))[:-by]


def _at_unit_length(ids: "Tensor", offsets: "Tensor") -> Sparse:
    return Sparse(ids, offsets, scale=(offsets[1:] - offsets[:-1]).float().clamp(min=1).rsqrt())


def _words_per_value(values: Values) -> float:
    return sum(weight * len(_WORD.findall(str(value))) for value, weight in values.sample)
