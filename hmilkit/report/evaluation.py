"""The page for a model's outcomes on labelled documents."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hmilkit.inputs.coercions import to_text
from hmilkit.labels.metrics import SCORE_OF, Outcomes
from hmilkit.labels.task import CLASSIFICATION, REGRESSION
from hmilkit.report import charts
from hmilkit.report.charts import Chart, Series
from hmilkit.report.page import render

_MOST_IN_MATRIX = 24
_MOST_DOTS = 2000
_BINS = 10
_NAMES = {"r2": "R²", "rmse": "RMSE", "mae": "MAE", "roc_auc": "ROC AUC"}

History = Sequence[Mapping[str, float]]


def evaluation_html(outcomes: Outcomes, history: History = (), *, title: str = "Evaluation") -> str:
    """One self-contained page, from `model.outcomes(source)` and `model.record["history"]`."""
    task, metrics = outcomes.task, outcomes.metrics()
    truth, outputs = task.encode(outcomes.labels), outcomes.outputs.astype(np.float64)
    names = [to_text(label) or '""' for label in task.classes]
    content: dict[str, Any] = {"matrix": None, "classes": [], "unknown": 0}
    if task.kind == REGRESSION:
        figures = _residuals(truth, outputs[:, 0])
    elif task.kind == CLASSIFICATION:
        predicted, size = outputs.argmax(1), len(names)
        counts = (
            np.bincount(own, minlength=size)
            for own in (truth[truth == predicted], truth[truth >= 0], predicted)
        )
        content = {"classes": _by_class(names, *counts), "unknown": int((truth < 0).sum())}
        content["matrix"] = _confusion(names, truth, predicted)
        figures = [_calibration(outputs.max(1), truth == predicted, "Probability of the predicted class")]
    else:
        chosen = outcomes.outputs >= task.threshold
        content["classes"] = _by_class(names, (truth & chosen).sum(0), truth.sum(0), chosen.sum(0))
        figures = [_calibration(outputs.ravel(), truth.ravel(), "Probability of a label")]
    return render(
        "evaluation.html",
        title=title,
        task=task.kind,
        documents=metrics.pop("documents"),
        unlabelled=metrics.pop("unlabelled"),
        metrics={_name(name): value for name, value in metrics.items()},
        figures=figures + _training(history, _name(SCORE_OF[task.kind])),
        trained=bool(history),
        frame=charts,
        **content,
    )


def _name(metric: str) -> str:
    return _NAMES.get(metric) or metric.replace("_", " ").capitalize().replace("f1", "F1")


def _by_class(
    names: list[str], hits: np.ndarray, given: np.ndarray, chosen: np.ndarray
) -> list[dict[str, Any]]:
    def share(part: int, whole: int) -> float | None:
        return float(part / whole) if whole else None

    return [
        {
            "name": names[at],
            "documents": int(given[at]),
            "precision": share(hits[at], chosen[at]),
            "recall": share(hits[at], given[at]),
            "f1": share(2 * hits[at], given[at] + chosen[at]),
        }
        for at in np.argsort(-given, kind="stable")
    ]


def _confusion(names: list[str], truth: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
    """The commonest classes, then the others as one, then a row for labels that the model does not know."""
    met = Counter(truth[truth >= 0].tolist()) + Counter(predicted.tolist())
    own = sorted(at for at, _ in met.most_common(_MOST_IN_MATRIX))
    columns = [names[at] for at in own] + [f"({len(met) - len(own):,} others)"] * (len(met) > len(own))
    place = np.full(len(names) + 1, len(own))
    place[own], place[-1] = np.arange(len(own)), len(columns)
    counts = np.zeros((len(columns) + 1, len(columns)), np.int64)
    np.add.at(counts, (place[truth], place[predicted]), 1)
    rows = [*columns, *["(not a known class)"] * bool(counts[-1].any())]
    return {"columns": columns, "rows": list(zip(rows, counts.tolist(), strict=False)), "own": len(own)}


def _calibration(probabilities: np.ndarray, right: np.ndarray, x_name: str) -> Chart:
    bins = (probabilities * _BINS).astype(int).clip(0, _BINS - 1)
    counts = np.bincount(bins)
    stated, seen = (np.bincount(bins, own)[counts > 0] / counts[counts > 0] for own in (probabilities, right))
    counts = counts[counts > 0]
    tips = [f"{n:,} at {p:.2f}: {s:.1%} right" for n, p, s in zip(counts, stated, seen, strict=True)]
    error = np.average(np.abs(stated - seen), weights=counts)
    series = [Series("Perfect", [0, 1], [0, 1], "guide"), Series("Model", stated, seen, tips=tips)]
    return Chart("Calibration", x_name, "Share right", series, f"Expected calibration error {error:.3f}")


def _residuals(truth: np.ndarray, predicted: np.ndarray) -> list[Chart]:
    errors = truth - predicted
    some = np.random.default_rng(0).permutation(len(truth))[:_MOST_DOTS]
    note = f"A sample of {len(some):,} documents" if len(some) < len(truth) else ""
    span = [predicted[some].min(), predicted[some].max()]
    margin = 1e-3 * np.abs(errors).max() or 1
    counts, edges = np.histogram(errors, 30, (errors.min() - margin, errors.max() + margin))
    against = [
        Series("Documents", predicted[some], truth[some], "dots"),
        Series("Perfect", span, span, "guide"),
    ]
    left = [
        Series("Documents", predicted[some], errors[some], "dots"),
        Series("Perfect", span, [0, 0], "guide"),
    ]
    spread = [Series("Documents", edges, [*counts, 0], "bars")]
    return [
        Chart("Label against prediction", "Prediction", "Label", against, note),
        Chart("Residuals", "Prediction", "Label minus prediction", left, note),
        Chart("Spread of residuals", "Label minus prediction", "Documents", spread),
    ]


def _training(history: History, score: str) -> list[Chart]:
    def curves(names: dict[str, str]) -> list[Series]:
        points = {
            name: {row["epoch"]: row[key] for row in history if np.isfinite(row.get(key, np.nan))}
            for key, name in names.items()
        }
        return [
            Series(name, list(own), list(own.values()), tips=[f"Epoch {x}: {y:.4g}" for x, y in own.items()])
            for name, own in points.items()
            if own
        ]

    figures = [
        ("Training curve", "Loss", curves({"loss": "Training", "validation_loss": "Validation"})),
        ("Validation score", score, curves({"validation_score": "Validation"})),
    ]
    return [Chart(title, "Epoch", name, series, whole_x=True) for title, name, series in figures if series]
