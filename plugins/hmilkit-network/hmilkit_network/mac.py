"""MAC addresses, by their vendor prefix."""

from dataclasses import dataclass
from math import isqrt
from typing import TYPE_CHECKING, Any, Self

import hmilkit as hk
from hmilkit_network.claims import END, address_claim, matching

if TYPE_CHECKING:
    pass

_HEX = "[0-9A-Fa-f]"
PATTERN = rf"^((?:{_HEX}{{2}}[:-]){{5}}{_HEX}{{2}}|(?:{_HEX}{{4}}\.){{2}}{_HEX}{{4}}){END}"
_is_address = matching(PATTERN)
_IN_PAIRS, _IN_FOURS = [0, 1, 3, 4, 6, 7, 9], [0, 1, 2, 3, 5, 6, 7]
"""Where the first seven digits stand in 00:1a:2b:3c:4d:5e and in 001a.2b3c.4d5e."""


@dataclass
class MacLeaf(hk.Leaf):
    """The local and multicast bits, and the 24-bit and 28-bit vendor prefixes, hashed into `buckets`.

    Case and separators do not matter.
    """

    name = "mac"
    sparse = True
    per_path = ("buckets",)
    buckets: int = 4099

    @classmethod
    def suitability(cls, values: hk.Values) -> hk.Suitability | None:
        return address_claim(values, _is_address, "MAC addresses")

    @classmethod
    def fit(cls, values: hk.Values, **options: Any) -> Self:
        prefixes = {value[:10] for value in values.distinct if _is_address(value)}
        least = min(1000 + 16 * len(prefixes), 65_000)
        prime = next(n for n in range(least, 2 * least) if all(n % d for d in range(2, isqrt(n) + 1)))
        return cls(**({"buckets": prime} | options))

    def inputs(self) -> list[hk.Input]:
        return [hk.TextInput(pattern=PATTERN)]

    @property
    def width(self) -> int:
        return self.buckets

    def encode(self, text: hk.Text) -> hk.Sparse:
        import torch

        starts, ends = text.offsets[:-1, None], text.offsets[1:, None] - 1
        places = torch.where(ends - starts == 17, starts.new_tensor(_IN_PAIRS), starts.new_tensor(_IN_FOURS))
        characters = text.bytes.long()[torch.minimum(starts + places, ends)]
        digits = characters % 16 + 9 * (characters > ord("9"))
        block = (digits * starts.new_tensor([16**power for power in range(6, -1, -1)])).sum(1)
        # The three kinds of id get ranges of their own before they wrap around.
        return hk.Sparse(torch.stack([digits[:, 1] % 4, 4 + block // 16, 4 + 2**24 + block], 1))
