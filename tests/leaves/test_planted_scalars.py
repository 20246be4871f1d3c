"""One model learns a label from each of several generated columns, and its export says the same."""

import random
import shutil
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest

import hmilkit as hk
from tests.examples.test_node import CLIENT, assert_all_agree

WORDS = [first + second for first in ("ka", "lo", "mi", "ne", "pu", "ro") for second in ("ta", "vi", "xo")]


def phrase(rng, *middle):
    return " ".join([*rng.choices(WORDS, k=3), *middle, *rng.choices(WORDS, k=3)])


def moment(rng, hours):
    return datetime(2030, 1, 1, rng.choice(hours), tzinfo=UTC) + timedelta(
        rng.randrange(900), rng.randrange(3600)
    )


def size(rng, large):
    return rng.uniform(2200, 9000) if large else rng.uniform(100, 1800)


def thai(rng, y):
    letters = rng.choices("กขคงจฉชซญดตถทธนบ", k=10)
    return phrase(rng, "".join([*letters[:5], "ฮ" if y else "ล", *letters[5:]]))


def mixed_units(rng, y):
    return rng.choice([f"{size(rng, y):.0f} g", f"{size(rng, y) / 1000:.2f} kg".replace(".", ",")])


def local_evening(rng, y):
    zone = timezone(timedelta(hours=rng.randint(-11, 11)))
    local = moment(rng, range(18, 23) if y else range(2, 16)).replace(tzinfo=zone)
    return f"{local:%a %b %d %H:%M:%S %z %Y}"


COLUMNS = {
    "quote": lambda rng, y: phrase(rng, rng.choice(WORDS) + ("'" if y else "")),
    "order": lambda rng, y: phrase(rng, *(["dog", "bites"] if y else ["bites", "dog"])),
    "thai": thai,
    "units": mixed_units,
    "clusters": lambda rng, y: rng.choice([-7e8, 2.7e10]) + size(rng, y) / 1000,
    "epoch": lambda rng, y: int(moment(rng, range(1, 7) if y else range(9, 23)).timestamp() * 1000),
    "local": local_evening,
    "words": lambda rng, y: "open" if y else rng.choice(["void", f"{moment(rng, [0]):%d/%b/%Y}"]),
}


def generated(count, seed):
    rng = random.Random(seed)
    labels = [[name for name in COLUMNS if rng.random() < 0.5] for _ in range(count)]
    return [{name: make(rng, name in own) for name, make in COLUMNS.items()} for own in labels], labels


@pytest.fixture(scope="module")
def model():
    documents, labels = generated(1200, seed=0)
    return hk.fit(documents, labels=labels, task="multilabel", members=1, epochs=30, progress=False)


@pytest.mark.parametrize("name", COLUMNS)
def test_the_label_of_each_column_is_learned(model, name):
    documents, labels = generated(200, seed=1)
    right = [
        (name in got) == (name in own) for got, own in zip(model.predict(documents), labels, strict=True)
    ]
    assert np.mean(right) >= 0.95


@pytest.mark.skipif(
    not (shutil.which("node") and (CLIENT / "node_modules").is_dir()), reason="needs the Node client"
)
def test_node_predictor_and_torch_agree(model, tmp_path):
    model.export_onnx(tmp_path / "model.onnx")
    odd = [dict.fromkeys(COLUMNS, value) for value in ("", "!", "a\0b c", 1e308, True, "3 lb")]
    assert_all_agree(model, tmp_path / "model.onnx", [*generated(100, seed=2)[0], {}, *odd])
