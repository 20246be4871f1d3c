"""Turns columns back into plain documents."""

from itertools import pairwise

import numpy as np

from hmilkit.tree.columns import Column, offsets_of, python_values
from hmilkit.tree.documents import Document, Elements, Pairs


def documents_of(column: Column) -> list[Document]:
    """A value for each row. Numbers are floats, and a key whose value is null is left out."""
    rows: list[Document] = [None] * column.size
    for row, value in _filled(column):
        rows[row] = value
    return rows


def _filled(column: Column) -> list[tuple[int, Document]]:
    filled: list[tuple[int, Document]] = []
    for kind, (rows, values) in column.scalars.items():
        filled += zip(rows.tolist(), python_values(kind, values), strict=True)
    if lists := column.lists:
        runs = _runs(documents_of(lists.items), lists.lengths)
        filled += zip(lists.rows.tolist(), map(Elements, runs) if lists.implied else runs, strict=True)
    if maps := column.maps:
        entries = list(zip(python_values("string", maps.keys), documents_of(maps.values), strict=True))
        filled += zip(maps.rows.tolist(), map(Pairs, _runs(entries, maps.lengths)), strict=True)
    if column.objects:
        objects: dict[int, dict[str, Document]] = {row: {} for row in column.objects.rows.tolist()}
        for key, child in column.objects.fields.items():
            for row, value in _filled(child):
                objects[row][key] = value
        filled += objects.items()
    return filled


def _runs(items: list[Document], lengths: np.ndarray) -> list[list[Document]]:
    return [items[start:end] for start, end in pairwise(offsets_of(lengths).tolist())]
