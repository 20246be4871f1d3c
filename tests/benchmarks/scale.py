"""Trains on generated documents that are sorted by label, at two sizes, and reports memory and rates.

    python tests/benchmarks/scale.py [DOCUMENTS] [--smaller N] [--jobs N] [--folder DIR] [--cpu-time]

Linux only. Memory is the peak of anonymous and shared memory over the process and its workers, so it leaves
out mapped files. 5 million documents need about 10 GB of disk.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from random import Random

from hmilkit.scans import generate_scans

SHORTEST = 600
TEMPLATES = 30_000
HELD_OUT = 20_000
MOST_MEMORY = 2e9


def write_documents(path, count, seed):
    """Scans from a pool, each with its own id, address, uptime and log, so that no two are equal."""
    rng = Random(seed)
    scans = sorted(generate_scans(min(count, TEMPLATES), seed), key=lambda scan: scan["device_class"])
    words = ["".join(Random(number).choices("aeiostnrdlkm", k=3 + number % 6)) for number in range(2000)]
    prose = " ".join(rng.choices(words, k=200_000))
    heads = [json.dumps({k: v for k, v in scan.items() if k not in ("ip", "device_id")}) for scan in scans]
    with path.open("w") as file:
        for number in range(count):
            bits = rng.getrandbits(128)
            line = (
                f'{heads[number * len(heads) // count][:-1]}, "device_id": "{bits:032x}", '
                f'"ip": "10.{bits & 255}.{bits >> 8 & 255}.{bits >> 16 & 255}", '
                f'"uptime": {bits >> 24 & 0xFFFFFF}, "log": "'
            )
            start = (bits >> 64) % (len(prose) - SHORTEST)
            file.write(f'{line}{prose[start : start + max(20, SHORTEST - 2 - len(line))]}"}}\n')


def memory_of(pid):
    """Bytes that are not mapped files, in a process and its descendants."""
    total = 0
    with suppress(OSError):
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith(("RssAnon", "RssShmem")):
                total += int(line.split()[1]) * 1024
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(map(memory_of, children.read_text().split()))
    return total


def measure(folder, jobs, clock):
    """In a process of its own: a `fit` of one epoch, and predictions for held-out documents."""
    import hmilkit as hk
    from hmilkit.dataset.first_pass import FirstPass
    from hmilkit.learners.network.trainer import Trainer

    marks, tempfile.tempdir = {}, str(folder)

    def mark(owner, method):
        original = getattr(owner, method)

        def timed(*arguments):
            start, result = clock(), original(*arguments)
            marks[method] = clock() - start
            return result

        setattr(owner, method, timed)

    def watch_disk():
        while True:
            with suppress(OSError):
                sizes = [file.stat().st_size for file in folder.glob("hmilkit-scratch-*/*")]
                marks["disk"] = max(marks.get("disk", 0), sum(sizes))
            time.sleep(0.1)

    mark(FirstPass, "__init__")
    mark(Trainer, "run_epoch")
    threading.Thread(target=watch_disk, daemon=True).start()
    fit, start = hk.fit, clock()
    model = fit(folder / "train.jsonl", "device_class", epochs=1, jobs=jobs, device="cpu")
    marks["fit"], start = clock() - start, clock()
    model.predict(folder / "test.jsonl")
    marks["predict"] = clock() - start
    print(json.dumps(marks | {"accuracy": model.evaluate(folder / "test.jsonl")["accuracy"]}))


def run(folder, count, options):
    write_documents(folder / "train.jsonl", count, seed=0)
    size = (folder / "train.jsonl").stat().st_size
    command = [sys.executable, __file__, "--measure", "--folder", str(folder), "--jobs", str(options.jobs)]
    command += ["--cpu-time"] * options.cpu_time
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        peak = 0
        while child.poll() is None:
            peak = max(peak, memory_of(child.pid))
            time.sleep(0.02)
        if child.returncode:
            sys.exit("the run failed")
        marks = json.loads(child.stdout.read())
    between = marks["fit"] - marks["__init__"] - marks["run_epoch"]
    print(f"{count:,} documents, {size / 1e9:.2f} GB of JSON, accuracy {marks['accuracy']:.3f}")
    print(f"  peak memory        {peak / 1e9:10.2f} GB")
    print(
        f"  peak disk          {marks['disk'] / 1e9:10.2f} GB, {marks['disk'] / count:.0f} bytes a document"
    )
    stages = {"fit, in all": marks["fit"], "reading": marks["__init__"], "extraction, setup": between}
    for name, seconds in (stages | {"one epoch": marks["run_epoch"]}).items():
        hours = 1e8 * seconds / count / 3600
        print(f"  {name:18} {count / seconds:10,.0f} documents/s; 10^8 would take {hours:.1f} h")
    print(f"  prediction, 1 job  {HELD_OUT / marks['predict']:10,.0f} documents/s", flush=True)
    return peak, count / marks["fit"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("documents", type=int, nargs="?", default=5_000_000)
    parser.add_argument("--smaller", type=int, help="the size to compare with; by default a tenth")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--folder", type=Path, help="where the temporary files go")
    parser.add_argument("--cpu-time", action="store_true", help="on a busy machine, with one job and thread")
    parser.add_argument("--measure", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        return measure(
            options.folder, options.jobs, time.process_time if options.cpu_time else time.perf_counter
        )
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        write_documents(Path(name) / "test.jsonl", HELD_OUT, seed=1)
        _, small_rate = run(Path(name), options.smaller or options.documents // 10, options)
        peak, rate = run(Path(name), options.documents, options)
    print(f"the larger run has {rate / small_rate:.0%} of the smaller one's rate")
    if peak >= MOST_MEMORY or abs(rate / small_rate - 1) > 0.25:
        return "missed: under 2 GB of memory, and a rate within 25%"
    return None


if __name__ == "__main__":
    sys.exit(main())
