"""Trains on real XML and Protocol Buffers files with default settings, and scores a random 70/30 split.

    python tests/benchmarks/real_formats.py SHARED --descriptor ord.desc

Make the descriptor set from the `.proto` files or generated classes of the `ord-schema` package.
"""

import argparse
import json
import random
import time
from collections import Counter
from pathlib import Path

import hmilkit as hk
from hmilkit.labels.metrics import SCORE_OF

YIELD = "outcomes[0].products[0].measurements[0].percentage.value"


def tasks(formats, descriptor):
    """A name, the documents and the options of `fit` for each task."""
    software = hk.read(formats / "xml-software-list/nes.xml.gz", records="software")
    yield "supported", software, {"target": "@supported", "missing_label": "yes"}
    yield "year", software, {"target": "year", "task": "regression"}
    if descriptor:
        path = formats / "protobuf-reactions/data.pb.gz"
        reactions = hk.read(path, descriptor=descriptor, message="ord.Dataset", records="reactions")
        yield "reactions", reactions, {"target": YIELD, "drop": ["outcomes", "provenance"]}


def measure(source, options, seed, epochs):
    documents = list(source)
    random.Random(seed).shuffle(documents)
    cut = round(0.7 * len(documents))
    start = time.perf_counter()
    model = hk.fit(documents[:cut], seed=seed, epochs=epochs, progress=False, **options)
    seconds = time.perf_counter() - start
    outcomes = model.outcomes(documents[cut:])
    metrics = outcomes.metrics()
    shown = {
        name: metrics[name] for name in (SCORE_OF[model.task], "balanced_accuracy", "mae") if name in metrics
    }
    if model.classes:
        shown["commonest_class"] = max(Counter(outcomes.labels).values()) / len(outcomes.labels)
    return {name: round(value, 4) for name, value in shown.items()} | {
        "test_documents": metrics["documents"],
        "fit_seconds": round(seconds, 1),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--descriptor", help="for the reactions, which are left out without it")
    parser.add_argument("--only", nargs="+", choices=["supported", "year", "reactions"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--epochs", type=int, help="for a quick trial")
    arguments = parser.parse_args()
    for name, source, options in tasks(arguments.shared / "formats", arguments.descriptor):
        if name in (arguments.only or [name]):
            print(name, json.dumps(measure(source, options, arguments.seed, arguments.epochs)), flush=True)


if __name__ == "__main__":
    main()
