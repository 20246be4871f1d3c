"""Documents that only wrap the records."""

import json
import os

import msgpack
import pytest

import hmilkit as hk

ROWS = [{"n": n % 2 * 10 + n % 3, "y": "ab"[n % 2]} for n in range(12)]
XML = "<rows><title>t</title>" + "".join(map("<row><n>{n}</n><y>{y}</y></row>".format_map, ROWS)) + "</rows>"
HITS = {"took": 3, "hits": {"total": 12, "hits": [{"_id": str(n), "_source": r} for n, r in enumerate(ROWS)]}}


def fit(source, target="y", **options):
    return hk.fit(source, target, epochs=1, progress=False, **options)


def folder_of(path, documents):
    for number, document in enumerate(documents):
        (path / f"{number:02}.json").write_text(json.dumps(document))
    return path


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize(
    ("data", "records"),
    [
        (json.dumps({"Records": ROWS, "notes": [{"text": "x"}], "y": "ok"}, indent=1).encode(), "Records"),
        (json.dumps(HITS).encode(), "hits.hits[*]._source"),
        (msgpack.packb({"pages": [{"rows": ROWS[:5]}, {"rows": ROWS[5:]}]}), "pages[*].rows"),
        (XML.encode(), "row"),
    ],
    ids=["json", "search", "msgpack", "xml"],
)
def test_the_records_are_found_told_and_remembered(caplog, data, records, piped):
    reading, writing = os.pipe()
    os.write(writing, data)
    os.close(writing)
    with open(reading, "rb") as pipe:
        model = fit(pipe if piped else data)
    assert f"--records {records}" in caplog.text.replace("'", "")
    assert model.description.reading.records == records
    assert model.predict_proba(data).tolist() == fit(data, records=records).predict_proba(data).tolist()
    assert len(model.predict(data)) == len(model.predict(ROWS)) == 12


def test_python_values_a_join_key_and_a_validation_source(tmp_path):
    (table := tmp_path / "labels.csv").write_text("y,label\na,1\nb,0\n")
    model = fit({"data": ROWS}, None, labels=table, on="y", validation=iter([{"data": ROWS[:7]}]))
    assert model.record["validation"]["documents"] == 7


def test_several_candidates_are_listed():
    with pytest.raises(hk.ReadError, match=r"--records train or --records more.test"):
        fit({"train": ROWS, "more": {"test": ROWS}})


def test_a_misspelt_target_is_looked_for_in_the_records():
    with pytest.raises(hk.PathError, match="closest: y"):
        fit({"Records": ROWS}, "yy")


def test_a_folder_of_pages_also_from_the_cache(tmp_path, tmp_path_factory, caplog):
    pages = [{"kind": "list", "nextToken": f"t{at}", "items": ROWS[at : at + 4]} for at in (0, 4, 8, 12)]
    folder_of(tmp_path, pages)
    cache = tmp_path_factory.mktemp("cache")
    for _ in range(2):
        caplog.clear()
        assert len(fit(tmp_path, cache=cache).predict(tmp_path)) == 12
        assert caplog.text.count("--records items") == 1


def test_documents_with_labels_in_a_list_stay_whole(tmp_path):
    posts = [{"words": n % 4, "tags": ROWS[n : n + 1 + n % 2]} for n in range(10)]
    folder_of(tmp_path, posts)
    model = fit(tmp_path, "tags[*].y")
    assert (model.task, model.description.reading.records) == ("multilabel", None)
    with pytest.raises(hk.ReadError, match=r"own 'words' too.* --records tags; .* 'tags\[\*\].y'"):
        fit(tmp_path)


def test_a_target_that_only_later_documents_have_is_theirs():
    orders = [{"n": n % 5, "items": ROWS[:1]} for n in range(300)]
    model = fit([*orders, *({"n": 7, "y": "late", "items": []} for _ in range(9))], missing_label="early")
    assert model.classes == ["early", "late"]


@pytest.mark.parametrize(
    ("text", "advice"), [(XML, "--records row"), (json.dumps(HITS), "--records hits.hits")]
)
def test_schema_names_the_option(tmp_path, cli, caplog, text, advice):
    (tmp_path / "one").write_text(text)
    result = cli("schema", tmp_path / "one")
    assert result.returncode == 0
    assert advice in result.stderr
    (tmp_path / "two").write_text(text + text)
    assert "--records" not in cli("schema", tmp_path / "two").stderr


@pytest.mark.parametrize("inner", ["other", "y"])
def test_one_document_can_validate_and_is_not_taken_for_a_wrapper(inner):
    documents = [{"items": [{inner: at % 3}, {inner: 5}], "size": at % 2, "y": at % 2} for at in range(50)]
    model = hk.fit(documents, "y", validation=documents[:1], epochs=1, members=1, progress=False)
    assert model.record["validation"]["documents"] == 1


def test_one_document_with_its_label_is_too_few_to_train_on():
    pytest.importorskip("torch")
    with pytest.raises(hk.HmilkitError, match="only one document"):
        hk.fit([{"items": [{"a": 1}, {"a": 2}], "y": 1}], "y", progress=False)
