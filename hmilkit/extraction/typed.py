"""The fast way to fill a batch, for documents that have the expected keys and kinds.

msgspec parses or checks them against types made from the layout.
Anything else raises `UnexpectedError`, and is left to `from_columns`, which gives the same results.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from operator import attrgetter
from typing import Any

import msgspec

from hmilkit.batch.batch import Batch
from hmilkit.batch.layout import Layout, Node
from hmilkit.batch.relations import with_relations
from hmilkit.batch.sharing import with_shared_rows
from hmilkit.extraction.typed_filler import Shape, TypedFiller, UnexpectedError
from hmilkit.formats.collector import uncollected
from hmilkit.inputs.standard import CategoryInput
from hmilkit.tree.documents import TEXT_KEY, Document
from hmilkit.tree.paths import Path, advance, format_path, parse_path

_DEEPEST = 100
"""msgspec compiles types by recursion."""
_MOST_KEYS = 1024
"""msgspec looks for each key in turn, which is quadratic where they come in another order."""


class _Empty(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    pass


_Vacant = tuple[()] | _Empty | None


class TypedReader:
    """Checks documents against one layout, and fills batches from them.

    It counts the unknown keys whose paths are in `new_keys`, and refuses others. With None, it ignores all.
    """

    def __init__(self, layout: Layout, new_keys: Iterable[str] | None = ()) -> None:
        if max(len(node.path) for node in layout.nodes) > _DEEPEST:
            raise UnexpectedError
        self.layout = layout
        self.shapes: dict[Node, Shape] = {}
        self._is_strict = new_keys is not None
        self._new_keys: defaultdict[Path, list[str]] = defaultdict(list)
        for *parent, key in map(parse_path, new_keys or ()):
            self._new_keys[tuple(parent)].append(str(key))
        root = self._shape(layout.nodes[0], frozenset(layout.ignored), frozenset(layout.hidden)).union
        self._decoder = msgspec.json.Decoder(root)
        self._many = list[root]  # type: ignore[valid-type]

    def parse(self, lines: bytes) -> list[Any]:
        """Typed rows from JSON Lines."""
        try:
            return uncollected(self._decoder.decode_lines, lines)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise UnexpectedError from error

    def check(self, documents: list[Document]) -> list[Any]:
        """Typed rows from plain documents."""
        try:
            return msgspec.convert(documents, self._many)
        except (msgspec.ValidationError, UnicodeError, OverflowError) as error:
            raise UnexpectedError from error

    def batch(self, rows: list[Any]) -> Batch:
        """The batch of typed rows."""
        filler = TypedFiller(self.layout, self.shapes)
        try:
            filler.fill_level(0, [(self.layout.nodes[0], rows)])
        except UnicodeError as error:
            raise UnexpectedError from error
        groups = with_relations(self.layout, filler.levels, filler.tables.groups())
        return Batch(self.layout, with_shared_rows(self.layout, filler.levels), groups, filler.findings)

    def _shape(self, node: Node, ignored: frozenset[Path], hidden: frozenset[Path]) -> Shape:
        if (
            node.position
            or (node.vectors and node.items)
            or (node.values and ignored)
            or (TEXT_KEY,) in ignored
        ):
            raise UnexpectedError
        if hidden and node.items and node.items.has_parts:
            raise UnexpectedError  # an item may hold nothing but a hidden key
        shape = self.shapes[node] = Shape(_scalar_types(node))
        if node.vectors:
            shape.sequence = tuple[float, ...]
        elif node.items:
            item = self._shape(node.items, ignored, hidden)
            shape.singles = item.singles
            shape.sequence = tuple[item.union, ...]  # type: ignore[name-defined]
        elif node.values:
            value = self._shape(node.values, ignored, hidden)
            entries = dict[str, value.union]  # type: ignore[name-defined]
            if node.fields or node.unused:
                self._add_record(shape, node, ignored, hidden)
                shape.split = partial(_split, {*node.fields, *node.unused}, shape.record, entries)
            shape.singles = [*shape.singles, dict[str, Any] if shape.split else entries]
            shape.record = dict
        elif node.fields or node.unused:
            self._add_record(shape, node, ignored, hidden)
            shape.singles = [*shape.singles, shape.record]
        return shape

    def _add_record(
        self, shape: Shape, node: Node, ignored: frozenset[Path], hidden: frozenset[Path]
    ) -> None:
        read = node.fields | node.watched
        children = [
            self._shape(child, advance(ignored, key), advance(hidden, key)) for key, child in read.items()
        ]
        unread = [key for key in node.unused if key not in read]
        new = [key for key in self._new_keys[node.path] if key not in unread and not advance(hidden, key)]
        keys = [*read, *new, *unread, TEXT_KEY]
        if len(keys) > _MOST_KEYS:
            raise UnexpectedError
        if not all(key.isprintable() and '"' not in key and "\\" not in key for key in keys):
            raise UnexpectedError  # msgspec matches keys as they are written
        names = {f"field{index}": key for index, key in enumerate(keys)}
        types = [*(child.union for child in children), *(Any for _ in new)]
        types += [*(_Vacant if key in node.vacant else Any for key in unread), None]
        shape.record = msgspec.defstruct(
            "Record",
            [(name, own, None) for name, own in zip(names, types, strict=True)],
            rename=names,
            forbid_unknown_fields=self._is_strict,
            gc=False,
        )
        getters = map(attrgetter, names)
        shape.getters = [(child, next(getters)) for child in read.values()]
        shape.new_keys = [(format_path((*node.path, key)), next(getters)) for key in new]


def _split(
    known: set[str], record: Any, entries: Any, maps: list[dict[str, Any]]
) -> tuple[list[Any], list[Any]]:
    """Typed records of the `known` keys, and typed maps of the others."""
    fields = [{key: value for key, value in each.items() if key in known} for each in maps]
    others = [{key: value for key, value in each.items() if key not in known} for each in maps]
    try:
        return msgspec.convert(fields, list[record]), msgspec.convert(others, list[entries])
    except (msgspec.ValidationError, OverflowError) as error:
        raise UnexpectedError from error


def _scalar_types(node: Node) -> list[Any]:
    """For slots, booleans or numbers but never both, since True and 1 are one key of a dict."""
    if node.is_blank or node.constant:
        return [int, float, str, bool]
    first = node.slots[0].encoding.inputs[0] if node.slots else None
    if isinstance(first, CategoryInput) and first.vocabulary and set(first.vocabulary) <= {"true", "false"}:
        return [bool, str]
    return [int, float, str] if node.slots else []
