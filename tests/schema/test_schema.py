import json
import pickle
import random
from functools import reduce

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hmilkit as hk
from hmilkit.errors import LimitError, ModelFileError
from tests.strategies import document_lists, json_values

any_documents = document_lists(drift=0.05) | st.lists(json_values, max_size=8).map(
    lambda values: [{"x": value} for value in values]
)


def merged(runs):
    return reduce(hk.Schema.merge, map(hk.infer_schema, runs), hk.Schema())


def choices(schema):
    return hk.suggest_extractor(schema).to_json()


@given(any_documents, st.integers(0, 40), st.integers(0, 40))
@settings(max_examples=25)
def test_merging_is_associative_and_commutative(documents, one, two):
    one, two = sorted([one, two])
    a, b, c = map(hk.infer_schema, (documents[:one], documents[one:two], documents[two:]))
    whole, before = hk.infer_schema(documents), a.summary()
    assert a.merge(b).merge(c) == whole
    assert a.merge(b.merge(c)) == whole
    assert c.merge(a).merge(b) == whole
    assert choices(c.merge(b.merge(a))) == choices(whole)
    assert a.summary() == before


@given(any_documents, st.sampled_from([1, 3, 16]))
@settings(max_examples=15)
def test_the_chunk_size_does_not_matter(documents, size):
    parts = merged(documents[start : start + size] for start in range(0, len(documents), size))
    assert parts == hk.infer_schema(documents)
    assert choices(parts) == choices(hk.infer_schema(documents))


def test_folded_and_unfolded_parts_merge_in_any_order():
    rng = random.Random(0)
    documents = [{"stock": {f"sku{rng.randrange(900)}": {"n": n} for n in range(3)}} for _ in range(300)]
    few, some, many = documents[:2], documents[2:30], documents[30:]
    assert ["stock.*" in hk.infer_schema(part).to_json()["paths"] for part in (few, some, many)] == [0, 0, 1]
    whole = hk.infer_schema(documents)
    for parts in ([few, some, many], [many, few, some], [[each] for each in documents]):
        assert merged(parts) == whole
        assert choices(merged(parts)) == choices(whole)


@given(documents=any_documents)
@settings(max_examples=15)
def test_a_saved_schema_merges_and_suggests_like_the_original(tmp_path_factory, documents):
    path, schema = tmp_path_factory.mktemp("schema") / "schema.json", hk.infer_schema(documents)
    schema.save(path)
    for copy in (hk.Schema.load(path), pickle.loads(pickle.dumps(schema))):
        assert copy == schema
        assert choices(copy.merge(schema)) == choices(schema.merge(schema))


def test_values_that_json_lacks_are_saved(tmp_path):
    schema = hk.infer_schema([{"x": value} for value in (b"\xff", float("nan"), -float("inf"), 2**80)])
    schema.save(tmp_path / "schema.json")
    assert hk.Schema.load(tmp_path / "schema.json") == schema


def test_deleting_a_path_from_the_file_takes_its_children_along():
    stored = hk.infer_schema([{"keep": 1, "secret": {"pin": 2}}]).to_json()
    del stored["paths"]["secret"]
    assert hk.Schema.from_json(stored).paths == ["$", "keep"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "damaged"),
        ('{"format": "hmilkit-extractor", "version": 1}', "is a hmilkit-extractor file"),
        ('{"format": "hmilkit-schema", "version": 99}', "upgrade hmilkit"),
    ],
)
def test_bad_files(tmp_path, text, cause):
    (tmp_path / "schema.json").write_text(text)
    with pytest.raises(ModelFileError, match=cause):
        hk.Schema.load(tmp_path / "schema.json")


def test_memory_per_path_is_bounded_and_common_values_stay():
    def schema_of(count):
        return hk.infer_schema(
            {"n": n if n % 10 else -1, "s": f"v{n}" if n % 10 else "usual"} for n in range(count)
        )

    small, large = schema_of(120_000), schema_of(240_000)
    sizes = [len(json.dumps(schema.to_json())) for schema in (small, large)]
    assert sizes[1] < 1.15 * sizes[0]
    assert not large["s"].complete
    assert large["s"].commonest[0] == ("usual", 24_000)
    assert large["n"].quantiles[2] == pytest.approx(106_667, rel=0.03)


def test_too_many_paths_are_refused(monkeypatch):
    monkeypatch.setattr("hmilkit.schema.schema.MAX_PATHS", 50)
    with pytest.raises(LimitError, match="50 distinct paths"):
        hk.infer_schema([{f"f{n}": n for n in range(60)}])


def test_the_printed_tree():
    documents = [{"host": "a", "ports": [{"n": 22}, {"n": 80}]}, {"host": None, "ports": [], "\x1b[2J": True}]
    assert str(hk.infer_schema(documents)).splitlines() == [
        "2 documents: 2 object",
        "├─ ['\\u001b[2J']: 1 bool; 1 absent; 1 distinct",
        "├─ host: 1 string; 1 null; 1 distinct",
        "└─ ports: 2 list; 1 empty; length 0 to 2",
        "   └─ [*]: 2 object",
        "      └─ n: 2 number; 2 distinct; 22 to 80",
    ]
