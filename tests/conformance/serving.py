"""Compare the Node client, `Predictor` and torch on the test files of the real sets.

python tests/conformance/serving.py SHARED MODELS [SET]...

MODELS holds `<set>.hmil` and `<set>.onnx`. The client needs `npm ci` in examples/node.
The status is 1 if a gap is over 1e-4.
"""

import argparse
import gzip
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

import hmilkit as hk
from hmilkit.runtime import Predictor

CLIENT = Path(__file__).parents[2] / "examples" / "node" / "predict.js"
TOLERANCE = 1e-4


def by_python(scorer, data):
    return (
        np.array(scorer.predict(data))[:, None] if scorer.task == "regression" else scorer.predict_proba(data)
    )


def by_node(model, data, classes):
    lines = subprocess.check_output(["node", CLIENT, model], input=gzip.decompress(data.read_bytes()))
    results = list(map(json.loads, lines.splitlines()))
    if not classes:
        return np.array([[each["prediction"]] for each in results])
    keys = [label if isinstance(label, str) else json.dumps(label) for label in classes]
    return np.array([[each["probabilities"][key] for key in keys] for each in results])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("models", type=Path)
    parser.add_argument("sets", nargs="*")
    arguments = parser.parse_args()
    sets, met = arguments.shared / "datasets", True
    print(
        f"{'largest gap':14}{'documents':>10}{'Predictor-torch':>17}{'Node-torch':>17}{'Node-Predictor':>17}"
    )
    for name in arguments.sets or sorted(folder.name for folder in sets.iterdir() if folder.is_dir()):
        data, exported = sets / name / "test.jsonl.gz", arguments.models / f"{name}.onnx"
        model = hk.load(exported.with_suffix(".hmil"), device="cpu")
        torch, predictor = by_python(model, data), by_python(Predictor(exported), data)
        node = by_node(exported, data, model.classes)
        assert torch.shape == predictor.shape == node.shape
        gaps = [np.abs(a - b).max() for a, b in ((predictor, torch), (node, torch), (node, predictor))]
        met &= all(gap <= TOLERANCE for gap in gaps)
        print(f"{name:14}{len(torch):10}{''.join(f'{gap:17.1e}' for gap in gaps)}")
    sys.exit(not met)


if __name__ == "__main__":
    main()
