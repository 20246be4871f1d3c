"""Fills a batch from columns, bending values toward the layout and counting what it cannot use."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from hmilkit.batch.batch import Batch
from hmilkit.batch.drift import MISSING, NEW, UNSEEN, WRONG
from hmilkit.batch.layout import Layout, Node, Slot
from hmilkit.batch.parts import Level
from hmilkit.batch.relations import with_relations
from hmilkit.batch.sharing import with_shared_rows
from hmilkit.extraction.constants import mark_of
from hmilkit.extraction.value_tables import ValueTables, unknown_among
from hmilkit.tree.columns import Column, Lists, Maps, offsets_of, python_values
from hmilkit.tree.documents import TEXT_KEY
from hmilkit.tree.paths import Path, advance, format_path
from hmilkit.tree.pruning import without_holders

_NO_ROWS = np.zeros(0, np.int64)
Patterns = frozenset[Path]


def from_columns(layout: Layout, root: Column) -> Batch:
    """The batch of the documents in a root column."""
    return _Filler(layout).batch(without_holders(root, _with_holders(layout.hidden, root)))


def _with_holders(hidden: list[Path], root: Column) -> list[Path]:
    """The patterns that need pruning. A key of a plain root object has no holder, and is just not read."""
    is_plain = root.objects and not (root.lists or root.maps or TEXT_KEY in root.objects.fields)
    return [pattern for pattern in hidden if len(pattern) > 1] if is_plain else hidden


class _Filler:
    """Walks layout and columns together. `places` gives a column row's row in the level, or -1 to skip it."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.sizes = [0] * len(layout.levels)
        self.owners = [[_NO_ROWS] for _ in layout.levels]
        self.scalars: defaultdict[tuple[Node, str], list[tuple[np.ndarray, pa.Array]]] = defaultdict(list)
        self.cells: list[tuple[int, Slot, np.ndarray, np.ndarray]] = []
        self.tables = ValueTables(layout)
        self.counts: Counter[tuple[str, str]] = Counter()
        self.met: Counter[Node] = Counter()
        self.waiting: list[tuple[Node, Column, np.ndarray, Patterns]] = []

    def batch(self, root: Column) -> Batch:
        places = self.add_rows(0, np.zeros(root.size))
        self.fill(self.layout.nodes[0], root, places, frozenset(self.layout.ignored))
        while self.waiting:
            self._fill(*self.waiting.pop())
        return self._finish()

    def add_rows(self, level: int, owners: np.ndarray) -> np.ndarray:
        """A new row in `level` for each owner that is not skipped, and -1 for the others."""
        live = owners >= 0
        places = np.where(live, live.cumsum() + (self.sizes[level] - 1), -1)
        self.owners[level].append(owners[live])
        self.sizes[level] += len(self.owners[level][-1])
        return places

    def fill(self, node: Node, column: Column, places: np.ndarray, ignored: Patterns) -> None:
        """Queue a column, so that depth takes no stack."""
        if column.size and not node.is_blank:
            self.waiting.append((node, column, places, ignored))

    def _fill(self, node: Node, column: Column, places: np.ndarray, ignored: Patterns) -> None:
        if node.vectors and column.lists:
            self._fill_vectors(node, column.lists, places)
        if node.items:
            self._fill_bag(node.items, column, places, ignored)
            return
        for kind, (rows, values) in () if (TEXT_KEY,) in ignored else column.scalars.items():
            own = places[rows]
            if not node.takes_scalars:
                self._wrong(node, own)
            elif own.min() >= 0:
                self.scalars[node, kind].append((own, values))
            else:
                self.scalars[node, kind].append((own[own >= 0], values.filter(own >= 0)))
        if column.lists and not node.vectors:
            rows, lengths, items, _ = column.lists
            self._wrong(node, places[rows[lengths > 1]])
            self.fill(node, items, np.where(lengths == 1, places[rows], -1).repeat(lengths), ignored)
        if column.objects:
            if node.takes_objects or TEXT_KEY in column.objects.fields:
                for key, child in column.objects.fields.items():
                    self._fill_field(node, key, child, places, ignored)
            else:
                self._wrong(node, places[column.objects.rows])
        if column.maps:
            if node.takes_objects:
                self._fill_map(node, column.maps, places, ignored)
            else:
                self._wrong(node, places[column.maps.rows])

    def _fill_bag(self, item: Node, column: Column, places: np.ndarray, ignored: Patterns) -> None:
        if column.lists:
            rows, lengths, items, _ = column.lists
            item_places = self.add_rows(item.level, places[rows].repeat(lengths))
            if item.position:
                self._number(
                    item, item_places, np.arange(items.size) - offsets_of(lengths)[:-1].repeat(lengths)
                )
            self.fill(item, items, item_places, ignored)
        if singles := column.single_rows():
            item_places = self._rows_for(item.level, np.concatenate(singles), places)
            if item.position:
                self._number(item, item_places, np.zeros(column.size, np.int64))
            self.fill(item, replace(column, lists=None), item_places, ignored)

    def _rows_for(self, level: int, rows: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Places in which each of `rows` is a new item of its own row's bag."""
        item_places = np.full(len(places), -1)
        item_places[rows] = self.add_rows(level, places[rows])
        return item_places

    def _fill_field(
        self, node: Node, key: str, column: Column, places: np.ndarray, ignored: Patterns
    ) -> None:
        if key == TEXT_KEY:
            if (TEXT_KEY,) not in ignored:
                self.fill(node, column, places, ignored)
            return
        ignored = advance(ignored, key)
        if () in ignored:
            return
        if key in node.fields:
            self.fill(node.fields[key], column, places, ignored)
        elif key in node.watched:
            self.fill(node.watched[key], column, places, ignored)
        elif key in node.vacant:
            hollow = column.objects.empty if column.objects else 0
            self.counts[NEW, format_path((*node.path, key))] += (
                int((places[column.filled_rows()] >= 0).sum()) - hollow
            )
        elif key in node.unused_keys:
            return
        elif node.keys and node.values:
            entries = self._rows_for(node.keys.level, column.filled_rows(), places)
            own = entries[entries >= 0]
            self._add_keys(node.keys, own, pa.repeat(pa.scalar(key, pa.large_string()), len(own)))
            self.fill(node.values, column, entries, ignored)
        else:
            self.counts[NEW, format_path((*node.path, key))] += int((places[column.filled_rows()] >= 0).sum())

    def _fill_map(self, node: Node, maps: Maps, places: np.ndarray, ignored: Patterns) -> None:
        owners = np.full(maps.values.size, -1)
        filled = maps.values.filled_rows()
        owners[filled] = places[maps.rows].repeat(maps.lengths)[filled]
        encoded = maps.keys.dictionary_encode()
        codes = encoded.indices.to_numpy()
        keys = python_values("string", encoded.dictionary)
        alike: defaultdict[Patterns, list[int]] = defaultdict(list)
        for code, key in enumerate(keys):
            if key == TEXT_KEY or key in node.fields or key in node.watched or key in node.vacant:
                self._fill_field(node, key, maps.values, np.where(codes == code, owners, -1), ignored)
            elif key not in node.unused_keys and () not in (left := advance(ignored, key)):
                alike[left].append(code)
        for left, chosen in alike.items():
            own = np.where(np.isin(codes, chosen), owners, -1)
            if node.keys and node.values:
                entries = self.add_rows(node.keys.level, own)
                self._add_keys(node.keys, entries[own >= 0], maps.keys.filter(own >= 0))
                self.fill(node.values, maps.values, entries, left)
            else:
                for code, count in Counter(codes[own >= 0].tolist()).items():
                    self.counts[NEW, format_path((*node.path, keys[code]))] += count

    def _add_keys(self, node: Node, places: np.ndarray, keys: pa.Array) -> None:
        if node.takes_scalars:
            self.scalars[node, "string"].append((places, keys))

    def _fill_vectors(self, node: Node, lists: Lists, places: np.ndarray) -> None:
        items = np.full(lists.items.size, None, object)
        text = lists.items.objects and lists.items.objects.fields.get(TEXT_KEY)
        for column in filter(None, (lists.items, text)):
            for kind, (rows, values) in column.scalars.items():
                items[rows] = np.fromiter(python_values(kind, values), object, len(rows))
        own = places[lists.rows]
        offsets = offsets_of(lists.lengths)
        live = np.flatnonzero((own >= 0) & (lists.lengths > 0))
        vectors = [items[offsets[at] : offsets[at + 1]].tolist() for at in live]
        self._add_values(node, node.vectors, own[live], vectors, np.arange(len(live)))

    def _number(self, item: Node, places: np.ndarray, positions: np.ndarray) -> None:
        assert item.position
        live = places >= 0
        cells, _ = self.tables.add(item.position.encoding, list(range(positions.max(initial=0) + 1)))
        self.cells.append((item.level, item.position, places[live], np.array(cells)[positions[live]]))

    def _wrong(self, node: Node, places: np.ndarray) -> None:
        count = int(np.count_nonzero(places >= 0))
        self.counts[WRONG, node.name] += count
        self.met[node] += count

    def _add_values(
        self, node: Node, slots: Sequence[Slot], places: np.ndarray, values: list[Any], codes: np.ndarray
    ) -> None:
        """Point the cells at `places` to `values[codes]`."""
        wrong, unseen = np.zeros((2, len(values)), bool)
        if node.constant:
            unseen[:] = [mark_of(value) != node.constant for value in values]
        for slot in slots:
            cells, unknown = self.tables.add(slot.encoding, values)
            unseen[unknown] = True
            if isinstance(cells, range):
                self.cells.append((node.level, slot, places, codes + cells.start))
            else:
                wrong |= np.equal(cells, 0)
                self.cells.append((node.level, slot, places, np.array(cells, np.int64)[codes]))
        self.met[node] += len(places)
        flagged = {
            WRONG: unknown_among(wrong.nonzero()[0].tolist(), values, slots),
            UNSEEN: unseen.nonzero()[0].tolist(),
        }
        for kind, positions in flagged.items():
            if positions:
                self.counts[kind, node.name] += int(np.bincount(codes, None, len(values))[positions].sum())

    def _finish(self) -> Batch:
        for (node, kind), pieces in self.scalars.items():
            places, values = zip(*pieces, strict=True)
            encoded = pa.concat_arrays(values).dictionary_encode()
            codes = encoded.indices.to_numpy().astype(np.int64)
            distinct = python_values(kind, encoded.dictionary)
            self._add_values(node, node.slots, np.concatenate(places), distinct, codes)
        levels: list[Level] = []
        for shape, size, parts in zip(self.layout.levels, self.sizes, self.owners, strict=True):
            level = Level(np.zeros((size, len(shape.groups)), np.int64))
            if levels:
                owners = np.concatenate(parts)
                offsets = offsets_of(np.bincount(owners, None, self.sizes[shape.parent]))
                level = Level(level.cells, offsets, owners.argsort(kind="stable"))
            levels.append(level)
        for index, slot, rows, cells in self.cells:
            levels[index].cells[rows, slot.column] = cells
        for node in self.layout.nodes:
            if node.slots or node.vectors:
                self.counts[MISSING, node.name] = self.sizes[node.level] - self.met[node]
        findings = [(*key, count) for key, count in self.counts.items() if count > 0]
        groups = with_relations(self.layout, levels, self.tables.groups())
        return Batch(self.layout, with_shared_rows(self.layout, levels), groups, findings)
