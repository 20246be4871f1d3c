"""Write the files that pin a release's stored formats, from generated documents.

PYTHONPATH=RELEASE:RELEASE/plugins/hmilkit-attention python tests/released/write.py FOLDER

RELEASE is a checkout of the release. Commit 37be5b9 wrote the folder `1`. Never write it again.
"""

import json
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

import hmilkit as hk

WORDS = [f"{a}{b}{c}" for a in "bdfgklmnprst" for b in "aeiu" for c in ("n", "rk")]
GRADES = ["gold", "silver", "tin"]
LABELS = ["tier", "marks", "cost", "claim"]


def part(rng, depth):
    inner = [part(rng, depth - 1) for _ in range(rng.randrange(3) if depth else 0)]
    return {"metal": rng.choice(GRADES), "parts": inner}


def shipment(rng):
    lines = [
        {"item": rng.choice(WORDS[:5]), "price": round(rng.uniform(1, 9), 2), "count": rng.randint(1, 4)}
        for _ in range(rng.randrange(4))
    ]
    stamps = {
        word: {"office": rng.choice(WORDS[:3]), "clerk": rng.choice(WORDS[3:6])}
        for word in rng.sample(WORDS, 3)
    }
    grade = rng.choice(GRADES)
    mass = round(rng.gauss(5, 2), 3)
    document = {
        "grade": grade,
        "mass": mass,
        "boxes": str(rng.randrange(300)),
        "insured": rng.random() < 0.5,
        "remark": " ".join(rng.choices(WORDS[:12], k=4)),
        "sent": (datetime(2031, 1, 1, tzinfo=UTC) + timedelta(minutes=rng.randrange(500_000))).isoformat(),
        "due": f"{rng.randint(1, 28):02}/{rng.randint(1, 12):02}/2031",
        "size": [round(rng.random(), 2) for _ in range(3)],
        "lines": lines,
        "route": rng.choices(WORDS[:4], k=rng.randrange(5)),
        "stamps": stamps | {"customs": {"office": rng.choice(WORDS[6:9])}},
        "parts": [part(rng, 3)],
        "sender": {"town": rng.choice(WORDS[:4]), "account": rng.choice(WORDS[4:8])},
        "carrier": "post",
    }
    if rng.random() < 0.5:
        document["seal"] = rng.randbytes(16).hex()
    total = sum(line["price"] * line["count"] for line in lines)
    return document | {
        "tier": grade if total < 25 else "gold",
        "marks": ["heavy"] * (mass > 5) + ["dear"] * (total > 15) + ["plain"] * (grade == "tin"),
        "cost": round(3 * mass + total, 2),
        "claim": round(3 ** (mass - 3) * rng.uniform(1, 2), 3),
    }


def only(document, *keys):
    return {key: document[key] for key in keys}


def trained(documents):
    """The models by name. The first has every leaf and every kind of path."""

    def fit(target, keys=None, **options):
        source = [only(document, target, *keys) for document in documents] if keys else documents
        return hk.fit(source, target, width=4, epochs=12, learning_rate=0.02, progress=False, **options)

    small_text = {"name": "ngram", "buckets": 64}
    return {
        "classification": fit(
            "tier",
            members=4,
            drop=[*LABELS[1:], "sender.account", "stamps.customs", "stamps.*.clerk"],
            leaves={"remark": small_text, "stamps.*~": ["categorical", small_text]},
            ordered=["route"],
            weights=["lines[*].count"],
            aggregations={"lines": ["lse", "sum", "size"]},
        ),
        "multilabel": fit(
            "marks",
            ["grade", "mass", "lines"],
            members=2,
            aggregation="pnorm",
            layers={"lines[*]": "residual", "grade": "dense", "mass": "plain"},
        ),
        "regression": fit("cost", ["mass", "lines"], members=1, aggregation="sum", layers={"$": "dense"}),
        "heavy-tailed": fit("claim", ["mass", "grade"], members=2),
        "attention": fit("tier", ["grade", "lines"], members=2, aggregation=["attention", "size"]),
    }


def expected_of(model, documents):
    expected = {"predictions": model.predict(documents)}
    if model.task != "regression":
        expected |= {"classes": model.classes, "probabilities": model.predict_proba(documents).tolist()}
    return expected


def main(folder):
    rng = Random(0)
    training = [shipment(rng) for _ in range(300)]
    documents = [shipment(rng) for _ in range(16)]
    documents[0] |= {"grade": "lead", "mass": "light", "colour": "red"}
    documents[1] |= {
        "mass": "4.5",
        "lines": documents[2]["lines"][:1],
        "insured": "true",
        "remark": "żółć 緑茶",
    }
    documents[2] = only(documents[2], "grade", "mass", "route")
    models = trained(training)
    assert models["heavy-tailed"].learner.scaling.unit
    assert not models["regression"].learner.scaling.unit

    (folder / "documents.jsonl").write_text("".join(json.dumps(document) + "\n" for document in documents))
    expected = {name: expected_of(model, documents) for name, model in models.items()}
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
    hk.infer_schema(training[:60]).save(folder / "schema.json")
    models["classification"].extractor.save(folder / "extractor.json")
    for name, model in models.items():
        model.save(folder / f"{name}.hmil")
        if name != "attention":
            model.export_onnx(folder / f"{name}.onnx", embedding=name == "classification")
    print(models["classification"].extractor)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
