"""How a column spells its numbers and times is decided once, and its values then read as what they mean."""

import json
import logging
import random
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hmilkit as hk

RNG = random.Random(0)
SUMS = [RNG.randrange(100, 900_000) / 100 for _ in range(120)]
TIMES = [datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=RNG.randrange(10**8)) for _ in range(120)]


def leaves_of(column, **options):
    """By name, after saving and loading."""
    schema = hk.infer_schema([{"x": value, "n": at} for at, value in enumerate(column)])
    stored = json.dumps(hk.suggest_extractor(schema, **options).to_json())
    return {leaf.name: leaf for leaf in hk.Extractor.from_json(json.loads(stored))["x"].leaves}


def read(leaf, column):
    return leaf.inputs()[0].convert_all(column)


def continental(text):
    return text.translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize("markers", [0, 20, 4000])
@pytest.mark.parametrize(
    "spell",
    [
        str,
        "${:,.2f}".format,
        "CHF {:.2f}".format,
        "{}%".format,
        "{} m²".format,
        "{:09.2f}".format,
        lambda n: continental(f"{n:,.2f}\xa0€"),
        lambda n: f"{n:,.2f} Kč".replace(",", " ").replace(".", ","),
    ],
)
def test_amounts_read_as_their_numbers_beside_any_share_of_markers(spell, markers):
    column = list(map(spell, SUMS))
    assert read(leaves_of(column + ["n/a", "-"] * markers)["numeric"], column) == SUMS


@pytest.mark.parametrize("spell", ["{:,}".format, lambda n: continental(f"{n:,}")])
def test_whole_numbers_with_one_separator_are_thousands(spell):
    counts = [round(own) for own in SUMS]
    column = list(map(spell, counts))
    assert read(leaves_of(column)["numeric"], column) == counts


@pytest.mark.parametrize(
    ("small", "large", "ratio"),
    [(" g", " kg", 1000), ("KiB", "MiB", 1024), (" min", " h", 60), ("", "k", 1000)],
)
def test_units_of_one_quantity_are_converted(small, large, ratio):
    leaf = leaves_of([f"{own}{RNG.choice([small, large])}" for own in SUMS])["numeric"]
    one, other, unknown = read(leaf, [f"{ratio}{small}", f"1{large}", "1 furlong"])
    assert (one, unknown) == (pytest.approx(other), None)


def test_a_unit_that_one_document_had_is_not_stored():
    assert leaves_of([*(f"{own} kg" for own in SUMS), "5 Alice"])["numeric"].units == {"kg": 1}


@pytest.mark.parametrize(
    "spell",
    [
        lambda n: f"10.{n % 250 + 1}.{n % 7 * 30}.{n % 11 * 20}",
        lambda n: f"{n % 9}.{n % 11}.{n % 7}",
        lambda n: f"{n} {''.join(RNG.choices('abc', k=4))}",
    ],
)
def test_addresses_and_versions_are_no_amounts(spell):
    assert not leaves_of(list(map(spell, range(120)))).keys() & {"numeric", "date"}


def test_a_spelling_can_be_given():
    asked = {"name": "numeric", "decimal": ",", "units": {"box": 12}}
    assert read(leaves_of(["1,500 box", "2"], leaves={"x": asked})["numeric"], ["1,500 box"]) == [18]
    asked = {"name": "date", "formats": r"day (?P<day>\d+) of (?P<month>\d+)/(?P<year>\d+)"}
    column = ["Day 2 of 1/1970"]
    assert read(leaves_of(column, leaves={"x": asked})["date"], column) == [86_400]


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"name": "numeric", "decimal": ";"}, "decimal mark"),
        ({"name": "date", "formats": "apache"}, "none of web server"),
        ({"name": "date", "formats": ["("]}, "no expression"),
        ({"name": "date", "epoch": "s"}, "none of epoch seconds"),
    ],
)
def test_a_wrong_spelling_is_an_error(asked, message):
    with pytest.raises(hk.HmilkitError, match=message):
        leaves_of(SUMS, leaves={"x": asked})


WRITTEN = [
    "{:[%d/%b/%Y:%H:%M:%S +0000]}".format,
    "{:%a %b %d %H:%M:%S +0000 %Y}".format,
    "{:%dth %B %y %H:%M:%S}".format,
    "{:%Y:%m:%d %H:%M:%S}".format,
    "{:%d-%b-%y %I.%M.%S.000000 %p}".format,
    lambda t: f"{t + timedelta(hours=9):%a, %d %b %Y %H:%M:%S} JST",
    lambda t: f"/Date({t.timestamp():.0f}000-0500)/",
]
COUNTED = [
    lambda t: t.timestamp(),
    lambda t: f"{t.timestamp():.0f}000",
    lambda t: int(t.timestamp()) * 10**6,
    lambda t: int(t.timestamp()) * 10**9,
    lambda t: (int(t.timestamp()) + 11_644_473_600) * 10**7,
]


@pytest.mark.parametrize("spell", WRITTEN + COUNTED)
def test_times_read_as_their_instants(spell):
    column = list(map(spell, TIMES))
    leaves = leaves_of(column + ["never"] * 200)
    assert read(leaves["date"], column) == pytest.approx([t.timestamp() for t in TIMES], abs=1e-4)
    assert "never" in leaves["marker"].vocabulary
    assert ("numeric" in leaves) == (spell in COUNTED)


@pytest.mark.parametrize("spell", WRITTEN)
def test_to_time_reads_formats_that_name_one_instant(spell):
    assert hk.to_time(spell(TIMES[0])) == TIMES[0].timestamp()


@pytest.mark.parametrize("value", ["Apr  5 06:07:08", "06:07", "20310405", 1_933_135_628])
def test_to_time_does_not_guess(value):
    assert hk.to_time(value) is None


def test_numbers_and_words_cause_no_unseen_categories():
    documents = [{"x": value, "n": at} for at, value in enumerate(SUMS + ["n/a"] * 200)]
    extractor = hk.suggest_extractor(hk.infer_schema(documents))
    assert not extractor([{"x": 1.5}, {"x": "n/a"}]).drift.unseen
    assert extractor([{"x": "lost"}]).drift.unseen == {"x": 1}


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.integers(-(10**6), 10**6), min_size=1, max_size=6, unique=True),
    st.sampled_from([1e-3, 1, 1e3]),
    st.sampled_from([0, 100, 5000]),
)
def test_every_cluster_has_a_bin_whose_edges_are_no_document_s_value(centres, unit, sentinels):
    offsets = np.random.default_rng(0).choice(10**4, (len(centres), 60), replace=False)
    clusters = (offsets + np.array(centres)[:, None] * 10**6) * unit
    edges = np.array(leaves_of(clusters.ravel().tolist() + [-1e18] * sentinels)["numeric"].edges)
    assert not np.isin(edges, clusters).any()
    for middle in np.median(clusters, 1):
        above = edges.searchsorted(middle)
        assert edges[above] - edges[above - 1] < 2 * 10**4 * unit


def test_fit_names_the_paths_with_values_that_it_cannot_read(caplog):
    sizes = [*SUMS[:-2], "12 or 13", "about nine"]
    days = [*(t.isoformat() for t in TIMES[:-1]), "2031-02-30"]
    documents = [
        {"box": [{"size": size}], "day": day, "fine": at % 5 * own or "n/a", "y": at % 2}
        for at, (size, day, own) in enumerate(zip(sizes, days, SUMS, strict=True))
    ]
    with caplog.at_level(logging.WARNING, "hmilkit"):
        hk.fit(documents, "y", epochs=1, width=4, progress=False)
    (note,) = [message for message in caplog.messages if "can read" in message]
    assert note.endswith("box[*].size (2 of 120), day (1 of 120)")
