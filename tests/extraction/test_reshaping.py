"""Lists of names and values, JSON in text, common keys of maps, deep recursion and respelled keys."""

import json
import random
from functools import reduce
from itertools import pairwise
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hmilkit as hk
from hmilkit.batch.layout import Layout
from hmilkit.errors import PathError
from hmilkit.extraction.batcher import Batcher
from hmilkit.extraction.from_columns import from_columns
from hmilkit.extraction.typed import TypedReader
from hmilkit.report import schema_html
from hmilkit.tree.paths import parse_path, select_all
from hmilkit.tree.shred import shred
from tests.extraction.outputs import Probe, assert_close
from tests.extraction.spelled import SPELLINGS, as_event

QUICK = {"epochs": 1, "width": 4, "members": 1, "progress": False}
VECTORS = json.loads((Path(__file__).parents[2] / "docs" / "manifest-reshaping.json").read_bytes())
spellings = pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)


def records(spell, count=120, secret=lambda n: f"hunter{n % 3}"):
    rng = random.Random(0)
    return [
        {
            "y": n % 2,
            "data": spell(
                {"image": rng.choice(["cmd", "vim"]), "bytes": rng.random(), "serial": n}
                | ({} if secret(n) is None else {"token": secret(n)})
            ),
        }
        for n in range(count)
    ]


def leaves_at(extractor, path):
    return [leaf.name for leaf in extractor[path].leaves]


def stored(extractor):
    return json.dumps([extractor.to_json(), extractor.layout.to_json()])


@spellings
def test_each_common_name_has_its_own_path(spell):
    schema = hk.infer_schema(records(spell))
    extractor = hk.suggest_extractor(schema, leaves={"data.token": "ngram"})
    assert schema["data.image"].distinct == 2
    assert leaves_at(extractor, "data.image") == ["categorical"]
    assert leaves_at(extractor, "data.bytes") == ["numeric"]
    assert leaves_at(extractor, "data.token") == ["ngram"]
    drift = hk.Extractor.from_json(extractor.to_json())(records(spell)).drift
    assert not drift.new_paths
    assert not drift.missing


def test_xml_events_are_read_like_their_json_form():
    probe = Probe(list(map(as_event, records(dict))))
    assert leaves_at(probe.extractor, "data.bytes") == ["numeric"]
    assert_close(probe(list(map(as_event, records(dict)))), probe(records(SPELLINGS["converted xml"])))


@given(st.sampled_from(list(SPELLINGS.values())), st.lists(st.integers(0, 120), max_size=3))
@settings(max_examples=15)
def test_where_chunks_end_does_not_matter(spell, cuts):
    documents = records(spell)
    ends = [0, *sorted(cuts), 120]
    parts = [hk.infer_schema(documents[a:b]) for a, b in pairwise(ends)]
    merged = hk.Schema.from_json(reduce(hk.Schema.merge, parts[::-1]).to_json())
    whole = hk.infer_schema(documents)
    assert merged == whole
    assert stored(hk.suggest_extractor(merged)) == stored(hk.suggest_extractor(whole))


@spellings
def test_both_fillers_and_columns_agree(spell):
    documents = records(spell)
    probe = Probe(documents)
    layout, batcher = probe.extractor.layout, probe.extractor.batcher
    opened = batcher.reshaper.opened(documents)
    expected = probe(from_columns(layout, shred(opened)))
    assert_close(probe(documents), expected)
    assert_close(probe(batcher.of_column(shred(documents))), expected)
    if spell is not SPELLINGS["parameters"]:
        reader = TypedReader(layout)
        assert_close(probe(reader.batch(reader.check(opened))), expected)


@given(
    st.sampled_from(list(SPELLINGS.values())),
    st.sampled_from(["data.token", "..token", "*.token"]),
    st.sampled_from([lambda n: f"hunter{n % 3}", lambda n: "hunter" if n % 40 < 1 else None]),
    st.booleans(),
)
@settings(max_examples=25)
def test_a_dropped_value_reaches_nothing(spell, drop, secret, early):
    documents = records(spell, secret=secret)
    schema = hk.infer_schema(documents, drop=[drop] if early else [])
    assert ("hunter" in json.dumps(schema.to_json())) != early
    probe = Probe(documents, {"drop": [drop]}) if early else Probe(documents, drop=[drop])
    assert "hunter" not in stored(probe.extractor)
    assert_close(probe(documents), probe(records(spell, secret=lambda n: "cmd" if n % 2 else None)))


@pytest.mark.parametrize("role", ["target", "group"])
@spellings
def test_a_target_or_group_inside_reaches_nothing(spell, role):
    documents = records(spell, secret=lambda n: f"hunter{n % 6}")
    model = hk.fit(documents, **{"target": "y", role: "data.token"}, **QUICK)
    assert len(model.classes) == (6 if role == "target" else 2)
    assert "hunter" not in stored(model.extractor)
    assert leaves_at(model.extractor, "data.image") == ["categorical"]
    unlabelled = records(spell, secret=lambda n: None)
    assert model.predict_proba(unlabelled) == pytest.approx(model.predict_proba(documents), abs=1e-6)


def test_json_that_is_cut_short_does_not_show_a_dropped_value():
    documents = records(json.dumps)
    cut = [each | {"data": each["data"][:-1]} for each in documents[:20]]
    assert "hunter" not in json.dumps(hk.infer_schema(cut + documents, drop="data.token").to_json())
    assert Probe([*documents, {"data": "none"}] * 2, drop="data.token").same(cut[0], {"y": 0})


def test_an_empty_list_has_no_label_at_a_name():
    documents = [
        {"tags": [{"Key": "team", "Value": "red"}]},
        {"tags": []},
        {"tags": [{"Key": "a", "Value": 1}]},
    ]
    assert select_all(documents, parse_path("tags.team")) == ["red", None, None]
    assert select_all(documents, parse_path("tags[*].Value")) == [["red"], [], [1]]


@pytest.mark.parametrize(
    "options",
    [
        {"drop": ["data[*].#text"]},
        {"drop": ["data.@Name"]},
        {"leaves": {"data[*].#text": "ngram"}},
        {"ordered": ["data"]},
        {"aggregations": {"data": "max"}},
    ],
)
def test_paths_that_speak_of_items_keep_the_list(options):
    extractor = hk.fit(records(SPELLINGS["converted xml"]), "y", **options, **QUICK).extractor
    assert extractor["data[*].@Name"].used == (options != {"drop": ["data.@Name"]})
    assert bool(extractor["data[*]"].leaves) == (options != {"drop": ["data[*].#text"]})


def test_a_list_cannot_be_addressed_both_ways():
    with pytest.raises(PathError, match="both by their names and by the keys of its items"):
        hk.infer_schema(records(SPELLINGS["parameters"]), drop=["data.token", "data[*].resolved"])


def test_what_only_resembles_these_shapes_is_read_as_it_is():
    rng = random.Random(0)
    documents = [
        {
            "title": "[1]" if n == 7 else f"title {n % 9}",
            "readings": [{"name": rng.choice("ab"), "value": rng.random()} for _ in range(6)],
            "people": [{"name": f"p{n}-{k}", "value": k} for k in range(2)],
        }
        for n in range(60)
    ]
    assert {"title", "readings[*].value", "people[*].name"} <= set(hk.infer_schema(documents).paths)
    assert not hk.suggest_extractor(hk.infer_schema(documents)).batcher.reshaper.opens


def test_a_leaf_for_json_text_reads_it_as_text():
    extractor = hk.suggest_extractor(hk.infer_schema(records(json.dumps)), leaves={"data": "ngram"})
    assert leaves_at(extractor, "data") == ["ngram"]
    assert not extractor.batcher.reshaper.opens


def test_the_json_type_of_arrow_is_opened():
    documents = records(json.dumps)
    table = pa.table({"data": pa.array([each["data"] for each in documents], pa.json_(pa.string()))})
    model = hk.fit(table, "data.image", **QUICK)
    assert leaves_at(model.extractor, "data.bytes") == ["numeric"]
    assert model.predict_proba(table) == pytest.approx(model.predict_proba(records(dict)), abs=1e-6)


def test_a_user_says_which_keys_are_data():
    documents = [each | {"copy": copy} for copy in "ab" for each in records(SPELLINGS["map"])]

    def paths(**leaves):
        return set(hk.fit(documents, "y", leaves=leaves, **QUICK).extractor.to_json()["paths"])

    assert {"data.bytes", "data.*", "data.port_99"} & paths() == {"data.bytes", "data.*"}
    assert {"data.bytes", "data.*", "data.port_99"} & paths(data="map") == {"data.*"}
    assert {"data.bytes", "data.*"} & paths(data="object") == {"data.bytes"}
    assert {"data.bytes", "data.*", "data.port_99"} <= paths(**{"data.port_99": "numeric"})


def test_the_text_of_an_element_is_dropped_apart_from_its_attributes():
    def element(kind, text):
        return f'<r><One kind="{kind}">{text}</One></r>'.encode()

    documents = [element("ab"[n % 2], f"hunter{n % 3}") for n in range(30)]
    for probe in (Probe(documents, drop="One.#text"), Probe(documents, {"drop": "One.#text"})):
        assert "hunter" not in stored(probe.extractor)
        assert probe.same(element("a", "hunter0"), element("a", "hunter1"))
        assert not probe.same(element("a", "hunter0"), element("b", "hunter0"))
        assert not probe.drift(documents)


@pytest.mark.parametrize("links", [["kids"], ["left", "right"]])
def test_generations_deeper_than_in_training_are_read(links):
    def tree(depth, last):
        return {"own": "ash" if depth else last} | {key: [tree(depth - 1, last)] for key in links if depth}

    probe = Probe([{"top": [tree(3, last)]} for last in ("oak", "elm")] * 2)
    first, second = ({"top": [tree(6, last)]} for last in ("oak", "elm"))
    batches = probe.extractor([first]), probe.extractor([second])
    assert not batches[0].drift
    assert sum(len(level.items) for level in batches[0].levels[1:]) >= 7
    assert (probe(batches[0]) != probe(batches[1])).any()


def test_a_chain_of_objects_is_a_recursion():
    def error(depth, last):
        return {"kind": "wrapped", "cause": error(depth - 1, last)} if depth else {"kind": last}

    probe = Probe([error(2 + n % 3, ["disk", "net"][n % 2]) for n in range(30)])
    batches = [probe.extractor([error(7, last)]) for last in ("disk", "net")]
    assert not batches[0].drift
    assert (probe(batches[0]) != probe(batches[1])).any()


@pytest.mark.parametrize(
    ("target", "content"),
    [
        ("Data.Label", '<Data Name="Label">{label}</Data><Data Name="Size">{size}</Data>'),
        (
            "Tag.Label",
            "<Tag><Key>Label</Key><Value>{label}</Value></Tag><Tag><Key>Size</Key><Value>{size}</Value></Tag>",
        ),
        ("Body.Label", '<Body type="json">{{"Label": "{label}", "Size": {size}}}</Body>'),
        ("Data.Json.Label", '<Data Name="Json">{{"Label": "{label}", "Size": {size}}}</Data>'),
    ],
)
def test_a_target_inside_xml_reaches_nothing(target, content):
    def events(label):
        return [f"<Event>{content.format(label=label(n), size=n % 7)}</Event>".encode() for n in range(40)]

    model = hk.fit(events(lambda n: f"hunter{n % 2}"), target, **QUICK)
    assert model.classes == ["hunter0", "hunter1"]
    assert "hunter" not in stored(model.extractor)
    assert model.extractor[target.replace("Label", "Size")].leaves
    first, second = (model.predict_proba(events(lambda n, own=own: own)) for own in model.classes)
    assert first == pytest.approx(second, abs=1e-6)


@pytest.mark.parametrize("drop", ["data.token", "..token"])
@spellings
def test_a_page_shows_no_value_that_only_the_extractor_drops(spell, drop):
    documents = records(spell)
    if spell is json.dumps:
        documents += [{"y": n, "data": '{"token": "hunter7", "cut'} for n in range(3)]
    schema = hk.infer_schema(documents)
    extractor = hk.suggest_extractor(schema, drop=drop)
    assert "hunter" not in stored(extractor) + schema_html(schema, extractor)


def test_keys_are_read_in_their_other_spellings():
    documents = [
        {"body": {"item_count": n, "the_label": n % 2}, "os.name": "ab"[n % 3 > 0]} for n in range(40)
    ]
    respelled = [
        {"body.itemCount": n, "body.theLabel": n % 2, "os": {"name": "ab"[n % 3 > 0]}} for n in range(40)
    ]
    model = hk.fit(documents, "body.the_label", **QUICK)
    for _ in range(2):
        assert model.predict_proba(respelled) == pytest.approx(model.predict_proba(documents), abs=1e-6)
    assert model.evaluate(respelled) == pytest.approx(model.evaluate(documents))
    assert not model.drift.new_paths
    first_version = {key: own for key, own in model.extractor.to_json().items() if key != "respells"}
    assert "os" in hk.Extractor.from_json(first_version)(respelled).drift.new_paths


def test_labels_and_keys_are_taken_out_of_typed_wrappers(tmp_path):
    documents = [
        {
            "_id": {"$oid": f"{n:024x}"},
            "amount": {"$numberDouble": "NaN"} if n % 10 == 0 else n * 1.5,
            "Item": {"n": {"N": str(n % 7)}, "kind": {"S": "ab"[n % 2]}},
        }
        for n in range(40)
    ]
    (tmp_path / "labels.csv").write_text("_id,label\n" + "".join(f"{n:024x},c{n % 3}\n" for n in range(40)))
    assert hk.fit(documents, labels=tmp_path / "labels.csv", on="_id", **QUICK).classes == ["c0", "c1", "c2"]
    assert hk.fit(documents, "Item.kind", **QUICK).classes == ["a", "b"]
    assert len(hk.fit(documents, "amount", **QUICK).outcomes(documents).labels) == 36


@pytest.mark.parametrize("bend", VECTORS["bends"], ids=lambda bend: bend["rule"])
def test_the_vectors_of_the_manifest(bend):
    layout = Layout.from_json(VECTORS["layout"])
    assert layout.to_json() == VECTORS["layout"]

    def content(batch, level=0, row=0):
        text, ends = batch.groups[0].inputs[0]
        own = [
            bytes(text[ends[cell - 1] : ends[cell]]) if cell else None
            for cell in batch.levels[level].cells[row]
        ]
        for child in layout.child_levels[level]:
            _, offsets, items = batch.levels[child]
            own.append(
                sorted(str(content(batch, child, item)) for item in items[offsets[row] : offsets[row + 1]])
            )
        return own

    first, second, empty = (
        content(Batcher(layout)(hk.read([each]).chunks())) for each in (bend["document"], bend["same_as"], {})
    )
    assert first == second != empty


def test_common_keys_of_a_map_that_is_folded_while_reading(jsonl):
    rng = random.Random(0)
    documents = [
        {
            "y": n % 2,
            "stats": {f"port_{rng.randrange(3000)}": rng.randrange(9) for _ in range(4)}
            | {"loss": rng.randrange(50), "host": 7_000_000 + n % 20}
            | ({"late": rng.randrange(50)} if n > 1000 else {}),
            "body": json.dumps({"tags": SPELLINGS["tags"]({"cost": n % 11, "age": n % 3})}),
        }
        for n in range(1200)
    ]
    whole = hk.infer_schema(documents)
    parts = [hk.infer_schema(documents[start : start + 170]) for start in range(0, 1200, 170)]
    assert reduce(hk.Schema.merge, parts) == whole
    assert {"stats.loss", "stats.late", "stats.*", "body.tags.cost"} <= set(whole.paths)
    asked = {"stats.port_7": "numeric"}
    extractor = hk.fit(jsonl(documents), "y", group="stats.host", leaves=asked, **QUICK).extractor
    assert extractor["stats.port_7"].leaves
    assert "70000" not in stored(extractor)
