"""Generated batches of awkward shapes, for tracing a network and for checking its export."""

from collections.abc import Callable

import numpy as np

from hmilkit.batch.batch import Batch
from hmilkit.batch.layout import Layout
from hmilkit.batch.parts import Level
from hmilkit.extraction.value_tables import ValueTables
from hmilkit.inputs.contract import Input
from hmilkit.tree.columns import offsets_of

HUGE = "one huge bag"

_HUGE_BAG = 20_000
_TEXTS = ["", "a", "Two words", "żółć 緑茶", "https://example.org/a/b?c=1", "80:5e", "many words " * 40]
_NUMBERS = [0.0, 1.0, -3.5, 0.02, 17.0, 443.0, 25_000.0, 1.9e9]


def example(layout: Layout) -> Batch:
    """A batch in which every axis has at least two rows."""
    return _generated(layout, 5, lambda bags: 1 + np.arange(bags) % 3)


def awkward_shapes(layout: Layout) -> dict[str, Batch]:
    """Batches by what makes each awkward."""
    return {
        "many documents": _generated(layout, 61, lambda bags: np.arange(bags) * 7 % 11),
        "one document": _generated(layout, 1, lambda bags: np.ones(bags, np.int64), distinct=1),
        "one full document": _generated(layout, 1, lambda bags: 3 + np.arange(bags) % 4),
        "one empty document": _generated(layout, 1, lambda bags: np.zeros(bags, np.int64), distinct=0),
        "no documents": _generated(layout, 0, lambda bags: np.zeros(bags, np.int64), distinct=0),
        "all bags empty": _generated(layout, 3, lambda bags: np.zeros(bags, np.int64)),
        "all fields missing": _generated(layout, 4, lambda bags: np.full(bags, 2), distinct=0),
        HUGE: _generated(layout, 3, lambda bags: np.where(np.arange(bags) == 1, _HUGE_BAG, 1)),
    }


def _generated(
    layout: Layout, documents: int, sizes_of: Callable[[int], np.ndarray], distinct: int = 7
) -> Batch:
    """Each leaf has `distinct` values, and each bag level up to 9 distinct rows."""
    rng = np.random.default_rng(documents)
    tables = ValueTables(layout)
    cells_of = {}
    for encoding in (encoding for group in layout.groups for encoding in group):
        columns = [[_value(source, rng) for _ in range(distinct)] for source in encoding.inputs]
        cells_of[encoding] = [0, *tables.add_converted(encoding, columns)]
    levels = [Level(np.zeros((documents, len(layout.levels[0].groups)), np.int64))]
    for shape in layout.levels[1:]:
        offsets = offsets_of(sizes_of(len(levels[shape.parent].cells)))
        rows = min(int(offsets[-1]), 9)
        items = rng.permutation(offsets[-1]) % max(rows, 1)
        levels.append(Level(np.zeros((rows, len(shape.groups)), np.int64), offsets, items))
    for node in layout.nodes:
        cells = levels[node.level].cells
        for slot in node.all_slots:
            cells[:, slot.column] = rng.choice(cells_of[slot.encoding], len(cells))
    return Batch(layout, levels, tables.groups())


def _value(source: Input, rng: np.random.Generator) -> object:
    if source.tensor == "text":
        return _TEXTS[rng.integers(len(_TEXTS))].encode()
    if source.tensor == "category":
        return rng.integers(len(getattr(source, "vocabulary", "a")) + 1)
    return rng.choice(_NUMBERS, source.size if source.tensor == "vector" else None)  # type: ignore[attr-defined]
