"""What words alone miss in text: their order, the signs between them, and their parts. All are on trial."""

import re
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from hmilkit.inputs.contract import Input
from hmilkit.inputs.standard import TextInput
from hmilkit.leaves import ngram
from hmilkit.leaves.contract import Leaf, Sparse, Suitability, Text
from hmilkit.leaves.identifiers import is_identifier
from hmilkit.schema.values import Values

_SIGN = re.compile(r"[^0-9A-Za-z ]")
_LONGEST_PHRASE = 100
"""In longer text, trigrams cost much and repeat what the words say."""
_SHAPES = [
    ord("0" if letter.isdigit() else "a" if letter.isalpha() else letter.decode("latin-1"))
    for letter in (bytes([byte]) for byte in range(256))
]
"""Each byte, with all ASCII letters as one and all digits as another."""
_SIGNS = [int(shape not in b"\0 0a") for shape in _SHAPES]


@dataclass
class _DetailLeaf(Leaf):
    """Counts that are hashed into `buckets`, and scaled to unit length."""

    sparse = True
    per_path = ("buckets",)
    reason: ClassVar[str]
    buckets: int = 2048

    @classmethod
    def suitability(cls, values: Values) -> Suitability | None:
        if not (ngram.is_text(values) or ngram.has_some_text(values)) or is_identifier(values):
            return None
        return Suitability(0.6, cls.reason, on_trial=True) if cls.adds_to_words(values) else None

    @classmethod
    @abstractmethod
    def adds_to_words(cls, values: Values) -> bool:
        """Whether the leaf could see something in these values that `ngram` does not."""

    @classmethod
    def fit(cls, values: Values, **options: Any) -> Self:
        return cls(**({"buckets": ngram.buckets_for(values, values.mean_bytes)} | options))

    def inputs(self) -> list[Input]:
        return [TextInput()]

    @property
    def width(self) -> int:
        return self.buckets


@dataclass
class PairsLeaf(_DetailLeaf):
    """Each word with the one before it, or with the start of the text."""

    name = "pairs"
    reason = "neighbouring words"

    @classmethod
    def adds_to_words(cls, values: Values) -> bool:
        return values.share(lambda value: type(value) is str and ngram.word_count(value) > 1) >= 0.01

    def encode(self, text: Text) -> Sparse:
        import torch

        hashes, ends = ngram.word_hashes(text)
        finished = ngram.shifted((text.bytes == 0).cumsum(0, dtype=torch.int32), 1)
        owners = finished.gather(0, ends.nonzero()[:, 0])
        before = ngram.shifted(hashes, 1).masked_fill(owners != ngram.shifted(owners, 1), 0)
        return ngram.at_unit_length(hashes + before * 40_151, ngram.offsets_of_chosen(ends, text))


@dataclass
class SignsLeaf(_DetailLeaf):
    """Each byte that is no ASCII letter, digit or space: alone, and between the shapes of its neighbours.

    That counts punctuation, and each character of a script without spaces.
    """

    name = "signs"
    reason = "punctuation and other scripts"

    @classmethod
    def adds_to_words(cls, values: Values) -> bool:
        return bool(values.share(lambda value: type(value) is str and _SIGN.search(value)))

    def encode(self, text: Text) -> list[Sparse]:
        import torch

        byte = text.bytes.long()
        is_sign = byte.new_tensor(_SIGNS, dtype=torch.int32).gather(0, byte)
        at = is_sign.nonzero()[:, 0]
        shapes = byte.new_tensor(_SHAPES)
        own = byte.gather(0, at)
        before = shapes.gather(0, ngram.shifted(byte, 1).gather(0, at))
        after = shapes.gather(0, byte.gather(0, at + 1))  # a value ends in a zero byte, which is no sign
        offsets = ngram.offsets_of_chosen(is_sign, text)
        surrounded = own * 24_593 + before * 1543 + after * 40_151
        return [ngram.at_unit_length(ids, offsets) for ids in (own, surrounded)]


@dataclass
class TrigramsLeaf(_DetailLeaf):
    """Each byte with the two before it."""

    name = "trigrams"
    reason = "parts of words"

    @classmethod
    def adds_to_words(cls, values: Values) -> bool:
        return values.mean_bytes <= _LONGEST_PHRASE and not ngram.needs_trigrams(values)

    def encode(self, text: Text) -> Sparse:
        return ngram.trigrams(text)
