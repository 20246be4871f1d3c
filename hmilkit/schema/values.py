"""The values at one path, as leaves see them when they judge it and fit to it."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property, wraps
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from hmilkit.inputs.coercions import number_key, to_number, to_text
from hmilkit.schema.stats import PathStats
from hmilkit.tree.columns import python_values
from hmilkit.tree.paths import Path, format_path

_SAMPLE = 400
_MOST_WORDS = 256
_DIGIT = re.compile("[0-9]")
T = TypeVar("T")


class Values:
    """The scalars at a path. Past the schema's capacity, the rarest are a weighted sample."""

    def __init__(
        self,
        stats: PathStats,
        path: Path = (),
        documents: int = 0,
        may_recur: Callable[[Any], bool] | None = None,
    ) -> None:
        self._stats = stats
        self._may_recur = may_recur
        """Tells the values that count as shared even where only copies of one document repeat them."""
        self.path = format_path(path)
        self.documents = documents
        """How many documents the schema saw."""
        self.total = sum(counts.total for counts in stats.scalars.values())
        """How many scalars were seen, repeats included."""

    @property
    def kinds(self) -> dict[str, int]:
        """How many values are of each kind: bool, number, string, bytes, time, list or object."""
        return self._stats.kinds

    @property
    def distinct(self) -> list[Any]:
        """The distinct scalars, commonest first. Text over 256 bytes is shortened."""
        return self._ranked[0]

    @property
    def counts(self) -> np.ndarray:
        """How often each of `distinct` occurred."""
        return self._ranked[1]

    @property
    def mean_bytes(self) -> float:
        """The mean length of the strings and bytes, in full."""
        texts = [self._stats.scalars[kind] for kind in ("string", "bytes") if kind in self._stats.scalars]
        return sum(each.text_bytes for each in texts) / max(1, sum(each.total for each in texts))

    @property
    def shared(self) -> float:
        """The share of occurrences whose value was seen in two documents that differ."""
        return float(self.counts[self._ranked[2]].sum()) / max(1, self.total)

    @cached_property
    def sample(self) -> list[tuple[Any, float]]:
        """A few hundred scalars with weights that add up to 1, standing for all occurrences."""
        if len(self.distinct) <= _SAMPLE:
            return list(zip(self.distinct, (self.weights / self.weights.sum()).tolist(), strict=True))
        marks = (np.arange(_SAMPLE) + 0.5) * self.weights.sum() / _SAMPLE
        chosen, times = np.unique(self.weights.cumsum().searchsorted(marks), return_counts=True)
        return [
            (self.distinct[at], n / _SAMPLE) for at, n in zip(chosen.tolist(), times.tolist(), strict=True)
        ]

    def share(self, test: Callable[[Any], object]) -> float:
        """The share of occurrences for which `test` is true, estimated on `sample`."""
        return sum(weight for value, weight in self.sample if test(value))

    def vocabulary(self, limit: int, part: Callable[[Any], Any] | None = None) -> list[str]:
        """The commonest values as text, leaving out any that only one document and its copies had.

        With `part`, the same for that part of each value, where it is not None.
        """
        seen: dict[Any, list[Any]] = {}
        distinct, counts, shared, first = self._ranked
        for at in range(len(distinct)) if part else np.flatnonzero(shared).tolist()[: 2 * limit]:
            value = part(distinct[at]) if part else distinct[at]
            if value is None or (text := to_text(value)) is None:
                continue
            entry = seen.setdefault(number_key(value) if type(value) is float else text, [0, text, set()])
            entry[0] -= counts[at]
            entry[2] |= {-1, -2} if shared[at] else {first[at]}
        ranked = sorted(entry[:2] for entry in seen.values() if len(entry[2]) > 1)
        return list(dict.fromkeys(text for _, text in ranked))[:limit]

    def quantiles(
        self, levels: Sequence[float], convert: Callable[[Any], float | None] = to_number
    ) -> list[float]:
        """Quantiles of the values that `convert` turns into numbers; empty if there are none."""
        numbers = np.array(list(map(convert, self.distinct)), np.float64)
        usable = np.isfinite(numbers)
        if not usable.any():
            return []
        weights = self.weights[usable]
        return np.quantile(numbers[usable], levels, weights=weights, method="inverted_cdf").tolist()

    def numbers(self, convert: Callable[[Any], float | None]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distinct results of `convert` in order, their weights, and whether documents share each."""
        converted = np.array(list(map(convert, self.distinct)), np.float64)
        usable = np.isfinite(converted)
        numbers, codes = np.unique(converted[usable], return_inverse=True)
        weights = np.bincount(codes, self.weights[usable])
        return numbers, weights, np.bincount(codes, self._ranked[2][usable]) > 0

    @property
    def words(self) -> list[str]:
        """The commonest text without a digit, and booleans, where several documents had them."""
        return [str(to_text(self.distinct[at])) for at in self._word_ranks]

    @cached_property
    def without_words(self) -> "Values":
        """The scalars other than `words`, which among numbers or dates are markers such as N/A."""
        return self._without(self._word_ranks) if self._word_ranks else self

    @cached_property
    def unshared(self) -> "Values":
        """The scalars that only one document and its copies had."""
        return self._without(np.flatnonzero(self._ranked[2]).tolist())

    def _without(self, ranks: list[int]) -> "Values":
        kept = np.delete(np.arange(len(self.distinct)), ranks)
        distinct, counts, shared, first = self._ranked
        others = Values(self._stats, documents=self.documents)
        others.path = self.path
        others.total = self.total - int(counts[ranks].sum())
        others._ranked = ([distinct[at] for at in kept.tolist()], counts[kept], shared[kept], first[kept])
        others.weights = self.weights[kept]
        return others

    @cached_property
    def _word_ranks(self) -> list[int]:
        distinct, _, shared, _ = self._ranked
        return [
            at
            for at, value in enumerate(distinct[:_MOST_WORDS])
            if shared[at] and (type(value) is bool or (type(value) is str and not _DIGIT.search(value)))
        ]

    @property
    def fixed_length(self) -> int | None:
        """The length of the lists at this path, if they all have the same."""
        return self._stats.fixed_length

    @property
    def lengths(self) -> dict[int, int]:
        """How many lists at this path have each length."""
        return self._stats.lengths

    @property
    def items(self) -> "Values":
        """The values inside the lists at this path."""
        return Values(self._stats.items or PathStats(), documents=self.documents)

    def vectors(self) -> np.ndarray | None:
        """A sample of the lists as the rows of a matrix, if they hold numbers and have one length."""
        if self._stats.vectors is None:
            return None
        packed = sorted(self._stats.vectors.table().values.to_pylist())
        return np.frombuffer(b"".join(packed), np.float64).reshape(len(packed), -1)

    @cached_property
    def _ranked(self) -> tuple[list[Any], np.ndarray, np.ndarray, np.ndarray]:
        """Values, counts, whether different documents had each, and the fingerprint of one that did."""
        values: list[Any] = []
        columns = [np.zeros((3, 0), np.int64)]
        for kind, counts in sorted(self._stats.scalars.items()):
            table = counts.table()
            plain = python_values(kind, table.values)
            keys = table.values.to_numpy() if kind == "number" else np.fromiter(plain, object, len(plain))
            order = keys.argsort()
            values += map(plain.__getitem__, order.tolist())
            columns.append(np.stack(table[1:])[:, order])
        times, first, last = np.concatenate(columns, axis=1)
        shared = first != last
        if self._may_recur:
            shared |= (times > 1) & np.fromiter(map(self._may_recur, values), bool, len(values))
        order = np.argsort(-times, kind="stable")
        return list(map(values.__getitem__, order.tolist())), times[order], shared[order], first[order]

    @cached_property
    def weights(self) -> np.ndarray:
        """Counts, with the occurrences that were not kept spread over the rarest values."""
        weights = self.counts.astype(np.float64)
        if len(weights):
            rarest = self.counts == self.counts[-1]
            weights[rarest] += (self.total - weights.sum()) / rarest.sum()
        return weights


def once_per_path(judge: Callable[[Values], T]) -> Callable[[Values], T]:
    """Remember a judgement that several leaves ask for, as long as the values last."""
    known: WeakKeyDictionary[Values, T] = WeakKeyDictionary()

    @wraps(judge)
    def remembered(values: Values) -> T:
        if values not in known:
            known[values] = judge(values)
        return known[values]

    return remembered
