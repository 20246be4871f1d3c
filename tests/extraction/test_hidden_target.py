"""Nothing tells a model whether a document has its target, or what it holds there."""

import random
from dataclasses import dataclass

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

import hmilkit as hk
from hmilkit.extraction.from_columns import from_columns
from hmilkit.tree.shred import shred
from tests.extraction.outputs import assert_close

ABSENT = object()


@dataclass(frozen=True)
class Place:
    """The target under holders `h0`, `h1`..., each an "object", a "lone" one, a "map" or a "list"."""

    holders: tuple
    spelling: str
    anywhere: bool

    @property
    def key(self):
        return "@flag" if self.spelling == "attribute" else "flag"

    @property
    def target(self):
        keys = [f"h{depth}" for depth in range(len(self.holders))]
        return f"..{self.key}" if self.anywhere else ".".join([*keys, self.key])

    def document(self, seed, flag, keep_empty=0):
        """Of the holders that have nothing in them, the outer `keep_empty` stay."""
        rng = random.Random(seed)
        entries = {} if flag is ABSENT else {self.key: flag}
        for depth, kind in reversed(list(enumerate(self.holders))):
            if kind == "object":
                entries["note"] = rng.choice("ab")
            elif kind == "map":
                entries |= {f"k{rng.randrange(300)}": rng.choice("ab") for _ in range(rng.choice([0, 2, 3]))}
            stays = entries or depth < keep_empty
            entries = {f"h{depth}": [entries, entries] if kind == "list" else entries} if stays else {}
        document = entries | {"size": rng.randrange(5)}
        return document if self.spelling == "json" else as_xml("r", document).encode()


def as_xml(tag, value):
    if isinstance(value, list):
        return "".join(as_xml(tag, item) for item in value)
    if not isinstance(value, dict):
        return f"<{tag}>{value}</{tag}>"
    attributes = "".join(f' {key[1:]}="{own}"' for key, own in value.items() if key[0] == "@")
    return f"<{tag}{attributes}>{''.join(as_xml(k, own) for k, own in value.items() if k[0] != '@')}</{tag}>"


places = st.builds(
    Place,
    st.lists(st.sampled_from(["object", "lone", "map", "list"]), max_size=3).map(tuple),
    st.sampled_from(["json", "text", "attribute"]),
    st.booleans(),
)


@given(places)
@example(Place(("map", "lone"), "json", False))
@example(Place(("map", "lone"), "attribute", False))
@example(Place(("map", "map", "lone"), "text", False))
@example(Place(("map", "lone", "list"), "json", False))
@settings(max_examples=40)
def test_a_document_gives_the_same_with_any_target_or_none(place):
    training = [place.document(n, ["yes", "no", ABSENT][n % 3]) for n in range(60)]
    missing_label = [] if place.anywhere or "list" in place.holders else "no"
    options = {"epochs": 1, "width": 4, "members": 1, "progress": False}
    extractor = hk.fit(training, place.target, missing_label=missing_label, **options).extractor
    extractor = hk.Extractor.from_json(extractor.to_json())
    torch.manual_seed(0)
    network = hk.reflect(extractor, width=32).requires_grad_(False)
    for seed in range(4):
        variants = [place.document(seed, flag) for flag in ("yes", "no", "new", 7)]
        variants += [place.document(seed, ABSENT, kept) for kept in range(len(place.holders) + 1)]
        outputs = torch.cat([network(extractor(variants)), *(network(extractor([one])) for one in variants)])
        assert_close(outputs, outputs[:1].expand_as(outputs))


@pytest.mark.parametrize("holder", [{"flag": 1}, [{"flag": 1}], [{"flag": 1}, {}], {"x": [[{"flag": 0}]]}])
def test_both_fillers_skip_a_holder_that_training_saw_in_no_list(holder):
    documents = [{"flag": n % 2, "parts": [{"size": n % 3}] * (n % 4)} for n in range(30)]
    extractor = hk.fit(documents, "..flag", epochs=1, width=4, members=1, progress=False).extractor
    for parts in (holder, [{}]):
        for batch in (
            extractor([{"parts": parts}]),
            from_columns(extractor.layout, shred([{"parts": parts}])),
        ):
            assert not len(batch.arrays["level1.items"])


def test_a_holder_of_a_dropped_key_still_counts():
    documents = [{"parts": [{"serial": n}] * (n % 4)} for n in range(30)]
    extractor = hk.suggest_extractor(hk.infer_schema(documents, drop="parts.serial"))
    assert len(extractor(documents[3:4]).arrays["level1.items"]) == 3


def test_a_coin_toss_in_a_holder_of_its_own_cannot_be_learned():
    def tosses(count, seed):
        rng = random.Random(seed)
        return [
            {"attrs": {f"k{rng.randrange(300)}": rng.choice("ab") for _ in range(3)} | flag}
            for flag in rng.choices([{}, {"review": {"fraud": True}}], k=count)
        ]

    model = hk.fit(tosses(300, 0), "attrs.review.fraud", missing_label=False, width=16, progress=False)
    assert model.evaluate(tosses(400, 1))["accuracy"] < 0.6
