"""How time and memory grow at ten times the documents, bag size, string length or number of paths.

    python tests/benchmarks/growth.py

The job is `fit` for two epochs and `predict`, on generated documents, in a process of its own.
Memory is the rise of the peak above that of a job on a few documents.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests import generated

AXES = {
    "documents": lambda times: generated.logs(4000 * times),
    "bag size": lambda times: generated.logs(200, events=200 * times),
    "string length": lambda times: generated.logs(200, words=200 * times),
    "paths": lambda times: generated.wide(300, leaves=300 * times),
}


def job(source):
    import hmilkit as hk

    hk.fit(source, "y", width=64, members=1, epochs=2, progress=False).predict(source)


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(file):
    job(list(generated.logs(50)))
    before, start = peak_mb(), time.perf_counter()
    job(file)
    print(json.dumps([time.perf_counter() - start, peak_mb() - before]))


def main():
    print("| Ten times the | Seconds | Time grows | MB | Memory grows |\n|---|---|---|---|---|")
    for axis, documents in AXES.items():
        figures = []
        for times in (1, 10):
            with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
                file.writelines(json.dumps(document) + "\n" for document in documents(times))
                file.flush()
                figures.append(json.loads(subprocess.check_output([sys.executable, __file__, file.name])))
        (seconds, memory), (more_seconds, more_memory) = figures
        print(
            f"| {axis} | {seconds:.1f} to {more_seconds:.1f} | {more_seconds / seconds:.1f} "
            f"| {memory:.0f} to {more_memory:.0f} | {more_memory / memory:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    measure(sys.argv[1]) if len(sys.argv) > 1 else main()
