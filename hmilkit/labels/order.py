"""Tells class ids from quantities, by whether documents with close labels resemble each other."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.stats import rankdata
from sklearn.feature_extraction.text import HashingVectorizer

from hmilkit.batch.batch import Batch
from hmilkit.batch.incidence import documents_by_rows, one_hot
from hmilkit.batch.layout import Slot

_MOST_DOCUMENTS = 2000
_MOST_BYTES = 1000
"""Of each text."""
_CLEARLY_ALIKE = 5
_CLEARLY_ORDERED = 3
"""Both in standard deviations of what chance gives."""
_ORDERED_SHARE = 0.4
_UNORDERED_SHARE = 0.3
"""How much of the likeness of documents with equal labels remains when their labels are neighbours."""


def order_matters(batch: Batch, numbers: np.ndarray) -> bool | None:
    """True if close numbers go with alike documents, False if only equal ones do, and None if unclear."""
    usable = np.flatnonzero(np.isfinite(numbers))
    rows = np.random.default_rng(0).permutation(usable)[:_MOST_DOCUMENTS]
    _, ranks, counts = np.unique(numbers[rows], return_inverse=True, return_counts=True)
    if len(counts) < 3 or counts.max() < 2:
        return None
    likeness = _likeness(batch.take(rows))
    members = one_hot(ranks).T
    sums = members @ (members @ likeness).T
    pairs = np.outer(counts, counts) - np.diag(counts)
    equal = sums.trace() / pairs.trace()
    neighbours = sums.trace(1) / pairs.trace(1)
    among_equal = likeness[ranks[:, None] == ranks]
    alike = among_equal.sum() > _CLEARLY_ALIKE * np.sqrt(2 * np.square(among_equal).sum())
    if _closeness(sums / np.sqrt(pairs.clip(1))) > _CLEARLY_ORDERED:
        return True if not alike or neighbours > _ORDERED_SHARE * equal else None
    return False if alike and neighbours < _UNORDERED_SHARE * equal else None


def _closeness(likeness: np.ndarray) -> float:
    """How much more alike close labels are than in a random order, in standard deviations."""
    first, second = np.triu_indices(len(likeness), 1)
    between = likeness[first, second]
    if not between.std():
        return 0.0
    reaches = (1, len(likeness) / 8)
    correlations = [np.corrcoef(np.exp((first - second) / reach), between)[0, 1] for reach in reaches]
    return float(max(correlations) * np.sqrt(len(between)))


def _likeness(batch: Batch) -> np.ndarray:
    """`[documents, documents]`: products of centred features, and 0 for a document with itself."""
    features = list(_features(batch))
    likeness = np.zeros((len(batch), len(batch)))
    if dense := [own for own in features if isinstance(own, np.ndarray)]:
        ranks = rankdata(np.hstack(dense), axis=0, nan_policy="omit")
        shares = (ranks - 0.5) / np.isfinite(ranks).sum(0).clip(1)
        scaled = np.nan_to_num(shares - 0.5) * np.sqrt(3)  # the variance of a token in half the documents
        likeness += scaled @ scaled.T
    if sparse := [own for own in features if not isinstance(own, np.ndarray)]:
        tokens = hstack(sparse, format="csr").sign()
        likeness += (tokens @ tokens.T).toarray()
    likeness -= likeness.mean(0)
    likeness -= likeness.mean(1, keepdims=True)
    np.fill_diagonal(likeness, 0)
    return likeness


def _features(batch: Batch) -> Iterator[np.ndarray | csr_array]:
    """For each document, the sizes of its bags, the means of its numbers, and its categories and words."""
    holds = documents_by_rows(batch)
    yield from (own.sum(1)[:, None] for own in holds[1:])
    for node in batch.layout.nodes:
        # A number that is also read as a category would hide its own order.
        numeric = [slot for slot in node.slots if slot.encoding.inputs[0].tensor == "number"]
        for slot in (*(numeric or node.slots), *node.vectors):
            cells = batch.levels[node.level].cells[:, slot.column]
            if len(filled := np.flatnonzero(cells)):
                yield _pooled(holds[node.level][:, filled], cells[filled] - 1, slot, batch)


def _pooled(holds: csr_array, rows: np.ndarray, slot: Slot, batch: Batch) -> np.ndarray | csr_array:
    """One leaf's features. `holds` counts how often each document has each of `rows` of the leaf's table."""
    values = batch.groups[slot.encoding.group].inputs[0]
    tensor = slot.encoding.inputs[0].tensor
    if tensor == "category":
        return holds @ one_hot(np.unique(values[rows], return_inverse=True)[1])
    if tensor == "text":
        spans = list(pairwise(values.offsets.tolist()))
        distinct, places = np.unique(rows, return_inverse=True)
        texts = (values.bytes[slice(*spans[row])][:_MOST_BYTES].tobytes() for row in distinct)
        words = HashingVectorizer(decode_error="ignore", token_pattern=r"\w+", alternate_sign=False)
        return holds @ one_hot(places) @ csr_array(words.set_params(n_features=2**16).transform(texts))
    with np.errstate(all="ignore"):
        return holds @ values[rows].reshape(len(rows), -1) / holds.sum(1)[:, None]
