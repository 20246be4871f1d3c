"""Times each stage of hmilkit, or of the baseline, on one JSON Lines file, for `speed.py`.

Prints documents per second for each stage as JSON, on one thread.
"""

import argparse
import gzip
import importlib
import json
import resource
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow
import torch

import hmilkit as hk
from hmilkit.learners.network.trainer import Trainer
from hmilkit.runtime import Predictor

ONE_NETWORK = {"width": 64, "members": 1}


def best_of_three(work):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def finished_schema(raw):
    schema = hk.infer_schema(raw, format="json")
    return [counts.table() for stats in schema.nodes.values() for counts in stats.scalars.values()]


def timed_fit(raw, target, **settings):
    """The model, and the seconds of its quickest epoch. Every document is trained on."""
    seconds, run_epoch = [], Trainer.run_epoch

    def timed(*arguments):
        start = time.perf_counter()
        loss = run_epoch(*arguments)
        seconds.append(time.perf_counter() - start)
        return loss

    with patch.object(Trainer, "run_epoch", timed):
        validation = b"\n".join(raw.splitlines()[:1])
        model = hk.fit(
            raw, target, format="json", validation=validation, progress=False, epochs=3, **settings
        )
    return model, min(seconds)


def served(model):
    with tempfile.TemporaryDirectory() as folder:
        model.export_onnx(Path(folder) / "model.onnx")
        return Predictor(Path(folder) / "model.onnx", threads=1)


def ours(lines, target):
    raw = b"\n".join(lines)
    seconds = {"schema": best_of_three(lambda: finished_schema(raw))}
    model, seconds["train 256"] = timed_fit(raw, target, batch_size=256, **ONE_NETWORK)
    seconds["train 32"] = timed_fit(raw, target, batch_size=32, **ONE_NETWORK)[1]
    seconds["batch"] = best_of_three(lambda: model.network.prepare(model.extractor(raw, format="json")))
    predictor = served(model)
    seconds["predict"] = best_of_three(lambda: predictor.predict(raw, format="json"))
    singles = [
        best_of_three(lambda line=line: predictor.predict(line, format="json")) for line in lines[:100]
    ]
    default = served(hk.fit(raw, target, format="json", progress=False, epochs=1))
    seconds["default model"] = best_of_three(lambda: default.predict(raw, format="json"))
    return {stage: len(lines) / own for stage, own in seconds.items()} | {
        "one document": 1 / np.median(singles)
    }


def baseline(lines, target, folder):
    sys.path.insert(0, folder)
    measure = importlib.import_module("straight_port").measure
    large, small = (measure(lines, target, batch, ONE_NETWORK["width"]) for batch in (256, 32))
    best = {stage: max(large[stage], small[stage], 1e-9) for stage in ("schema", "extract", "predict")}
    return {
        "schema": best["schema"],
        "batch": best["extract"],
        "train 256": large["train"],
        "train 32": small["train"],
        "predict": best["predict"],
        "one document": 1e6 / min(large["one_document_us"], small["one_document_us"]),
        "default model": best["predict"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("target")
    parser.add_argument("--baseline", metavar="FOLDER", help="time straight_port.py from this folder instead")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    pyarrow.set_cpu_count(1)
    raw = arguments.file.read_bytes()
    lines = (gzip.decompress(raw) if arguments.file.suffix == ".gz" else raw).splitlines()
    rates = (
        baseline(lines, arguments.target, arguments.baseline)
        if arguments.baseline
        else ours(lines, arguments.target)
    )
    print(json.dumps(rates | {"peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}))


if __name__ == "__main__":
    main()
