"""Identifiers, rare paths and lists of numbers are kept or left out by what they tell about the labels."""

import uuid
from random import Random

import pytest

import hmilkit as hk

QUICK = {"members": 2, "width": 16, "epochs": 12, "progress": False}


def generated(make, count, seed):
    rng = Random(seed)
    labels = [rng.random() < 0.5 for _ in range(count)]
    return [make(rng, y) | {"noise": rng.random(), "y": y} for y in labels]


def some_uuid(rng):
    return str(uuid.UUID(int=rng.getrandbits(128)))


WATCHED = [some_uuid(Random(number)) for number in range(150)]
PLANTED = {
    "a few known among unique": lambda rng, y: {
        "peers": [some_uuid(rng), rng.choice(WATCHED[:3]) if y else some_uuid(rng), some_uuid(rng)]
    },
    "many known, each seldom": lambda rng, y: {
        "peers": [
            *(some_uuid(rng) for _ in range(12)),
            *(rng.sample(WATCHED, 2) if y else WATCHED[:0]),
            some_uuid(rng),
        ][-13:]
    },
    "magic bytes in hex": lambda rng, y: {
        "head": ("89504e47" if y else "ffd8ffe0") + rng.randbytes(10).hex()
    },
    "a serial's prefix": lambda rng, y: {"ticket": f"{'INC' if y else 'REQ'}{rng.randrange(10**8):08}"},
    "a quantity named like a key": lambda rng, y: {"sort_key": rng.randrange(10**8) + (10**8 if y else 0)},
    "a set of one size": lambda rng, y: {
        "codes": rng.sample([*rng.sample(range(200, 230, 2), 4), 215 if y else 230], 5)
    },
    "positions of ragged lists": lambda rng, y: {
        "box": [rng.uniform(-9, 9), rng.uniform(-9, 9), rng.uniform(0.2, 9) * (1 if y else -1), 0.5][
            : rng.choice([3, 4])
        ]
    },
}


@pytest.mark.parametrize("kind", PLANTED)
def test_a_planted_signal_is_learned(kind):
    model = hk.fit(generated(PLANTED[kind], 900, 0), "y", **QUICK)
    assert model.evaluate(generated(PLANTED[kind], 300, 1))["accuracy"] > 0.95


def test_readings_that_tell_nothing_are_pruned_and_the_extractor_says_so():
    def make(rng, y):
        shapes = {
            key: PLANTED[kind](rng, rng.random() < 0.5) for key, kind in zip("abcdefg", PLANTED, strict=True)
        }
        return shapes | {"hint": y}

    extractor = hk.fit(generated(make, 900, 0), "y", **QUICK | {"epochs": 1}).extractor
    kept = {leaf.name for choice in extractor.choices.values() for leaf in choice.leaves}
    assert kept.isdisjoint({"fragments", "known", "prefix"})
    assert not extractor["e.sort_key"].used
    assert "bag" not in extractor.describe(("f", "codes")).partition("(")[0]
    assert "pruned fragments, which tells nothing more about the labels" in extractor["c.head"].reason


def test_with_no_labels_the_readings_are_only_named():
    documents = generated(PLANTED["magic bytes in hex"], 100, 0)
    choice = hk.suggest_extractor(hk.infer_schema(documents))["head"]
    assert (choice.used, choice.reason) == (False, "identifiers; fit also tries fragments")


@pytest.mark.parametrize(
    ("key", "spell"),
    [
        ("id", lambda row: row),
        ("event_id", lambda row: 10**15 + row**3),
        ("ref", lambda row: f"{row:07}"),
        ("ref", lambda row: f"ORD-{row:07}"),
        ("_id", lambda row: f"{0x65000000 + 977 * row:08x}{Random(row).getrandbits(64):016x}"),
        ("Unnamed: 0", lambda row: row),
    ],
    ids=["counter", "with gaps", "padded", "prefixed", "object id", "frame index"],
)
def test_a_row_number_stays_out_of_a_file_sorted_by_label(key, spell):
    documents = sorted(generated(lambda rng, y: {}, 400, 0), key=lambda document: document["y"])
    numbered = [document | {key: spell(row)} for row, document in enumerate(documents)]
    assert not hk.fit(numbered, "y", **QUICK | {"epochs": 1}).extractor[f"['{key}']"].used


def test_a_field_that_only_the_few_positives_have_is_kept_and_other_rare_ones_are_not():
    def documents(seed):
        rng = Random(seed)
        rows = [{"took": rng.random(), "y": False} for _ in range(2000)]
        for number, row in enumerate(rng.sample(rows, 16)):
            row |= (
                {"alert": {"rule": rng.random()}, "y": True} if number < 9 else {"private-note": rng.random()}
            )
        return rows

    model = hk.fit(documents(0), "y", **QUICK)
    assert model.evaluate(documents(1))["roc_auc"] > 0.99
    assert "private-note" not in str(model.extractor.to_json())
    assert "private-note: left out" in str(model.extractor)
