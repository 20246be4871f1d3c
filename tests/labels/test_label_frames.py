"""Data frames as tables of labels."""

import json

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import hmilkit as hk
from hmilkit.errors import LabelError

DOCUMENTS = [{"id": n, "colour": "rgb"[n % 3]} for n in range(5)]
COLUMNS = {"kind": ["b", "a", None, "c", "z"], "id": [3, 0, 1, 2, None]}


def fit(source=DOCUMENTS, **options):
    return hk.fit(source, epochs=1, width=4, members=1, progress=False, **options)


@pytest.mark.parametrize(
    "make",
    [
        pd.DataFrame,
        pl.DataFrame,
        pl.LazyFrame,
        pa.table,
        pa.record_batch,
        lambda columns: pd.DataFrame(columns).astype({"kind": "category", "id": "Int64"}),
        lambda columns: pd.DataFrame(columns).set_index("id"),
        lambda columns: pd.DataFrame(columns).set_index("id", drop=False),
        lambda columns: pd.DataFrame(columns).set_index("id")["kind"],
    ],
)
def test_a_frame_is_joined_in_training_validation_and_evaluation(make):
    table = make(COLUMNS)
    model = fit(labels=table, on="id", validation=DOCUMENTS[2:])
    assert (model.task, model.classes) == ("classification", ["a", "b", "c"])
    assert model.record["validation"]["documents"] == 2
    assert model.outcomes(DOCUMENTS, labels=table).labels == ["a", "c", "b"]
    assert model.outcomes(DOCUMENTS, labels=list("abcab")).labels == list("abcab")


@pytest.mark.parametrize("own", [pd.DataFrame({"id": [7, 8, 9], "kind": list("abc")}), list("abc")])
def test_validation_may_bring_its_own_labels(own):
    others = [{"id": n, "colour": "r"} for n in (7, 8, 9)]
    model = fit(labels=pd.DataFrame(COLUMNS), on="id", validation=others, validation_labels=own)
    assert (model.classes, model.record["validation"]["documents"]) == (["a", "b", "c"], 3)


def test_a_frame_keeps_its_types_and_finds_keys_that_lost_their_zeros():
    documents = [{"id": f"00{n}", "colour": "rgb"[n]} for n in range(3)]
    table = pl.DataFrame({"id": [0, 1, 2], "code": ["1", "2", "1"], "tags": [["x"], [], ["x", "y"]]})
    assert fit(documents, labels=table, on="id", target="code").classes == ["1", "2"]
    model = fit(documents, labels=table, on="id", target="tags")
    assert model.outcomes(documents, labels=table).labels == [("x",), (), ("x", "y")]


def test_a_changed_frame_is_not_served_from_the_cache(tmp_path):
    (tmp_path / "d.jsonl").write_text("\n".join(map(json.dumps, DOCUMENTS)))
    for kinds in (["a", "b"], ["c", "d"]):
        table = pd.DataFrame({"id": [0, 1], "kind": kinds})
        assert fit(tmp_path / "d.jsonl", labels=table, on="id", cache=tmp_path / "cache").classes == kinds


@pytest.mark.parametrize(
    ("labels", "on", "message"),
    [
        (pd.DataFrame(COLUMNS), None, "needs the path to join it on"),
        (pd.Series(list("ababa"), index=[4, 3, 2, 1, 0]), "id", "must be a table with a key"),
        (pd.DataFrame({"id": [1, 1], "kind": ["a", "b"]}), "id", "row 2: the key '1' already has another"),
        (pd.DataFrame({"id": [], "kind": []}), "id", "no rows"),
    ],
)
def test_frames_that_cannot_be_joined(labels, on, message):
    with pytest.raises(LabelError, match=message):
        fit(labels=labels, on=on)
