"""A dropped value reaches no part of an extractor or a model, wherever it sits."""

import json
import pickle
import random
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hmilkit as hk
from hmilkit.errors import PathError
from hmilkit.report import schema_html
from tests.extraction.outputs import Probe

QUICK = {"epochs": 1, "width": 4, "members": 1, "progress": False}
SECRETS = {
    "text": lambda n: f"Bearer hunter{n % 3}",
    "number": lambda n: 7_000_000 + n % 5,
    "list": lambda n: [f"hunter{n % 3}", "hunter9"],
    "object": lambda n: {f"hunter{n % 2}": {"scope": f"hunter{n % 3}"}},
}


def requests(secret=SECRETS["text"], count=80, every=1):
    """With `every` at 10, the secret's key is rare, and so shares the leaves of the map."""
    rng = random.Random(0)
    return [
        {
            "y": n % 2,
            "verb": rng.choice(["get", "put"]),
            "headers": {f"x-{rng.randrange(200)}": rng.choice(["gzip", "br", 3, 8.5]) for _ in range(3)}
            | ({} if n % every else {"Authorization": secret(n)}),
        }
        for n in range(count)
    ]


def stored(extractor):
    return json.dumps([extractor.to_json(), extractor.layout.to_json()])


@pytest.mark.parametrize("drop", ["headers.Authorization", "..Authorization", "*.Authorization"])
@pytest.mark.parametrize("kind", SECRETS)
def test_a_model_is_the_same_whatever_was_dropped(drop, kind, tmp_path):
    def saved(secret):
        hk.fit(requests(secret), "y", drop=[drop], **QUICK).save(tmp_path / "model.hmil")
        return (tmp_path / "model.hmil").read_bytes()

    content = saved(SECRETS[kind])
    assert b"gzip" in content
    assert content == saved(lambda n: "other")


@pytest.mark.parametrize("role", ["target", "group", "sample_weight", "on"])
def test_the_paths_of_labels_groups_and_weights_reach_no_vocabulary(role, tmp_path):
    options = {"target": "y", role: "headers.Authorization"}
    if role == "on":
        options["labels"] = tmp_path / "labels.csv"
        options["labels"].write_text("key,y\n" + "".join(f"{7_000_000 + n},{n % 2}\n" for n in range(5)))
    text = stored(hk.fit(requests(SECRETS["number"]), **options, **QUICK).extractor)
    assert "gzip" in text
    assert "700000" not in text


@pytest.mark.parametrize("kind", SECRETS)
def test_a_schema_that_counted_dropped_values_gives_unfitted_leaves(kind, caplog):
    schema = hk.infer_schema(requests(SECRETS[kind], every=10))
    extractor = hk.suggest_extractor(schema, drop="..Authorization")
    assert not re.search("hunter|700000", stored(extractor))
    assert not re.search(r'\["(Bearer )?hunter|7,000,00', schema_html(schema, extractor))
    assert "infer_schema" in caplog.text
    first, second = ({"headers": {"x-1": value}} for value in ("gzip", "br"))
    assert not Probe(requests(SECRETS[kind], every=10), drop="..Authorization").same(first, second)


def test_an_override_is_not_fitted_on_dropped_values():
    schema = hk.infer_schema(requests(every=10))
    with pytest.raises(hk.HmilkitError, match="give the drops to infer_schema"):
        hk.suggest_extractor(schema, drop="..Authorization", leaves={"headers.*": "categorical"})
    extractor = hk.suggest_extractor(schema, drop="..Authorization", leaves={"headers.*": "numeric"})
    assert not extractor["headers.*"].leaves[0].edges


@given(st.sampled_from(list(SECRETS)), st.integers(1, 79))
@settings(max_examples=8)
def test_a_schema_remembers_its_drops(kind, cut):
    documents = requests(SECRETS[kind])
    first, second = (
        hk.infer_schema(part, drop="..Authorization") for part in (documents[:cut], documents[cut:])
    )
    schema = hk.Schema.from_json(pickle.loads(pickle.dumps(first.merge(second))).to_json())
    assert "hunter" not in json.dumps(schema.to_json())
    extractor = hk.suggest_extractor(schema)
    assert "gzip" in stored(extractor)
    assert not len(extractor([{"headers": {"Authorization": "gzip"}}]).arrays["level1.items"])
    with pytest.raises(PathError, match="same drops"):
        first.merge(hk.infer_schema(documents))


def test_a_key_is_found_past_the_capacity_of_a_schema():
    documents = [{"tags": {f"k{n}-{k}": "v" for k in range(700)}, "y": n % 2} for n in range(80)]
    schema = hk.infer_schema(documents)
    assert not schema["tags.*~"].complete
    drops = [f"tags.k{n}-0" for n in range(80)]
    assert len(hk.suggest_extractor(schema, drop=drops).ignored) == 80
    assert len(hk.suggest_extractor(hk.infer_schema(documents, drop=drops[::4])).ignored) == 20
    with pytest.raises(PathError, match=r"'tags\.k80-0' matches no path"):
        hk.infer_schema(documents, drop="tags.k80-0")


def test_dropped_fields_are_printed_and_may_overlap_other_options():
    documents = [each | {"user": {"name": "ann", "roles": ["a"]}, "env": {"a": 1}} for each in requests()]
    options = {"leaves": {"user.name": "ngram"}, "ordered": ["user.roles"]}
    model = hk.fit(documents, "y", drop=["user", "user.name", "y", "env.*"], **options, **QUICK)
    for key in ("user", "y", "env"):
        assert f"{key}: left out (dropped)" in str(model.extractor)
    assert not model.extractor(documents).drift.new_paths
    with pytest.raises(PathError, match=r"'headers\.Authorisation' matches no path"):
        hk.fit(documents, "y", drop=["headers.Authorisation"], **QUICK)


def test_the_keys_under_a_wildcard_are_dropped_with_their_values():
    model = hk.fit(requests(SECRETS["object"]), "y", drop=["headers.Authorization.*"], **QUICK)
    assert "hunter" not in stored(model.extractor)


def test_a_drop_of_keys_that_extraction_could_not_keep_is_refused():
    documents = requests(lambda n: {f"user{n + k}": 1 for k in range(5)}, every=10)
    with pytest.raises(PathError, match=r"drop headers\.\*\.\*~"):
        hk.fit(documents, "y", drop=["headers.Authorization.*~"], **QUICK)


def test_depths_of_a_recursion_do_not_pool_a_dropped_value():
    def thread(depth):
        return {"by": "hunter" if depth < 3 else "staff", "replies": [thread(depth - 1)] if depth else []}

    schema = hk.infer_schema([{"posts": [thread(3)], "n": n} for n in range(5)])
    assert "hunter" not in stored(hk.suggest_extractor(schema, drop="..replies.by"))


def test_a_cache_holds_no_dropped_value(jsonl, tmp_path):
    data = jsonl(requests())
    for drop in ([], ["..Authorization"]):
        model = hk.fit(data, "y", drop=drop, cache=tmp_path / "cache", **QUICK)
        assert ("hunter" in stored(model.extractor)) == (not drop)
    entries = [b"".join(map(Path.read_bytes, entry.iterdir())) for entry in (tmp_path / "cache").iterdir()]
    assert sorted(b"hunter" in content for content in entries) == [False, True]
