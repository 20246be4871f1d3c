"""Path statistics as JSON values: a flat object keyed by path, which has no depth limit."""

from base64 import b64decode, b64encode
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from hmilkit.schema.counts import Table, ValueCounts
from hmilkit.schema.stats import PathStats
from hmilkit.tree.columns import ARROW_TYPES
from hmilkit.tree.paths import Path, Wild, format_path, parse_path

_COUNTERS = ("nulls", "objects", "empty_objects", "first", "last")
_BINARY = ("bytes", "vector")
_CHILD_NAMES = {Wild.ITEMS: "items", Wild.KEYS: "keys", Wild.VALUES: "values"}


def stats_to_json(root: PathStats) -> dict[str, Any]:
    """Each path's statistics."""
    stored = {}
    for path, stats in root.walk():
        counted = stats.scalars | ({"vector": stats.vectors} if stats.vectors else {})
        stored[format_path(path)] = {name: int(getattr(stats, name)) for name in _COUNTERS} | {
            "explicit_lists": stats.explicit_lists,
            "pooled": stats.pooled,
            "lengths": {str(length): count for length, count in sorted(stats.lengths.items())},
            "values": {kind: _counts_to_json(counts) for kind, counts in sorted(counted.items())},
        }
    return stored


def stats_from_json(stored: dict[str, Any]) -> PathStats:
    """The root of what `stats_to_json` described. Paths whose parent was deleted are left out."""
    nodes: dict[Path, PathStats] = {}
    for text, own in stored.items():
        path = parse_path(text)
        if path and path[:-1] not in nodes:
            continue
        stats = nodes[path] = PathStats(**{name: own[name] for name in _COUNTERS})
        stats.explicit_lists = own["explicit_lists"]
        stats.pooled = own.get("pooled", False)
        stats.lengths = Counter({int(length): count for length, count in own["lengths"].items()})
        stats.scalars = {kind: _counts_from_json(kind, counts) for kind, counts in own["values"].items()}
        stats.vectors = stats.scalars.pop("vector", None)
        if path and isinstance(path[-1], Wild):
            setattr(nodes[path[:-1]], _CHILD_NAMES[path[-1]], stats)
        elif path:
            nodes[path[:-1]].fields[str(path[-1])] = stats
    return nodes[()]


def _counts_to_json(counts: ValueCounts) -> dict[str, Any]:
    table = counts.table()
    values = table.values.to_pylist()
    if counts.kind in _BINARY:
        values = [b64encode(value).decode() for value in values]
    elif counts.kind == "number":
        values = [value if np.isfinite(value) else str(value) for value in values]
    numbers = {name: getattr(table, name).tolist() for name in Table._fields[1:]}
    return {"total": counts.total, "text_bytes": counts.text_bytes, "values": values} | numbers


def _counts_from_json(kind: str, stored: dict[str, Any]) -> ValueCounts:
    values = stored["values"]
    if kind in _BINARY:
        values = list(map(b64decode, values))
    elif kind == "number":
        values = list(map(float, values))
    array = pa.array(values, ARROW_TYPES.get(kind, pa.large_binary()), from_pandas=False)
    counts = ValueCounts(kind)
    table = Table(array, *(np.array(stored[name], np.int64) for name in Table._fields[1:]))
    counts.add_table(table, stored["total"], stored["text_bytes"])
    return counts
