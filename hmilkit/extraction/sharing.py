"""Stores equal subtrees once, so that a network computes each once."""

import numpy as np
import pyarrow as pa

from hmilkit.extraction.layout import Layout
from hmilkit.extraction.value_tables import Arrays
from hmilkit.tree.columns import take_runs


def share_equal_rows(layout: Layout, arrays: Arrays) -> None:
    """Keep one of each set of equal rows in every bag level. Rows compare by a 64-bit hash."""
    hashes: dict[int, np.ndarray] = {}
    for index in range(len(layout.levels) - 1, 0, -1):
        name, children = f"level{index}", layout.child_levels[index]
        cells = arrays[f"{name}.cells"]
        factors = _mixed(np.arange(1, cells.shape[1] + len(children) + 1, dtype=np.uint64)) | np.uint64(1)
        own = cells.view(np.uint64) @ factors[len(children) :]
        for child, factor in zip(children, factors, strict=False):
            running = np.zeros(len(arrays[f"level{child}.items"]) + 1, np.uint64)
            hashes.pop(child)[arrays[f"level{child}.items"]].cumsum(out=running[1:])
            own += np.diff(running[arrays[f"level{child}.offsets"]]) * factor
        encoded = pa.array(own).dictionary_encode()
        hashes[index] = _mixed(encoded.dictionary.to_numpy())
        if len(encoded.dictionary) == len(own):
            continue
        codes = encoded.indices.to_numpy().astype(np.int64)
        kept = np.empty(len(encoded.dictionary), np.int64)
        kept[codes] = np.arange(len(codes))
        arrays[f"{name}.cells"], arrays[f"{name}.items"] = cells[kept], codes[arrays[f"{name}.items"]]
        for child in children:
            arrays[f"level{child}.offsets"], positions = take_runs(arrays[f"level{child}.offsets"], kept)
            arrays[f"level{child}.items"] = arrays[f"level{child}.items"][positions]


def _mixed(bits: np.ndarray) -> np.ndarray:
    """SplitMix64's output function."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> 31)
