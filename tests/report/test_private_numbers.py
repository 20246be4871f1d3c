"""A number that only one document had is in no report and no model."""

import json
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hmilkit as hk
from tests.report.test_schema_page import entries, page_of


def numbers_in(value):
    return set(map(float, re.findall(r"\d+\.?\d*", re.sub(r",(?=\d)", "", json.dumps(value)))))


def ids(count, span, seed=0):
    """None ends in 0, 5 or 9, which the edge of a bin might meet by chance."""
    rng = random.Random(seed)
    return [4_815_160_000 + 10 * at + rng.choice([1, 3, 7]) for at in rng.sample(range(span), count)]


@given(
    st.sampled_from([1, 2, 5, 13, 30, 200]), st.sampled_from([200, 10**4, 10**8]), st.sampled_from([int, str])
)
@settings(max_examples=40)
def test_the_page_shows_no_id(count, span, spelled):
    own = [*ids(count, span), 98_765_432_101_233]
    entry = entries(page_of([{"x": spelled(each)} for each in own]))["x"]
    assert sum(count for _, count in entry["histograms"][0]["bars"]) == len(own)
    assert numbers_in(entry).isdisjoint(own)


def test_a_number_that_documents_share_stays_exact():
    entry = entries(page_of([{"x": x, "n": n} for n, x in enumerate([8443, 8443, 8443, 31_337])]))["x"]
    assert [entry["facts"][name] for name in ("Least", "Greatest")] == ["8,443", "about 31,500"]
    assert entry["histograms"][0]["bars"] == [["8,443", 3], ["about 31,500", 1]]


@pytest.mark.parametrize(
    ("value", "leaves"),
    [
        (lambda n, own: own[0], {"x": "numeric"}),
        (lambda n, own: own[n], None),
        (lambda n, own: [own[0], n / 7], None),
        (lambda n, own: [own[0], own[1]], None),
        (lambda n, own: [own[n == 0], n / 7], None),
        (lambda n, own: [str(own[0])] * 2, None),
    ],
)
def test_an_extractor_holds_no_id(value, leaves):
    own = ids(200, 200)
    schema = hk.infer_schema([{"x": value(n, own)} for n in range(200)])
    (leaf,) = hk.suggest_extractor(schema, leaves=leaves)["x"].leaves
    assert numbers_in([leaf.centre, leaf.scale]).isdisjoint(own)


def test_the_time_of_one_document_is_not_stored():
    schema = hk.infer_schema([{"born": "1984-03-07T11:22:33Z"}, {}])
    assert abs(hk.suggest_extractor(schema)["born"].leaves[0].centre - 447_506_553) > 86_400


def test_the_scaling_of_a_target_does_not_give_its_values_back(tmp_path):
    documents = [{"x": n % 2, "n": n, "pay": [51_237.0, 88_913.0][n % 2]} for n in range(8)]
    hk.fit(documents, "pay", task="regression", epochs=1, width=4, progress=False).save(tmp_path / "m.hmil")
    text = (tmp_path / "m.hmil").read_bytes().replace(b"\\", b"")
    scaling = re.search(rb'"scaling": ?\{"centre": ?([\d.]+), ?"scale": ?([\d.]+)', text)
    assert abs(float(scaling[1]) - float(scaling[2]) - 51_237) > 100
