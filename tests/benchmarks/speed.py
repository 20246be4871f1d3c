"""Runs hmilkit and the straight PyTorch port in turn, and prints how many times faster each stage is.

    python tests/benchmarks/speed.py SHARED [SET ...]   the five sets of targets.md, or the named ones
    python tests/benchmarks/speed.py SHARED --others    the other five, 1,000 leaves, and 5 MB documents
    python tests/benchmarks/speed.py SHARED --commands  whole commands, with their start-up

`formats.py` times each format, and `growth.py` ten times larger inputs.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests import generated

TIMED = ["mutagenesis", "hepatitis", "cora", "cooking", "movies"]
TARGETS = {
    "schema": 4.6,
    "batch": 3,
    "train 256": 5,
    "train 32": 3,
    "predict": 3.3,
    "one document": 6,
    "default model": 1,
}
HMILKIT = [sys.executable, "-m", "hmilkit"]


def shared_set(shared, name):
    folder = shared / "datasets" / name
    return folder / "train.jsonl.gz", json.loads((folder / "meta.json").read_text())["target"]


def written(path, documents):
    path.write_text("".join(json.dumps(document) + "\n" for document in documents))
    return path, "y"


def large_documents():
    """Four, of about 5 MB each. Their labels only have to differ."""
    return (document | {"y": at % 2} for at, document in enumerate(generated.logs(4, 55_000)))


def rates(file, target, *options):
    command = [sys.executable, Path(__file__).with_name("stages.py"), file, target, *options]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def compare(shared, sets):
    row("Set", *TARGETS, "Peak MB", "Baseline MB", "Score of that network")
    row(*["---"] * (len(TARGETS) + 4))
    table = []
    for name, (file, target) in sets.items():
        theirs, ours = rates(file, target, "--baseline", shared / "baselines"), rates(file, target)
        table.append([ours[stage] / theirs[stage] for stage in TARGETS])
        peaks = round(ours["peak MB"]), round(theirs["peak MB"])
        row(name, *(f"{ratio:.1f}" for ratio in table[-1]), *peaks, one_network_score(file, target))
    row(
        "Geometric mean",
        *(f"{geometric_mean(column):.1f}" for column in zip(*table, strict=True)),
        "",
        "",
        "",
    )
    row("Target", *TARGETS.values(), "", "", "")


def one_network_score(file, target):
    """The test score of one network of width 64, for a set that the targets name."""
    if file.parent.name not in TIMED:
        return ""
    import hmilkit as hk

    model = hk.fit(file, target, width=64, members=1, progress=False)
    return f"{next(iter(model.evaluate(file.with_name('test.jsonl.gz')).values())):.3f}"


def seconds(*command):
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def commands(sets, folder):
    for label, command in (
        ("import hmilkit", [sys.executable, "-c", "import hmilkit"]),
        ("--help", [*HMILKIT, "--help"]),
    ):
        print(f"{label}: {min(seconds(*command) for _ in range(3)):.2f} s")
    row(
        "Set",
        "schema",
        "train: first step",
        "train",
        "export",
        "predict .onnx",
        "predict .hmil",
        "evaluate .onnx",
    )
    row(*["---"] * 8)
    for name, (file, target) in sets.items():
        model, exported, test = (
            folder / f"{name}.hmil",
            folder / f"{name}.onnx",
            file.with_name("test.jsonl.gz"),
        )
        start = time.perf_counter()
        train = [*HMILKIT, "train", file, "--target", target, "-o", model]
        with subprocess.Popen(
            train, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as training:
            next(line for line in training.stderr if line.startswith("training"))
            first_step = time.perf_counter() - start
            training.communicate()
        times = [first_step, time.perf_counter() - start, seconds(*HMILKIT, "export", model, "-o", exported)]
        times += [
            seconds(*HMILKIT, *words, test)
            for words in (("predict", exported), ("predict", model), ("evaluate", exported))
        ]
        row(name, *(f"{each:.1f}" for each in (seconds(*HMILKIT, "schema", file), *times)))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("shared", type=Path)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--others", action="store_true")
    parser.add_argument("--commands", action="store_true")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="where --commands leaves its models")
    arguments = parser.parse_args()
    others = sorted({path.name for path in (arguments.shared / "datasets").iterdir()} - set(TIMED))
    sets = {
        name: shared_set(arguments.shared, name)
        for name in arguments.sets or (others if arguments.others else TIMED)
    }
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.commands:
            commands(sets, arguments.keep or Path(scratch))
            return
        if arguments.others:
            sets["1,000 leaves (generated)"] = written(Path(scratch, "wide.jsonl"), generated.wide(600))
            sets["5 MB documents (generated)"] = written(Path(scratch, "large.jsonl"), large_documents())
        compare(arguments.shared, sets)


if __name__ == "__main__":
    main()
