"""Pruning columns gives what pruning the documents themselves would."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hmilkit as hk
from hmilkit.schema.infer import column_of
from hmilkit.tree.columns import python_values
from hmilkit.tree.documents import Pairs
from hmilkit.tree.paths import Wild, advance, parse_path
from hmilkit.tree.pruning import blanked, without, without_holders
from hmilkit.tree.shred import shred

GONE = object()


def containers(inner):
    objects = st.dictionaries(st.sampled_from(["a", "b", "c", "#text"]), inner, max_size=3)
    return st.lists(inner, max_size=3) | objects | objects.map(Pairs)


values = st.recursive(st.sampled_from([None, True, 1.5, "", "x"]), containers, max_leaves=10)
documents = st.lists(containers(values), min_size=1, max_size=5)
patterns = st.sets(
    st.sampled_from(["a", "b.a", "a.b.c", "..a", "..a.b", "a.*", "*.b", "b..c"]).map(parse_path), max_size=3
).map(frozenset)


def pruned(value, left, trace=GONE, holders=False, is_root=True):
    if not left or not isinstance(value, list | dict):
        return value
    if isinstance(value, list):
        items = [pruned(item, left, trace, holders, False) for item in value]
        kept = [item for item in items if item is not GONE]
        return GONE if holders and not is_root and not kept else kept
    kept = {}
    for key, child in value.items():
        below = left if key == "#text" else advance(left, key)
        child = trace if () in below else pruned(child, below, trace, holders, False)
        if child is not GONE and not (holders and (key, child) == ("#text", "")):
            kept[key] = child
    return GONE if holders and not is_root and all(child in (None, []) for child in kept.values()) else kept


def rebuilt(column):
    """The values of a column, whose counts must be right too."""
    rows = [GONE] * column.size
    for row in () if column.nulls is None else column.nulls:
        rows[row] = None
    for kind, part in column.scalars.items():
        for row, value in zip(part.rows, python_values(kind, part.values), strict=True):
            rows[row] = value
    if lists := column.lists:
        items = iter(rebuilt(lists.items))
        for row, length in zip(lists.rows, lists.lengths, strict=True):
            rows[row] = [next(items) for _ in range(length)]
    if maps := column.maps:
        entries = zip(maps.keys.to_pylist(), rebuilt(maps.values), strict=True)
        for row, length in zip(maps.rows, maps.lengths, strict=True):
            rows[row] = dict(next(entries) for _ in range(length))
    if objects := column.objects:
        fields = {key: rebuilt(child) for key, child in objects.fields.items()}
        for row in objects.rows:
            rows[row] = {key: own[row] for key, own in fields.items() if own[row] is not GONE}
        assert objects.empty == Counter(len(rows[row]) for row in objects.rows)[0]
    return rows


@given(documents, patterns)
@settings(max_examples=300)
def test_columns_are_pruned_as_documents_would_be(documents, patterns):
    column = shred(documents)
    wild = frozenset(pattern for pattern in patterns if pattern[-1] is Wild.VALUES)
    assert rebuilt(without(column, patterns)) == [pruned(each, patterns) for each in documents]
    assert rebuilt(without_holders(column, patterns)) == [
        pruned(each, patterns, holders=True) for each in documents
    ]
    assert rebuilt(blanked(column, patterns)) == [
        pruned(pruned(each, wild), patterns - wild, trace=None) for each in documents
    ]
    assert rebuilt(column) == documents


@pytest.mark.parametrize("prune", [without, without_holders, blanked])
def test_nothing_is_copied_where_nothing_matches(prune):
    column = shred([{"a": [{"b": 1}], "m": Pairs(k={"c": "x"})}] * 3)
    assert prune(column, [parse_path("..z"), parse_path("m.other.c")]) is column


@pytest.mark.parametrize("prune", [without, without_holders, blanked])
def test_the_deepest_documents_are_pruned(prune):
    text = b"<all><r>" + b"<a>" * 198 + b"<z>1</z>" + b"</a>" * 198 + b"</r></all>"
    (chunk,) = hk.read(text, format="xml", records="r").chunks()
    assert not any(each.scalars for each in prune(column_of(chunk), [parse_path("..z")]).walk())
