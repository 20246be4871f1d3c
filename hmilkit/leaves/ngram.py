"""Text and bytes, as hashed words and byte trigrams."""

import re
from dataclasses import dataclass
from hashlib import sha256
from math import ceil, log2
from typing import TYPE_CHECKING, Any, Self

from hmilkit.inputs.coercions import looks_numeric
from hmilkit.inputs.contract import Input
from hmilkit.inputs.standard import TextInput
from hmilkit.leaves.categorical import FEW, has_markers
from hmilkit.leaves.contract import Leaf, Sparse, Suitability, Text
from hmilkit.leaves.date import DateLeaf, holds_dates
from hmilkit.leaves.identifiers import is_identifier
from hmilkit.leaves.numeric import holds_numbers
from hmilkit.leaves.units import is_amount, units_of
from hmilkit.schema.values import Values, once_per_path

if TYPE_CHECKING:
    from torch import Tensor

MOST_BUCKETS = 32_768
_SOME = 0.01
_FEWEST = 10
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
        if is_identifier(values):
            return None
        if is_text(values):
            return Suitability(0.6, "bytes" if "bytes" in values.kinds else "text")
        return Suitability(0.6, "some text", on_trial=True) if has_some_text(values) else None

    @classmethod
    def fit(cls, values: Values, **options: Any) -> Self:
        settings: dict[str, Any] = {"trigrams": needs_trigrams(values)} | options
        words = max(words_per_value(values), values.mean_bytes / 8)
        settings.setdefault(
            "buckets", buckets_for(values, values.mean_bytes if settings["trigrams"] else words)
        )
        return cls(**settings)

    def inputs(self) -> list[Input]:
        return [TextInput()]

    @property
    def width(self) -> int:
        return self.buckets

    def encode(self, text: Text) -> list[Sparse]:
        return [part(text) for part, wanted in ((words, self.words), (trigrams, self.trigrams)) if wanted]


@once_per_path
def is_text(values: Values) -> bool:
    """Whether much of the column is text that neither categories, numbers nor dates would do justice."""
    if holds_dates(values):
        return False
    if has_markers(values):
        values = values.without_words
    is_number = is_amount if holds_numbers(values) else looks_numeric
    if values.share(lambda value: isinstance(value, str | bytes) and not is_number(value)) < 0.2:
        return False
    return values.shared < 0.9 or (len(values.distinct) > FEW and words_per_value(values) >= 1.2)


@once_per_path
def has_some_text(values: Values) -> bool:
    """Whether a minority is text that no other leaf reads, or amounts differ in their unit."""
    others = values.without_words
    if holds_numbers(values) and len(units_of(others)) > 1:
        return True
    read = DateLeaf.fit(values).inputs()[0].convert if holds_dates(values) else lambda _: None
    rare = others.unshared
    share = rare.share(lambda value: type(value) is str and not is_amount(value) and read(value) is None)
    return share * rare.total >= max(_SOME * values.total, _FEWEST)


def needs_trigrams(values: Values) -> bool:
    """Whether words alone would say too little, so that trigrams need no trial."""
    unspaced = values.share(lambda v: isinstance(v, bytes) or len(str(v).encode()) > 2 * len(str(v)))
    plenty = values.total >= 50_000  # with fewer phrases, trigrams beside words mostly add noise
    return unspaced > 0.3 or words_per_value(values) < (4 if plenty else 1.5)


def buckets_for(values: Values, tokens_per_value: float) -> int:
    """A power of two that grows with the tokens of the distinct values."""
    tokens = tokens_per_value * (len(values.distinct) + values.total - int(values.counts.sum()))
    return 2 ** ceil(log2(min(MOST_BUCKETS, 64 + 4 * tokens, 48 * tokens**0.55 + 64)))


@once_per_path
def words_per_value(values: Values) -> float:
    """The mean number of words, as far as the schema holds the text."""
    return sum(weight * word_count(value) for value, weight in values.sample)


def word_count(value: Any) -> int:
    """How many words `words` finds in a value."""
    return len(_WORD.findall(str(value)))


def words(text: Text) -> Sparse:
    """A hash of each word."""
    hashes, ends = word_hashes(text)
    return at_unit_length(hashes, offsets_of_chosen(ends, text))


def word_hashes(text: Text) -> tuple["Tensor", "Tensor"]:
    """For each word the sum of a hash of each letter with the two before, and which bytes follow a word."""
    import torch

    codes = torch.tensor(_LETTER_CODES, dtype=torch.int32, device=text.bytes.device)
    letters = codes.gather(0, text.bytes.long())
    before = shifted(letters, 1)
    two_before = shifted(letters, 2)
    ends = (before > 0) & (letters == 0)
    running = (letters * (before * (before + two_before) + 1)).cumsum(0, dtype=torch.int32)  # may wrap around
    totals = running.gather(0, ends.nonzero()[:, 0])
    return totals - shifted(totals, 1), ends


def trigrams(text: Text) -> Sparse:
    """Each byte with the two before it, reaching back no further than the end of the previous value."""
    byte = text.bytes.int()
    before = shifted(byte, 1)
    return at_unit_length(
        byte * 24_593 + before * 1543 + shifted(byte, 2) * before.clamp(max=1) * 40_151, text.offsets
    )


def offsets_of_chosen(chosen: "Tensor", text: Text) -> "Tensor":
    """Where each value starts among the chosen bytes."""
    import torch

    return torch.nn.functional.pad(chosen.cumsum(0, dtype=torch.int32), (1, 0)).gather(0, text.offsets).long()


def shifted(x: "Tensor", by: int) -> "Tensor":
    """Each element's predecessor at that distance, or 0."""
    import torch

    return torch.nn.functional.pad(x, (by, 0))[:-by]


def at_unit_length(ids: "Tensor", offsets: "Tensor") -> Sparse:
    """Features that weigh less the more of them a value has."""
    return Sparse(ids, offsets, scale=(offsets[1:] - offsets[:-1]).float().clamp(min=1).rsqrt())
