"""Size, fidelity and time of explanations on the real sets.

Usage: python tests/benchmarks/explain.py SHARED MODELS [--documents N]

MODELS is a folder of `<set>.hmil` files, trained on the sets in SHARED/datasets.
"""

import argparse
import time
from pathlib import Path
from random import Random

import numpy as np

import hmilkit as hk


def measure(model, documents):
    found, seconds, cpu = [], [], []
    for document in documents:
        start, cpu_start = time.perf_counter(), time.process_time()
        found.append(model.explain([document]))
        seconds.append(time.perf_counter() - start)
        cpu.append(time.process_time() - cpu_start)
    whole, kept = model.predict(documents), model.predict([each.document for each in found])
    if model.task == "regression":
        empty = model.predict({})[0]
        spread = model.description.task.spread
        same = [abs(a - b) <= 0.1001 * max(abs(a - empty), spread) for a, b in zip(whole, kept, strict=True)]
    else:
        same = [a == b for a, b in zip(whole, kept, strict=True)]
    return {
        "same prediction": f"{np.mean(same):.0%}",
        "median leaves": f"{np.median([each.leaves for each in found]):.0f}",
        "median kept": f"{np.median([len(each.paths) for each in found]):.0f}",
        "empty": f"{np.mean([not each.paths for each in found]):.0%}",
        "minimal": f"{np.mean([each.minimal for each in found]):.0%}",
        "median s": f"{np.median(seconds):.2f}",
        "median CPU s": f"{np.median(cpu):.2f}",
        "most CPU s": f"{max(cpu):.2f}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("models", type=Path)
    parser.add_argument("--documents", type=int, default=50, help="test documents sampled from each set")
    arguments = parser.parse_args()
    files = sorted(arguments.models.glob("*.hmil"))
    if not files:
        parser.error(f"{arguments.models} holds no .hmil file")
    for file in files:
        documents = list(hk.read(arguments.shared / "datasets" / file.stem / "test.jsonl.gz"))
        sample = Random(0).sample(documents, min(arguments.documents, len(documents)))
        row = {"set": file.stem} | measure(hk.load(file, device="cpu"), sample)
        if file == files[0]:
            print(f"| {' | '.join(row)} |\n{'|---' * len(row)}|")
        print(f"| {' | '.join(row.values())} |", flush=True)


if __name__ == "__main__":
    main()
