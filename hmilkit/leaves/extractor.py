"""The extractor: a choice for each path, and the batches that follow from it."""

import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from hmilkit.batch.batch import Batch
from hmilkit.batch.layout import Encoding, Layout, Level, Node, Relation, Slot
from hmilkit.display import draw_tree
from hmilkit.errors import HmilkitError
from hmilkit.extraction.batcher import Batcher
from hmilkit.files import FilePath, read_json, write_json
from hmilkit.leaves.aliases import aliases_of
from hmilkit.leaves.contract import Leaf
from hmilkit.leaves.relations import Related, operand
from hmilkit.plugin.registry import default_registry
from hmilkit.sources.reader import read_once
from hmilkit.tree.paths import ROOT, Path, Wild, format_path, parse_path, resolve
from hmilkit.tree.reshape import AS_IT_IS, Reshape

FORMAT = "hmilkit-extractor"
VERSION = 2
VACANT = "always null or empty"
_OPENED = {"JSON in text": "json", "names and values": "pairs"}


@dataclass
class Choice:
    """What is done with one path, and why."""

    leaves: list[Leaf] = field(default_factory=list)
    reason: str = ""
    used: bool = True
    position: Leaf | None = None
    """Encodes this item's position in an ordered list."""
    relations: list[Related] = field(default_factory=list)
    shares: Path | None = None
    """The shallower path of a recursive shape whose leaves and weights this one uses."""
    constant: str | None = None
    """The mark of the one value that the path always had."""
    reshape: Reshape = AS_IT_IS


class Extractor:
    """Turns documents into a `Batch`. It prints as a tree of its choices, and `extractor[path]` gives one."""

    def __init__(
        self,
        choices: dict[Path, Choice],
        ignored: list[Path],
        rare: list[Path] | None = None,
        hidden: list[Path] | None = None,
        respells: bool = True,
    ) -> None:
        self.choices = choices
        """Parents come first."""
        self.hidden = hidden or []
        """The patterns of the target and its like. What holds nothing but such a key counts as absent."""
        self.ignored = list(dict.fromkeys(ignored + self.hidden))
        self.rare = rare or []
        """Paths left out for being rare. They are not stored, because a rare key may be private."""
        self.respells = respells
        """Whether an unknown key is read as a known one that it spells with dots or in another case style."""
        self.groups: list[list[Leaf]] = []
        """The leaves that are encoded together, in the order of `layout.groups`."""
        self.layout = Layout([], [Level(-1)], [], self.ignored, self.hidden, respells)
        self._build_layout()

    def __call__(self, source: Any, **reading: Any) -> Batch:
        """One batch of all documents of a source. `reading` holds the options of `read`."""
        return self.batcher(read_once(source, **reading).chunks())

    @cached_property
    def batcher(self) -> Batcher:
        """Turns chunks of records into batches."""
        return Batcher(self.layout)

    def __getitem__(self, path: str) -> Choice:
        return self.original(resolve(path, self.choices, "path")[0])

    def original(self, path: Path) -> Choice:
        """The choice that holds the leaves for `path`."""
        return self.choices[self.choices[path].shares or path]

    def describe(self, path: Path) -> str:
        """The choice for `path` in a few words."""
        if path not in self.choices:
            return "left out (too rare to learn from)"
        choice = self.choices[path]
        original = self.original(path)
        what = [leaf.name for leaf in original.leaves]
        what += map(str, original.relations)
        if original.position:
            what.append("position")
        if any((*path, step) in self.choices for step in (Wild.ITEMS, Wild.VALUES)):
            what.append("bag")
        reason = f"shares weights with {format_path(choice.shares)}" if choice.shares else choice.reason
        opened = [name for name, own in _OPENED.items() if getattr(choice.reshape, own)]
        reason = "; ".join(filter(None, [*opened, reason]))
        text = (
            " + ".join(what or ["object" if path in self._parents else "only counted"])
            if choice.used
            else "left out"
        )
        return f"{text} ({reason})" if reason else text

    @cached_property
    def _parents(self) -> set[Path]:
        return {path[:-1] for path in self.choices if path}

    def __str__(self) -> str:
        below: dict[Path, list[Path]] = {path: [] for path in (*self.choices, *self.rare)}
        for path in list(below)[1:]:
            below[path[:-1]].append(path)
        return draw_tree(
            ROOT, lambda path: f"{format_path(path[-1:])}: {self.describe(path)}", below.__getitem__
        )

    __repr__ = __str__

    def to_json(self) -> dict[str, Any]:
        """The choices by path, as JSON values that can be edited. A deleted path takes its children along."""
        paths = {format_path(path): _choice_json(choice) for path, choice in self.choices.items()}
        return {"format": FORMAT, "version": VERSION, "paths": paths} | {
            "ignored": list(map(format_path, self.ignored)),
            "hidden": list(map(format_path, self.hidden)),
            "respells": self.respells,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Extractor":
        """The extractor that `to_json` described."""
        choices: dict[Path, Choice] = {}
        for text, own in stored["paths"].items():
            path = parse_path(text)
            if not path or (path[:-1] in choices and choices[path[:-1]].used):
                choices[path] = _choice_from(own)
        hidden = list(map(parse_path, stored.get("hidden", ())))
        ignored = list(map(parse_path, stored["ignored"]))
        return cls(choices, ignored, hidden=hidden, respells=stored.get("respells", False))

    def save(self, path: FilePath) -> None:
        """Write the extractor as a JSON file."""
        write_json(path, self.to_json())

    @classmethod
    def load(cls, path: FilePath) -> "Extractor":
        """Read a file that `save` wrote."""
        return read_json(path, FORMAT, VERSION, cls.from_json)

    def _build_layout(self) -> None:
        layout = self.layout
        nodes: dict[Path, Node] = {}
        encodings: dict[int, Encoding] = {}
        group_of: dict[Any, int] = {}

        def slot(node: Node, leaf: Leaf) -> Slot:
            if id(leaf) not in encodings:
                group = group_of.setdefault(_group_key(leaf), len(group_of))
                if group == len(self.groups):
                    self.groups.append([])
                    layout.groups.append([])
                encodings[id(leaf)] = Encoding(group, len(self.groups[group]), list(leaf.inputs()))
                self.groups[group].append(leaf)
                layout.groups[group].append(encodings[id(leaf)])
            columns = layout.levels[node.level].groups
            columns.append(encodings[id(leaf)].group)
            return Slot(len(columns) - 1, encodings[id(leaf)])

        for path, choice in self.choices.items():
            parent = nodes[path[:-1]] if path else None
            if parent and not choice.used and isinstance(path[-1], str):
                parent.unused.append(path[-1])
                if choice.reason == VACANT:
                    parent.vacant.append(path[-1])
                if choice.constant:
                    parent.constants[path[-1]] = choice.constant
                continue
            node = nodes[path] = Node(path, parent.level if parent else 0, reshape=choice.reshape)
            layout.nodes.append(node)
            if parent:
                _attach(layout, parent, node)
            original = self.original(path)
            for leaf in original.leaves if choice.used else ():
                (node.vectors if leaf.reads_lists else node.slots).append(slot(node, leaf))
            node.constant = None if original.leaves else choice.constant
            node.position = slot(node, original.position) if original.position else None
        for node in layout.nodes:
            for kind, other, leaf in self.choices[node.path].relations:
                own = operand(kind, node, self.groups)
                if own and other in nodes and (others := operand(kind, nodes[other], self.groups)):
                    node.relations.append((slot(node, leaf), Relation(kind, own, others)))
            if self.respells and not node.values:
                node.aliases = aliases_of([*node.fields, *node.unused])
            if (node.keys is None) != (node.values is None):
                raise HmilkitError(f"the map at {node.name} needs a choice for both its keys and its values")


def _attach(layout: Layout, parent: Node, node: Node) -> None:
    step = node.path[-1]
    if isinstance(step, str):
        parent.fields[step] = node
        return
    if sibling := parent.keys or parent.values:
        node.level = sibling.level
    else:
        node.level = len(layout.levels)
        layout.levels.append(Level(parent.level))
    setattr(parent, {Wild.ITEMS: "items", Wild.KEYS: "keys", Wild.VALUES: "values"}[Wild(step)], node)


def _group_key(leaf: Any) -> tuple[Any, ...]:
    common = {name: value for name, value in vars(leaf).items() if name not in leaf.per_path}
    tensors = tuple((source.tensor, getattr(source, "size", 0)) for source in leaf.inputs())
    return type(leaf), json.dumps(common, default=repr), tensors, leaf.sparse or leaf.width


def _leaf_json(leaf: Any) -> dict[str, Any]:
    return default_registry().describe(type(leaf)) | {"settings": json.loads(json.dumps(asdict(leaf)))}


def _leaf_from(stored: dict[str, Any]) -> Leaf:
    registry = default_registry()
    leaf = registry.find("leaf", stored) if "version" in stored else registry.get("leaf", stored["name"])
    return leaf(**stored.get("settings", {}))


def _choice_json(choice: Choice) -> dict[str, Any]:
    stored = {
        "leaves": list(map(_leaf_json, choice.leaves)),
        "reason": choice.reason,
        "position": choice.position and _leaf_json(choice.position),
        "relations": [[kind, format_path(other), _leaf_json(leaf)] for kind, other, leaf in choice.relations],
        "shares": choice.shares and format_path(choice.shares),
        "constant": choice.constant,
        "reshape": choice.reshape.to_json(),
    }
    return {"used": choice.used} | {name: value for name, value in stored.items() if value}


def _choice_from(stored: dict[str, Any]) -> Choice:
    return Choice(
        list(map(_leaf_from, stored.get("leaves", ()))),
        stored.get("reason", ""),
        stored.get("used", True),
        _leaf_from(stored["position"]) if "position" in stored else None,
        [
            Related(kind, parse_path(other), _leaf_from(leaf))
            for kind, other, leaf in stored.get("relations", ())
        ],
        parse_path(stored["shares"]) if "shares" in stored else None,
        stored.get("constant"),
        Reshape.from_json(stored.get("reshape", {})),
    )
