"""Deep and branching documents."""

import pickle
import random

import msgpack
import pytest

import hmilkit as hk
from hmilkit.errors import LimitError
from tests.extraction.outputs import Probe

DEEP = {
    "objects": ("jsonl", lambda text: '{"in":' * 200 + text + "}" * 200),
    "lists": ("jsonl", lambda text: "[" * 150 + text + "]" * 150),
    "both": ("jsonl", lambda text: '{"in":[' * 75 + text + "]}" * 75),
    "elements": ("xml", lambda text: "<in>" * 200 + text + "</in>" * 200),
    "repeated elements": ("xml", lambda text: "<in>" + "<in/><in>" * 149 + text + "</in>" * 150),
}


@pytest.mark.parametrize("name", DEEP)
def test_deep_documents_work_end_to_end(name, tmp_path):
    format, make = DEEP[name]
    source = [make(text).encode() for text in "0101"]
    model = hk.fit(source, labels=[0, 1, 0, 1], format=format, epochs=1, width=2, members=1, progress=False)
    model.save(tmp_path / "deep.hmil")
    assert hk.load(tmp_path / "deep.hmil").predict(source) == model.predict(source)
    schema, batch = hk.infer_schema(source, format=format), model.extractor(source, format=format)
    assert len(str(schema).splitlines()) >= 150
    assert pickle.loads(pickle.dumps(schema)).paths == schema.paths
    assert len(pickle.loads(pickle.dumps(batch[1:]))) == 3
    assert not batch.drift.new_paths
    assert batch.arrays["group0.members"].size


def test_a_target_is_found_at_any_depth():
    source = [("<r><n>1</n>" + "<in>" * 190 + f"<y>{y}</y>" + "</in>" * 190 + "</r>").encode() for y in "ab"]
    assert hk.fit(source, "..y", epochs=1, width=2, progress=False).classes == ["a", "b"]


@pytest.mark.parametrize("depth", [201, 600, 5000])
@pytest.mark.parametrize("layout", [b"{}\n%b\n{}", b"[{},\n%b,\n{}]"])
def test_json_past_the_limit_is_located_and_can_be_skipped(layout, depth):
    text = layout % (b'{"in":' * depth + b"1" + b"}" * depth)
    with pytest.raises(LimitError, match="line 2: the record is nested deeper than the limit of 200"):
        hk.infer_schema(text)
    assert list(hk.read(text, on_error="skip")) == [{}, {}]


@pytest.mark.parametrize("depth", [201, 600])
def test_messagepack_past_the_limit_is_located_and_can_be_skipped(depth):
    data = msgpack.packb({}) + b"\x81\xa2in" * depth + b"\x01" + msgpack.packb({})
    with pytest.raises(LimitError, match="record 2 at byte 1: the record is nested deeper"):
        hk.infer_schema(data)
    assert list(hk.read(data, on_error="skip")) == [{}, {}]


def test_a_python_document_that_holds_itself_is_refused():
    document = {}
    document["self"] = document
    with pytest.raises(LimitError, match=r"self\.self.* deeper than the limit"):
        hk.infer_schema([document])


def binary_tree(rng, depth):
    sides = {side: binary_tree(rng, depth - 1) for side in ("left", "right") if depth and rng.random() < 0.7}
    return {"value": rng.randrange(9)} | sides


def dependencies(rng, depth, names):
    below = {f"p{rng.randrange(names)}": dependencies(rng, depth - 1, names) for _ in range(2 * bool(depth))}
    return {"value": rng.randrange(9), "deps": below}


def folders(rng, depth):
    return (
        {f"d{rng.randrange(100)}": folders(rng, depth - 1) for _ in range(2)} if depth else rng.randrange(9)
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: binary_tree(rng, 12),
        lambda rng: dependencies(rng, 6, 5),
        lambda rng: dependencies(rng, 6, 100),
        lambda rng: {"root": folders(rng, 7)},
    ],
)
def test_branching_recursion_has_few_paths_and_loses_nothing(make):
    rng = random.Random(0)
    documents = [make(rng) for _ in range(40)]
    probe = Probe(documents)
    assert len(probe.schema.to_json()["paths"]) < 120
    assert sum(probe.schema[path].kinds.get("number", 0) for path in probe.schema.paths) == numbers(documents)
    assert not probe.drift(documents).new_paths


def numbers(value):
    if isinstance(value, int):
        return 1
    return sum(map(numbers, value.values() if isinstance(value, dict) else value))


def test_a_small_tree_keeps_its_fields():
    rng = random.Random(0)
    assert "left.right.left.value" in hk.infer_schema([binary_tree(rng, 4) for _ in range(50)]).paths
