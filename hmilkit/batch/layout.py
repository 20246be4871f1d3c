"""Which input each path feeds, and where it lands in a batch. An exported model's manifest holds this."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import Any, NamedTuple

from hmilkit.inputs.contract import Input
from hmilkit.inputs.standard import CategoryInput
from hmilkit.plugin.registry import default_registry
from hmilkit.tree.paths import Path, Wild, format_path, parse_path
from hmilkit.tree.reshape import AS_IT_IS, Reshape


@dataclass(eq=False)
class Encoding:
    """The inputs of one leaf. Leaves that are encoded together are the members of a group."""

    group: int
    member: int
    inputs: list[Input]

    @cached_property
    def has_vocabulary(self) -> bool:
        """Whether the first input can meet an unseen category."""
        return isinstance(self.inputs[0], CategoryInput) and bool(self.inputs[0].vocabulary)


@dataclass(eq=False)
class Slot:
    """A leaf's column in the cells of its level."""

    column: int
    encoding: Encoding


class Place(NamedTuple):
    """A column of a level's cells."""

    level: int
    column: int


class Relation(NamedTuple):
    """A number for each row of a level, from its `own` cell and those at the `other` place."""

    kind: str
    own: Place
    other: Place


@dataclass(eq=False)
class Node:
    """One path. It is a bag (`items`), or has `fields`, a map (`keys` and `values`) or both, and slots."""

    path: Path
    level: int
    slots: list[Slot] = field(default_factory=list)
    vectors: list[Slot] = field(default_factory=list)
    """Slots that read the whole list."""
    position: Slot | None = None
    """The slot that gets this item's position in its list."""
    relations: list[tuple[Slot, Relation]] = field(default_factory=list)
    """Slots that get their numbers from other cells."""
    fields: dict[str, "Node"] = field(default_factory=dict)
    unused: list[str] = field(default_factory=list)
    """Known keys that are not read."""
    vacant: list[str] = field(default_factory=list)
    """Those of `unused` that never held a value. One that does now counts as a new path."""
    constant: str | None = None
    """The mark of the one scalar that was always here. It feeds no slot, and any other counts as unseen."""
    constants: dict[str, str] = field(default_factory=dict)
    """The same for keys in `unused`."""
    items: "Node | None" = None
    keys: "Node | None" = None
    values: "Node | None" = None
    reshape: Reshape = AS_IT_IS
    aliases: dict[str, str] = field(default_factory=dict)
    """The known key for each other spelling."""

    @cached_property
    def name(self) -> str:
        """The path as text."""
        return format_path(self.path)

    @cached_property
    def unused_keys(self) -> frozenset[str]:
        """`unused`, for look-ups."""
        return frozenset(self.unused)

    def knows(self, key: str) -> bool:
        """Whether `key` is a field, read or not."""
        return key in self.fields or key in self.unused_keys

    @cached_property
    def dotted_starts(self) -> frozenset[str]:
        """What comes before each dot of the known keys."""
        keys = (*self.fields, *self.unused)
        return frozenset(key[:at] for key in keys for at, character in enumerate(key) if character == ".")

    @property
    def children(self) -> list["Node"]:
        """The nodes right below."""
        return [*self.fields.values(), *filter(None, (self.items, self.keys, self.values))]

    @cached_property
    def watched(self) -> dict[str, "Node"]:
        """A node for each of `constants`, which only counts drift."""
        return {
            key: Node((*self.path, key), self.level, constant=mark) for key, mark in self.constants.items()
        }

    @property
    def takes_scalars(self) -> bool:
        """Whether a scalar is expected here."""
        return bool(self.slots or self.constant)

    @property
    def takes_objects(self) -> bool:
        """Whether an object is expected here."""
        return bool(self.fields or self.unused or self.values or self.reshape.lifted)

    @property
    def has_parts(self) -> bool:
        """Whether a list or an object is expected here."""
        return bool(self.vectors or self.items or self.takes_objects)

    @property
    def all_slots(self) -> list[Slot]:
        """Slots, vectors, position and relations."""
        related = (slot for slot, _ in self.relations)
        return [*self.slots, *self.vectors, *filter(None, [self.position]), *related]

    @cached_property
    def is_blank(self) -> bool:
        """Whether nothing is read here, as for the items of a list that only counts by its size."""
        return not (self.takes_scalars or self.has_parts)


@dataclass(eq=False)
class Level:
    """The documents (level 0), or the items of the bag at one path."""

    parent: int
    groups: list[int] = field(default_factory=list)
    """The group that each column of the cells points into."""


_LINKS = ("items", "keys", "values")


@dataclass(eq=False)
class Layout:
    """Nodes and levels come parents first."""

    nodes: list[Node]
    levels: list[Level]
    groups: list[list[Encoding]]
    ignored: list[Path]
    """Patterns of keys that are never read, wherever lists lie between them."""
    hidden: list[Path] = field(default_factory=list)
    """Those of `ignored` whose holders count as absent when they hold nothing else."""
    dotted: bool = False
    """Whether `{"a.b": 1}` and `{"a": {"b": 1}}` stand for each other, where only one is known."""

    @cached_property
    def child_levels(self) -> list[list[int]]:
        """The bags of each level."""
        children: list[list[int]] = [[] for _ in self.levels]
        for index, level in enumerate(self.levels[1:], 1):
            children[level.parent].append(index)
        return children

    @cached_property
    def relations(self) -> list[tuple[Slot, Relation]]:
        """Those of all nodes."""
        return [each for node in self.nodes for each in node.relations]

    @cached_property
    def uses(self) -> list[list[tuple[int, list[int]]]]:
        """For each group, the levels whose cells point into it, and their columns that do."""
        by_level: list[dict[int, list[int]]] = [{} for _ in self.groups]
        for index, level in enumerate(self.levels):
            for column, group in enumerate(level.groups):
                by_level[group].setdefault(index, []).append(column)
        return [list(own.items()) for own in by_level]

    @cached_property
    def digest(self) -> bytes:
        """Equal for layouts that fill batches alike."""
        inputs = [[each.inputs for each in group] for group in self.groups]
        return sha256(repr(([node.name for node in self.nodes], self.levels, inputs)).encode()).digest()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"nodes": self.nodes[::-1]}  # children first, so that pickle need not recurse

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state | {"nodes": state["nodes"][::-1]}

    def to_json(self) -> dict[str, Any]:
        """The layout as JSON values, as docs/manifest.md specifies them."""
        number = {node: index for index, node in enumerate(self.nodes)}

        def slot_json(slot: Slot) -> dict[str, int]:
            return {"column": slot.column, "group": slot.encoding.group, "member": slot.encoding.member}

        def node_json(node: Node) -> dict[str, Any]:
            stored = {
                "slots": list(map(slot_json, node.slots)),
                "vectors": list(map(slot_json, node.vectors)),
                "position": node.position and slot_json(node.position),
                "relations": [slot_json(slot) | relation._asdict() for slot, relation in node.relations],
                "fields": {key: number[child] for key, child in node.fields.items()},
                "unused": node.unused,
                "vacant": node.vacant,
                "constant": node.constant,
                "constants": node.constants,
                "reshape": node.reshape.to_json(),
                "aliases": node.aliases,
            } | {link: number.get(getattr(node, link)) for link in _LINKS}
            return {"path": node.name, "level": node.level} | {k: v for k, v in stored.items() if v}

        return {
            "nodes": list(map(node_json, self.nodes)),
            "levels": list(map(asdict, self.levels)),
            "groups": [[list(map(_input_json, each.inputs)) for each in group] for group in self.groups],
            "ignored": list(map(_pattern_json, self.ignored)),
            "hidden": list(map(_pattern_json, self.hidden)),
        } | ({"dotted": True} if self.dotted else {})

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Layout":
        """The layout that `to_json` described."""
        groups = [
            [Encoding(group, member, list(map(_input_from, inputs))) for member, inputs in enumerate(members)]
            for group, members in enumerate(stored["groups"])
        ]

        def slot_from(slot: dict[str, int]) -> Slot:
            return Slot(slot["column"], groups[slot["group"]][slot["member"]])

        nodes = [Node(parse_path(node["path"]), node["level"]) for node in stored["nodes"]]
        for node, own in zip(nodes, stored["nodes"], strict=True):
            node.slots = list(map(slot_from, own.get("slots", ())))
            node.vectors = list(map(slot_from, own.get("vectors", ())))
            node.position = slot_from(own["position"]) if "position" in own else None
            for each in own.get("relations", ()):
                relation = Relation(each["kind"], Place(*each["own"]), Place(*each["other"]))
                node.relations.append((slot_from(each), relation))
            node.fields = {key: nodes[index] for key, index in own.get("fields", {}).items()}
            node.unused = own.get("unused", [])
            node.vacant = own.get("vacant", [])
            node.constant = own.get("constant")
            node.constants = own.get("constants", {})
            node.reshape = Reshape.from_json(own.get("reshape", {}))
            node.aliases = own.get("aliases", {})
            for link in own.keys() & _LINKS:
                setattr(node, link, nodes[own[link]])
        ignored = list(map(_pattern_from, stored["ignored"]))
        hidden = list(map(_pattern_from, stored.get("hidden", ())))
        levels = [Level(**level) for level in stored["levels"]]
        return cls(nodes, levels, groups, ignored, hidden, stored.get("dotted", False))


def _pattern_json(pattern: Path) -> list[dict[str, Any]]:
    return [{"wild": step.value} if isinstance(step, Wild) else {"key": step} for step in pattern]


def _pattern_from(stored: list[dict[str, Any]]) -> Path:
    return tuple(step["key"] if "key" in step else Wild(step["wild"]) for step in stored)


def _input_json(source: Any) -> dict[str, Any]:
    settings = {name: value for name, value in asdict(source).items() if value is not None}
    return default_registry().describe(type(source)) | {"tensor": source.tensor, "settings": settings}


def _input_from(stored: dict[str, Any]) -> Input:
    return default_registry().find("input", stored)(**stored["settings"])
