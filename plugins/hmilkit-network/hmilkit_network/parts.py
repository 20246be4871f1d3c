"""The base of leaves that cut text into parts, and treat each part as a category."""

import re
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import hmilkit as hk

if TYPE_CHECKING:
    from torch import Tensor


@dataclass
class PartsLeaf(hk.Leaf):
    """For each part, a feature for each value that several documents had, and one for all others."""

    sparse = True
    per_path = ("vocabularies",)
    patterns: ClassVar[dict[str, str]]
    """For each part, a pattern that captures it. Each is anchored, and means the same in JavaScript."""
    strength: ClassVar[float] = 1.0
    """The length of a value's feature vector."""
    vocabularies: dict[str, list[str]]

    @classmethod
    def fit(cls, values: hk.Values, **options: Any) -> Self:
        limit = options.pop("limit", 5000)
        vocabularies = {
            part: values.vocabulary(limit, partial(_captured, re.compile(pattern)))
            for part, pattern in cls.patterns.items()
        }
        return cls(**({"vocabularies": vocabularies} | options))

    def inputs(self) -> list[hk.Input]:
        return [hk.CategoryInput(self.vocabularies[part], pattern=own) for part, own in self.patterns.items()]

    @property
    def width(self) -> int:
        return sum(len(vocabulary) + 1 for vocabulary in self.vocabularies.values())

    def constants(self) -> dict[str, Any]:
        sizes = [len(self.vocabularies[part]) + 1 for part in self.patterns]
        return {"starts": [sum(sizes[:at]) for at in range(len(sizes))]}

    def encode(self, *parts: "Tensor", starts: "Tensor") -> hk.Sparse:
        import torch

        scale = torch.full_like(starts[:, 0], self.strength / len(parts) ** 0.5, dtype=torch.float32)
        return hk.Sparse(torch.stack(parts, 1) + starts.long(), scale=scale)


def _captured(pattern: re.Pattern[str], value: Any) -> str | None:
    match = pattern.match(value) if isinstance(value, str) else None
    return match[1] if match else None
