"""Hashes of whole arrays, which are the same in every process."""

import numpy as np
import pyarrow as pa

from hmilkit.tree.columns import offsets_of

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_LOW_BYTES = np.array([256**count - 1 for count in range(8)], np.uint64)


def mixed(bits: np.ndarray) -> np.ndarray:
    """SplitMix64's output function, on uint64."""
    bits = bits + _GOLDEN
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> shift
        bits *= np.uint64(factor)
    bits ^= bits >> 31
    return bits


def value_hashes(values: pa.Array) -> np.ndarray:
    """A uint64 for each number, time, boolean, or large text or bytes."""
    if pa.types.is_boolean(values.type):
        return mixed(values.to_numpy(zero_copy_only=False).astype(np.uint64))
    if pa.types.is_primitive(values.type):
        return mixed(values.to_numpy().view(np.uint64))
    offsets = np.frombuffer(values.buffers()[1], np.int64)[values.offset :][: len(values) + 1]
    return text_hashes(np.frombuffer(values.buffers()[2], np.uint8), offsets)


def text_hashes(text: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """A uint64 for each run of the bytes in `text`, which are read eight at a time."""
    padded = np.append(text[offsets[0] : offsets[-1]], np.zeros(8, np.uint8))
    word_at = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    lengths = np.diff(offsets)
    counts = (lengths >> 3) + 1
    runs = offsets_of(counts)
    within = np.arange(0, 8 * runs[-1], 8) - (8 * runs[:-1]).repeat(counts)
    words = word_at[(offsets[:-1] - offsets[0]).repeat(counts) + within]
    words[runs[1:] - 1] &= _LOW_BYTES[lengths & 7]
    words += within.view(np.uint64) * _GOLDEN
    return run_sums(mixed(words), runs) + lengths.view(np.uint64)


def run_sums(hashes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The sum of each run of `hashes`, which wraps around."""
    running = np.zeros(len(hashes) + 1, hashes.dtype)
    hashes.cumsum(out=running[1:])
    return np.diff(running[offsets])
