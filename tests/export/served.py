"""One trained and exported model for all the tests of serving, since an export takes seconds."""

import random
import tempfile
from functools import cache
from pathlib import Path

import hmilkit as hk

LABELS = [7, 2**60 + 1]
FLOWERS = ["clover", "heather", "lime", "rape"]


def apiaries(count, seed=0):
    """Generated documents with bags of bags, weights, text and values that only one document has."""
    rng = random.Random(seed)
    for number in range(count):
        flowers = rng.choices(FLOWERS, k=rng.randrange(4))
        yield {
            "keeper": f"keeper-{seed}-{number}-quux",
            "note": " ".join(rng.choices([*FLOWERS, "żółć", f"w{number}"], k=5)),
            "breed": rng.choice(["carnica", "buckfast", "ligustica"]) if number else "lonebreed",
            "flowers": flowers,
            "hives": [
                {"count": rng.randint(1, 3), "frames": [rng.gauss(0, 5) for _ in range(rng.randrange(4))]}
                for _ in range(rng.randrange(3))
            ],
            "grade": LABELS["heather" in flowers],
        } | ({"lonekey": 1} if number == 0 else {})


@cache
def _folder():
    return tempfile.TemporaryDirectory()


@cache
def served():
    """The model and its ONNX file."""
    model = hk.fit(
        apiaries(300),
        "grade",
        task="classification",
        leaves={"note": "ngram", "keeper": ["categorical", "ngram"], "breed": "categorical"},
        weights=["hives[*].count"],
        aggregation=["mean", "max", "size"],
        width=16,
        members=2,
        epochs=3,
        progress=False,
    )
    path = Path(_folder().name, "apiary.onnx")
    model.export_onnx(path, embedding=True)
    return model, path
