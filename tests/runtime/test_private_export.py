"""An exported model keeps the promises about drops, the target and constants, in every client."""

import random

import pytest

import hmilkit as hk
from hmilkit.runtime import Predictor
from tests.examples import test_node


def payment(n, **attrs):
    rng = random.Random(n)
    own = {f"k{rng.randrange(200)}": rng.choice(["card", "cash"]) for _ in range(3)}
    return {"unit": "celsius", "attrs": own | {"token": f"hunter{n % 3}"} | attrs}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    documents = [payment(n, review={"fraud": "yes"}) if n % 2 else payment(n) for n in range(80)]
    options = {"drop": ["..token"], "epochs": 2, "width": 8, "members": 1, "progress": False}
    folder = tmp_path_factory.mktemp("private")
    model = hk.fit(documents, "attrs.review.fraud", missing_label="no", output=folder / "m.hmil", **options)
    model.export_onnx(folder / "m.onnx")
    return hk.load(folder / "m.hmil"), folder / "m.onnx"


HOLDERS = [{"fraud": True}, {"fraud": False}, {}, None, [{"fraud": True}, {}], {"fraud": 1, "by": None}]
VARIANTS = [payment(0), *(payment(0, review=holder) for holder in HOLDERS)]


def test_no_file_holds_a_dropped_value_or_a_constant(exported):
    for file in exported[1].parent.iterdir():
        assert [word in file.read_bytes() for word in (b"cash", b"hunter", b"celsius")] == [
            True,
            False,
            False,
        ]


def test_the_target_changes_nothing_and_a_changed_constant_is_drift(exported):
    for scorer in (exported[0], Predictor(exported[1])):
        probabilities = scorer.predict_proba(VARIANTS)[:, 0]
        assert probabilities == pytest.approx(probabilities[0], abs=1e-6)
        assert "unit" not in scorer.drift.unseen
        scorer.predict([payment(0) | {"unit": "fahrenheit"}])
        assert scorer.drift.unseen["unit"] == 1


@test_node.pytestmark
def test_the_node_client_agrees(exported):
    test_node.assert_all_agree(*exported, [*VARIANTS, payment(0, review={"fraud": True, "by": "x"})])
