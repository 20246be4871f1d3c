"""Scores a default `fit` on each planted signal of the shared folder, through torch and the exported file.

python -m tests.conformance.planted SHARED [NAME ...]

After those come our own, from `siblings.py`.
"""

import importlib
import logging
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import hmilkit as hk
from hmilkit.runtime import Predictor
from tests.conformance import siblings

GOAL = 0.95


def accuracies(signals, name, file):
    """On the documents that the shared check would make."""
    signals.r.seed(name)
    training, test = (
        [signals.SIGNALS[name]() | {"noise": signals.r.random()} for _ in range(count)]
        for count in (1500, 600)
    )
    model = hk.fit(training, "y", progress=False)
    model.export_onnx(file)
    return [scorer.evaluate(test)["accuracy"] for scorer in (model, Predictor(file))]


def main(shared, *names):
    sys.path.append(str(Path(shared) / "checks"))
    modules = {name: own for own in (importlib.import_module("signals"), siblings) for name in own.SIGNALS}
    logging.disable(logging.WARNING)
    short = []
    with TemporaryDirectory() as folder:
        for name in names or modules:
            trained, exported = accuracies(modules[name], name, Path(folder) / "model.onnx")
            print(f"{name:36}{trained:.3f}  {exported:.3f}", flush=True)
            if min(trained, exported) < GOAL:
                short.append(name)
    return f"short of {GOAL}: {', '.join(short)}" if short else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
