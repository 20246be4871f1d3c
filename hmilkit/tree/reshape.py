"""How the value at one path is reshaped before it is read. docs/manifest.md specifies it."""

from dataclasses import dataclass, replace
from typing import Any

from hmilkit.tree.embedded import PairKeys


@dataclass(frozen=True)
class Reshape:
    """It is false if it changes nothing."""

    json: bool = False
    """Text that spells a JSON object or list is opened."""
    guarded: bool = False
    """Text that starts like JSON but cannot be opened is not read, since it may hold an ignored key."""
    pairs: PairKeys | None = None
    """A list of names and values is read as an object."""
    lifted: tuple[str, ...] = ()
    """The keys of this item whose own items join its bag, since the layout has no deeper level for them."""

    def __bool__(self) -> bool:
        return bool(self.json or self.pairs or self.lifted)

    def merged(self, other: "Reshape") -> "Reshape":
        """What a path needs that pools the values of both."""
        pairs = [each.pairs for each in (self, other) if each.pairs]
        return replace(
            self,
            json=self.json or other.json,
            guarded=self.guarded or other.guarded,
            pairs=PairKeys.union(pairs) if pairs else None,
        )

    def to_json(self) -> dict[str, Any]:
        """The parts that do something, as JSON values."""
        pairs = self.pairs and {name: list(keys) for name, keys in self.pairs._asdict().items()}
        stored = vars(self) | {"pairs": pairs, "lifted": list(self.lifted)}
        return {name: part for name, part in stored.items() if part}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Reshape":
        """What `to_json` described."""
        pairs = stored.get("pairs")
        return cls(
            stored.get("json", False),
            stored.get("guarded", False),
            PairKeys(tuple(pairs["names"]), tuple(pairs["values"])) if pairs else None,
            tuple(stored.get("lifted", ())),
        )


AS_IT_IS = Reshape()
