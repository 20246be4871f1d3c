"""A leaf that was asked for must be able to read something."""

import pytest

import hmilkit as hk


def schema_of(value):
    return hk.infer_schema([{"rows": [{"x": value(n)}]} for n in range(30)])


@pytest.mark.parametrize(
    ("leaf", "value"),
    [
        ("date", lambda n: 1_900 + n),
        ("date", lambda n: f"week {n}"),
        ("numeric", lambda n: f"room {n}"),
        ("weight", lambda n: "heavy"),
        ("ngram", lambda n: float("nan")),
        ("categorical", lambda n: f"name {n}"),
        ({"name": "categorical", "vocabulary": ["red"]}, lambda n: "ab"[n % 2]),
        ("vector", lambda n: ["a", "b"]),
        ({"name": "vector", "size": 3}, lambda n: [n, 1]),
        ({"name": "vector", "size": 3}, lambda n: [1] * (n % 3)),
        (["numeric", "date"], lambda n: n),
    ],
    ids=lambda each: "" if callable(each) else str(each),
)
def test_a_leaf_that_reads_nothing_is_an_error(leaf, value):
    with pytest.raises(hk.HmilkitError, match=r"none of the values at rows\[\*\]\.x"):
        hk.suggest_extractor(schema_of(value), leaves={"rows.x": leaf})


@pytest.mark.parametrize(
    ("leaf", "value"),
    [
        ("date", lambda n: "never" if n else "2031-04-05"),
        ("presence", lambda n: f"name {n}"),
        ({"name": "vector", "size": 2}, lambda n: [n] * (n % 4)),
    ],
    ids=lambda each: "" if callable(each) else str(each),
)
def test_reading_some_values_is_enough(leaf, value):
    assert hk.suggest_extractor(schema_of(value), leaves={"rows.x": leaf})["rows.x"].reason == "as asked"
