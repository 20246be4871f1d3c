"""A path that never varied in training is not read, but a change in it is drift."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

import hmilkit as hk
from hmilkit.extraction.from_columns import from_columns
from hmilkit.tree.documents import Pairs
from hmilkit.tree.shred import shred

PLACES = {
    "unit": lambda unit: {"unit": unit},
    "sensor.unit": lambda unit: {"sensor": {"unit": unit}},
    "units[*]": lambda unit: {"units": [unit]},
    "readings[*].unit": lambda unit: {"readings": [{"unit": unit}]},
    "by.*": lambda unit: {"by": Pairs(probe=unit)},
    "by.*~": lambda unit: {"by": Pairs({unit: 1})},
    "scale": lambda unit: {"scale": {"#text": unit, "@kind": "x"}},
}


def extractor_for(value, place=PLACES["unit"]):
    schema = hk.infer_schema([{"n": n % 7, "m": n} | place(value) for n in range(30)])
    leaves = {"by": "map"} if "by" in place(value) else {}
    return hk.Extractor.from_json(hk.suggest_extractor(schema, leaves=leaves).to_json())


def drift_of(extractor, parts):
    documents = [{"n": 1, "m": 1} | part for part in parts]
    drift = extractor(documents).drift
    assert drift.to_json() == from_columns(extractor.layout, shred(documents)).drift.to_json()
    return drift


@pytest.mark.parametrize("path", PLACES)
@pytest.mark.parametrize("copies", [1, 40])
def test_a_change_is_counted_and_the_constant_is_not_stored(path, copies):
    place = PLACES[path]
    extractor = extractor_for("celsius", place)
    assert "celsius" not in json.dumps([extractor.to_json(), extractor.layout.to_json()])
    assert not drift_of(extractor, [place("celsius")] * copies)
    changed = [place("fahrenheit"), place("celsius"), place("kelvin")] * copies
    assert drift_of(extractor, changed).unseen == {path: 2 * copies}


@pytest.mark.parametrize(
    ("constant", "same", "other"),
    [
        (3, ["3", 3.0, [3], {"#text": "3"}, None], 4),
        (True, ["true", "True", 1], False),
        (0.1, ["0.1", 0.10000000149011612], 0.2),
        (2**70, [str(2**70)], 2**70 + 1),
        (datetime(2031, 4, 5, tzinfo=UTC), ["2031-04-05T00:00:00+00:00"], "2031-04-06"),
        (b"abc", ["YWJj"], b"abd"),
        ("long " * 99, [], "long " * 98),
        (b"long " * 99, [], b"long " * 98),
        (float("nan"), [], 1.0),
    ],
    ids=lambda value: type(value).__name__,
)
def test_another_spelling_is_no_change(constant, same, other):
    extractor = extractor_for(constant)
    for value in (constant, *same):
        assert not drift_of(extractor, [{"unit": value}])
    assert drift_of(extractor, [{"unit": other}]).unseen == {"unit": 1}


def test_a_value_of_another_shape_is_of_the_wrong_kind():
    assert drift_of(extractor_for("c"), [{"unit": ["c", "f"]}, {"unit": {"a": 1}}]).wrong_kinds == {"unit": 2}


@given(st.text(max_size=300) | st.integers() | st.floats() | st.binary(max_size=300))
def test_training_documents_never_drift(constant):
    assert not drift_of(extractor_for(constant), [{"unit": constant}]).unseen
