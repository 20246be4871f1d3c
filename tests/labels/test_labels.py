"""Where labels come from and what task they make, through `fit`."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch

import hmilkit as hk
from hmilkit.errors import LabelError, PathError

COLOURS = ["red", "green", "blue"]


def fit(source, target=None, **options):
    return hk.fit(source, target, **{"epochs": 1, "width": 4, "members": 1, "progress": False} | options)


def labelled(labels):
    return [{"colour": COLOURS[n % 3], "y": label} for n, label in enumerate(labels)]


def typed(values):
    return [(type(value), value) for value in values]


@pytest.mark.parametrize(
    ("labels", "task", "classes"),
    [
        (["b", "a", "b"], "classification", ["a", "b"]),
        ([True, False, True], "classification", [False, True]),
        ([10, 2, -1], "classification", [-1, 2, 10]),
        (["1", "0", "1"], "classification", ["0", "1"]),
        ([0.5, 1, 2], "regression", []),
        (["0.5", "1", "2"], "regression", []),
        (list(range(30)), "regression", []),
        ([["b", "a"], [], ["a"]], "multilabel", ["a", "b"]),
        ([[3], [1, 3], 7], "multilabel", [1, 3, 7]),
    ],
)
def test_the_labels_tell_the_task_and_keep_their_types(labels, task, classes, tmp_path):
    fit(labelled(labels), "y").save(tmp_path / "model.hmil")
    model = hk.load(tmp_path / "model.hmil")
    assert (model.task, typed(model.classes)) == (task, typed(classes))
    (prediction,) = model.predict({"colour": "red"})
    if task == "regression":
        assert type(prediction) is float
    else:
        assert set(typed(prediction if task == "multilabel" else [prediction])) <= set(typed(classes))
    assert model.evaluate(labelled(labels))["documents"] == len(labels)


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["a", "a", None], {}, r"only one class \('a'\)"),
        ([1.5, 1.5], {}, "only one value"),
        (["1990", "1991", "19??"], {}, "partly numbers.*say --task regression"),
        ([[0.5, 1.5], [2.5]], {}, "lists of fractions"),
        ([["a", "b"], ["a"]], {"task": "classification"}, "holds lists"),
        ([[0, 1, 0], [1, 0, 1]], {}, "rows of 0 and 1"),
        ([{"a": 1}, {"a": 2}], {}, "a label must be text"),
        (["a", "b"], {"task": "ranking"}, "the task must be one of"),
        ([None, None], {}, "no document .* has a usable label"),
    ],
)
def test_labels_that_make_no_task(labels, options, message):
    with pytest.raises(LabelError, match=message):
        fit(labelled(labels), "y", **options)


def test_the_task_can_be_given():
    assert fit(labelled([1, 2, 3]), "y", task="regression").task == "regression"
    assert fit(labelled([0.5, 1.5]), "y", task="classification").classes == [0.5, 1.5]
    assert typed(fit(labelled([True, 1]), "y", task="classification").classes) == typed([True, 1])
    years = labelled(["1990", "1994", "19??"])
    metrics = fit(years, "y", task="regression").evaluate(years)
    assert (metrics["documents"], metrics["unlabelled"]) == (2, 1)


def test_documents_without_a_label(caplog):
    documents = [*labelled([1, 2, None, "", float("nan"), -1]), {"colour": "red"}]
    assert fit(documents, "y").classes == [-1, 1, 2]
    assert "4 of 7 documents have no label" in caplog.text
    assert fit(documents, "y", unlabelled="-1").classes == [1, 2]
    model = fit(documents, "y", unlabelled=[-1], missing_label=0)
    assert model.classes == [0, 1, 2]
    assert model.evaluate(documents)["unlabelled"] == 1


def test_an_absent_list_can_count_as_an_empty_one():
    documents = labelled([["a"], ["b"], None])
    assert fit(documents, "y").evaluate(documents)["documents"] == 2
    assert fit(documents, "y", missing_label=[]).evaluate(documents)["documents"] == 3


@pytest.mark.parametrize(
    "make",
    [
        list,
        iter,
        np.array,
        torch.tensor,
        pa.array,
        pl.Series,
        lambda labels: np.array(labels)[:, None],
        lambda labels: pd.DataFrame({"y": labels}),
        lambda labels: pd.Series([*labels[:-1], None], dtype="Int64", index=[9, 3, 5]),
    ],
)
def test_sequences_of_labels(make):
    model = fit(labelled([0, 0, 0]), labels=make([7, 4, 7]))
    assert (model.task, typed(model.classes)) == ("classification", typed([4, 7]))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 1], "2 labels, but more documents"),
        ([0, 1, 0, 1], "4 labels, but 3"),
        ({0: "a", 1: "b", 2: "a"}, "sequence"),
    ],
)
def test_sequences_that_do_not_line_up(labels, message):
    with pytest.raises(LabelError, match=message):
        fit(labelled([0, 0, 0]), labels=labels)


def test_a_skipped_record_takes_its_label_with_it():
    text, labels = b'{"x": 1}\n{"x": \n{"x": 2}\n{"x": 3}\n', ["a", "lost", "b", "c"]
    model = fit(text, labels=labels, on_error="skip")
    assert model.classes == ["a", "b", "c"]
    assert list(model.outcomes(text, labels=labels, on_error="skip").labels) == ["a", "b", "c"]
    assert model.predict(text, on_error="skip")[1] is None
    assert np.isnan(model.predict_proba(text, on_error="skip")).any(1).tolist() == [False, True, False, False]


KEYED = [{"id": n, "colour": COLOURS[n % 3]} for n in (1, 2, 3, 4)]


def joined(tmp_path, table, **options):
    path = tmp_path / "labels.csv"
    path.write_bytes(table.encode())
    return list(fit(KEYED, labels=path, on="id", **options).outcomes(KEYED, labels=path).labels)


@pytest.mark.parametrize(
    ("table", "options", "expected"),
    [
        ("id,kind\n3,c\n1,a\n9,z\n", {}, ["a", "c"]),
        ("\ufeffKind;ID\r\n\r\nà;1\r\n b ; 2\r\n;\r\n", {}, ["à", "b"]),
        ("key\tvalue\n1\t10\n2\t20\n3\t\n", {}, [10, 20]),
        ("id,ok\n1,TRUE\n2,false\n", {}, [True, False]),
        ("id,zip\n1,007\n2,12\n", {}, ["007", "12"]),
        ("id,kind\n1.0,a\n2.0,b\n", {}, ["a", "b"]),
        ("id;kg\n1;0,5\n2;12,25\n3;3\n", {}, [0.5, 12.25, 3.0]),
        ("id;kg\n1;1.250,5\n2;−2\xa0000\n", {}, [1250.5, -2000.0]),
        ('id,kg\n1,"1,250.5"\n2,0.5\n', {}, [1250.5, 0.5]),
        ("id,a,b\n1,x,p\n2,y,q\n", {"target": "b"}, ["p", "q"]),
        ('id,tags\n1,"[""a"", ""b""]"\n2,[]\n', {}, [("a", "b"), ()]),
    ],
)
def test_a_joined_table(tmp_path, table, options, expected):
    assert typed(joined(tmp_path, table, **options)) == typed(expected)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("id,a,b\n1,x,p\n", "name the one with the labels"),
        ("id,kind\n1,a\n1,b\n", "line 3: the key '1' already has another label"),
        ("id,kind\n1,a,b\n", "line 2: 3 cells"),
        ("id\n1\n", "must start with a header .* not 'id'"),
        ("id,kind\n", "a header row and at least one label"),
        ("id,kind\n8,a\n9,b\n", "no value at 'id' is a key of the table"),
        ("id;kg\n1;1,250\n2;3,500\n", "'1,250' may have a decimal comma or a thousands separator"),
    ],
)
def test_tables_that_cannot_be_joined(tmp_path, table, message):
    with pytest.raises(LabelError, match=message):
        joined(tmp_path, table)


def test_a_join_on_file_names(tmp_path):
    (tmp_path / "docs/deep").mkdir(parents=True)
    for name, colour in zip(["a.json", "b.json", "deep/c.json"], COLOURS, strict=True):
        (tmp_path / "docs" / name).write_text(json.dumps({"colour": colour}))
    (tmp_path / "labels.csv").write_text("file,label\ndeep/c.json,3\na.json,1\nb,2\n")
    model = fit(tmp_path / "docs", labels=tmp_path / "labels.csv", on="$file")
    assert list(model.outcomes(tmp_path / "docs", labels=tmp_path / "labels.csv").labels) == [1, 2, 3]


def in_map(label, n):
    return {"attrs": {"kind": label, f"k{n}": "v", f"k{n + 1}": "v"}}


@pytest.mark.parametrize(
    ("target", "holder", "said"),
    [
        ("meta.kind", lambda label, n: {"meta": {"kind": label, "n": n % 2}}, None),
        ("genres[*].id", lambda label, n: {"genres": [{"id": label, "name": label * 2}]}, "genres"),
        ("genres.id", lambda label, n: {"genres": [{"id": label, "name": label * 2}]}, "genres"),
        ("runs[0].kind", lambda label, n: {"runs": [{"kind": label}] * ord(label)}, "runs"),
        ("..kind", lambda label, n: {"a": {"kind": label}, "b": [{"kind": label}]}, "b"),
        ("attrs.kind", in_map, None),
        ("by.*.kind", lambda label, n: {"by": {f"{label}{n}": {"kind": label}}}, "by"),
    ],
)
def test_the_target_never_reaches_the_features(target, holder, said, caplog):
    documents = [{"colour": COLOURS[n % 3]} | holder("ab"[n % 2], n) for n in range(60)]
    model = fit(documents, target, width=16)
    assert model.classes == ["a", "b"]
    first, second = model.embed([{"colour": "red"} | holder(label, 0) for label in "ab"])
    assert first == pytest.approx(second, abs=1e-6)
    assert (f"lies inside '{said}'" in caplog.text) if said else "lies inside" not in caplog.text


def test_an_xml_target_takes_its_attributes_along_and_the_join_key_is_no_feature(tmp_path):
    files = [f'<r c="{COLOURS[n % 3]}"><y code="{n % 2}">{"ab"[n % 2]}</y></r>'.encode() for n in range(6)]
    assert [node.name for node in fit(files, "y").extractor.layout.nodes] == ["$", "@c"]
    (tmp_path / "labels.csv").write_text("id,kind\n1,a\n2,b\n")
    assert not fit(KEYED, labels=tmp_path / "labels.csv", on="id").extractor["id"].used


def test_an_unknown_target_names_the_closest_paths():
    with pytest.raises(PathError, match="'color' matches no path; closest: colour"):
        fit(labelled("ab"), "color")


def test_the_same_seed_gives_the_same_file(tmp_path):
    def saved(seed):
        torch.rand(3)
        fit(labelled("abc" * 20), "y", seed=seed, members=2, epochs=2).save(tmp_path / "model.hmil")
        return (tmp_path / "model.hmil").read_bytes()

    assert saved(5) == saved(5) != saved(6)


def test_one_label_that_every_list_holds_is_one_class():
    documents = [{"x": number % 2} for number in range(6)]
    with pytest.raises(hk.HmilkitError, match="only one class"):
        hk.fit(documents, labels=[["a"]] * 6, progress=False)
    assert hk.fit(documents, labels=[["a"], []] * 3, epochs=1, progress=False).classes == ["a"]
