"""Copies of a document share a fingerprint, and other documents do not."""

import json

from hypothesis import given
from hypothesis import strategies as st

from hmilkit.tree.documents import Pairs
from hmilkit.tree.fingerprints import fingerprints
from hmilkit.tree.shred import shred
from tests.strategies import seeds, shapes


def respelled(value):
    """With keys in the other order, a null beside them, and every object declared a map."""
    if isinstance(value, dict):
        return Pairs({key: respelled(value[key]) for key in reversed(value)} | {"nothing": None})
    return list(map(respelled, value)) if isinstance(value, list) else value


@given(shapes(), seeds)
def test_a_copy_has_the_same_fingerprint_in_any_chunk(shape, seed):
    documents = shape.documents(12, seed, drift=0.1)
    together = fingerprints(shred(documents)).tolist()
    assert [fingerprints(shred([respelled(each)]))[0] for each in documents] == together


@given(st.lists(st.text("ab\0", max_size=20), unique=True, min_size=1))
def test_any_change_of_text_shows(texts):
    documents = [{"line": f"{'x' * 9}{text}{'x' * 9}"} for text in texts] + [{"line": text} for text in texts]
    assert len(set(fingerprints(shred(documents)))) == len(documents)


def test_the_place_of_a_value_counts():
    documents = json.loads(
        '[{"a": 1, "b": 2}, {"a": 2, "b": 1}, {"a": {"b": 1}}, {"b": {"a": 1}}, {"a": [1, 2]}, {"a": [2, 1]},'
        ' {"a": [[1], [2]]}, {"a": [[1, 2]]}, {"a": [1, 2, null]}, {"a": -1, "b": -2}, {"a": true}, {"a": 1}]'
    )
    assert len(set(fingerprints(shred(documents)))) == len(documents)
