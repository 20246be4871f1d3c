"""Serve extreme inputs with a model trained by default, and check repeatability and peak memory.

python tests/benchmarks/serving_limits.py [--model FILE.onnx] [CASE]...

The data is generated. Each case runs in a process of its own, on Linux. The status is 1 if any misses.
`--model` keeps the model in that file, and reuses it if it is there.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SIZE = 100_000_000
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
rng = random.Random(0)


def word():
    return "".join(rng.choices(SYLLABLES, k=rng.randint(1, 4)))


def words(count):
    return " ".join(word() for _ in range(count))


def event():
    return {"kind": rng.choice("abc"), "size": round(rng.random() * 1e3, 4), "note": words(2)}


def training_document():
    events = [event() for _ in range(rng.randint(1, 5))]
    return {
        "title": words(4),
        "body": words(20),
        "key": word() + word(),
        "host": word() + word(),
        "tags": [word() + word() for _ in range(rng.randint(0, 4))],
        "events": events,
        "label": any(each["kind"] == "a" for each in events),
    }


def filling(make):
    """Values whose JSON takes `SIZE` bytes."""
    count = SIZE // (len(json.dumps([make() for _ in range(10_000)])) / 10_000)
    return [make() for _ in range(int(count))]


def long_text():
    block = words(100_000) + " "
    return (block * (SIZE // len(block) + 1))[:SIZE]


# Each case's limit in GB, and its documents.
MEMORY = {
    "million-items": (
        2,
        lambda: [{"events": [event() for _ in range(count)]} for count in [1_000_000, *[1] * 10_000]],
    ),
    "long-string-by-words": (4, lambda: [{"body": long_text()}]),
    "long-string-by-trigrams": (4, lambda: [{"key": long_text()}]),
    "short-strings": (4, lambda: [{"tags": filling(lambda: word() + word())}]),
    "many-objects": (4, lambda: [{"events": filling(event)}]),
}


def train(model):
    import hmilkit as hk

    hk.fit([training_document() for _ in range(1_000)], "label", progress=False).export_onnx(model)


def write(case, path):
    with open(path, "w") as file:
        file.writelines(json.dumps(document) + "\n" for document in MEMORY[case][1]())


def serve(case, model, path):
    import numpy as np

    from hmilkit.runtime import Predictor

    start = time.perf_counter()
    outputs = Predictor(model).predict_proba(Path(path))
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    met = peak < MEMORY[case][0] and np.isfinite(outputs).all()
    print(
        f"{case:24}{Path(path).stat().st_size / 1e6:5.0f} MB {time.perf_counter() - start:6.1f} s "
        f"{peak:6.2f} GB of {MEMORY[case][0]}  {'ok' if met else 'MISSED'}"
    )
    sys.exit(not met)


def repeat(model):
    from hmilkit.runtime.predictor import Predictor, default_options

    options, single = default_options(), Predictor(model, threads=1)
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # there may be fewer cores
    predictor, pool = Predictor(model, threads=16, options=options), [event() for _ in range(50)]
    batch = single.batcher(single.read([{"events": rng.choices(pool, k=20_000)} for _ in range(4)]).chunks())
    reference = single.run(batch).tobytes()
    differing = sum(predictor.run(batch).tobytes() != reference for _ in range(1_000))
    print(f"{'threads':24}{differing} of 1,000 runs on 16 threads differ from one thread's")
    sys.exit(differing > 0)


def apart(function, *arguments):
    """Whether a function of this file succeeds in a new process."""
    code = f"import runpy, sys; runpy.run_path({__file__!r})[{function.__name__!r}](*sys.argv[1:])"
    return subprocess.run([sys.executable, "-c", code, *map(str, arguments)], check=False).returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path)
    parser.add_argument("cases", nargs="*", default=["threads", *MEMORY])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        model, data = arguments.model or Path(folder, "model.onnx"), Path(folder, "data.jsonl")
        if not (model.exists() or apart(train, model)):
            sys.exit(1)
        met = [
            apart(repeat, model)
            if case == "threads"
            else apart(write, case, data) and apart(serve, case, model, data)
            for case in arguments.cases
        ]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
