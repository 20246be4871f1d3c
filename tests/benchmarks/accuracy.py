"""Scores `hmilkit.fit`, given only the target, against AutoML on flattened data, on each shared set.

    python tests/benchmarks/accuracy.py SHARED [SET ...] [--published] [--shuffled] [--seed N]
        [--time-budget SECONDS]

The splits, the metrics and the bars are those of the shared folder.
"""

import argparse
import importlib
import re
import sys
import time
from pathlib import Path

import numpy as np

import hmilkit as hk

PUBLISHED_TEST_MOLECULES = 44


def bars(shared):
    """The better of the two alternatives on each set, which the first table of targets.md prints in bold."""
    rows = re.findall(r"^\| (\w+) \| [\d,]+ \|.*\*\*([\d.]+)\*\*", (shared / "targets.md").read_text(), re.M)
    return {name: float(bar) for name, bar in rows}


def fit_and_score(common, meta, train, test, **options):
    """The score, the log loss and the processor seconds that fitting took."""
    start = time.process_time()
    model = hk.fit(train, meta["target"], progress=False, **options)
    seconds = time.process_time() - start
    unlabelled, truth = common.without_labels(test, meta["target"])
    if meta["task"] == "classification":
        score = common.score_outputs(meta["task"], model.classes, truth, model.predict_proba(unlabelled))
    else:
        score = common.score(meta["task"], truth, model.predict(unlabelled))
    return score, model.evaluate(test).get("log_loss", np.nan), seconds


def with_shuffled_labels(documents, target):
    order = np.random.default_rng(0).permutation(len(documents))
    return [
        document | {target: documents[other][target]}
        for document, other in zip(documents, order, strict=True)
    ]


def chance(common, meta, train, test):
    """The score of the best constant prediction."""
    labels, truth = (common.without_labels(part, meta["target"])[1] for part in (train, test))
    if meta["task"] == "regression":
        guesses = [np.mean(labels)]
    elif meta["task"] == "multilabel":
        tags, counts = np.unique([tag for own in labels for tag in own], return_counts=True)
        guesses = [tags[np.argsort(-counts)[:count]].tolist() for count in range(1, len(tags) + 1)]
    elif len(set(labels)) == 2:
        return 0.5  # two classes are scored by ROC AUC
    else:
        guesses = set(labels)
    return max(common.score(meta["task"], truth, [guess] * len(truth)) for guess in guesses)


def compare(common, shared, names, shuffled, options):
    print(f"| Set | hmilkit | {'Chance' if shuffled else 'Bar'} | Error / its error | Log loss | Fit, s |")
    print("|---|---|---|---|---|---|")
    ratios = []
    for name in names:
        meta, parts = common.splits(shared / "datasets" / name)
        bar = np.mean([chance(common, meta, *part) for part in parts]) if shuffled else bars(shared)[name]
        if shuffled:
            parts = [(with_shuffled_labels(train, meta["target"]), test) for train, test in parts]
        score, log_loss, seconds = np.mean(
            [fit_and_score(common, meta, *part, **options) for part in parts], 0
        )
        ratios.append((1 - score) / (1 - bar))
        print(
            f"| {name} | {score:.4f} | {bar:.4f} | {ratios[-1]:.2f} | {log_loss:.3f} | {seconds:.0f} |",
            flush=True,
        )
    reached = sum(ratio <= 1 for ratio in ratios)
    mean = np.exp(np.log(ratios).mean())
    print(f"Geometric mean of the error ratios {mean:.3f}; at or above on {reached} of {len(ratios)}")


def published_split(common, shared, seeds, options):
    """Mutagenesis as its paper splits it: the training file, and the last test molecules."""
    folder = shared / "datasets" / "mutagenesis"
    meta, test = common.splits(folder)[0], list(hk.read(folder / "test.jsonl.gz"))
    scores = []
    for seed in range(seeds):
        model = hk.fit(folder / "train.jsonl.gz", meta["target"], seed=seed, progress=False, **options)
        scores.append([model.evaluate(part)["accuracy"] for part in (test[-PUBLISHED_TEST_MOLECULES:], test)])
    published, everything = np.mean(scores, 0)
    print(f"Mean of {seeds} seeds: {published:.3f} on the published test molecules, {everything:.3f} on all")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("shared", type=Path)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--published", action="store_true", help="only Mutagenesis, on its published split")
    parser.add_argument(
        "--shuffled", action="store_true", help="train on shuffled labels, and compare with chance"
    )
    parser.add_argument("--time-budget", type=float)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    sys.path.insert(0, str(arguments.shared / "baselines"))
    common = importlib.import_module("common")
    options = {"time_budget": arguments.time_budget}
    if arguments.published:
        published_split(common, arguments.shared, 1 if arguments.time_budget else 5, options)
    else:
        compare(
            common,
            arguments.shared,
            arguments.sets or list(bars(arguments.shared)),
            arguments.shuffled,
            options | {"seed": arguments.seed},
        )


if __name__ == "__main__":
    main()
