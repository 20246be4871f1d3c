"""`hmilkit evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from hmilkit.cli import common
from hmilkit.files import REPORT, writing


def evaluate(
    model: common.ModelFile,
    data: common.Data,
    as_json: common.AsJson = False,
    html: Annotated[
        Path | None, Option(help="Write a page of tables and charts to this file.", metavar="FILE")
    ] = None,
    *,
    labelling: common.Labelling,
    device: common.Device = None,
    reading: common.Reading,
) -> None:
    """Score a model on labelled documents."""
    with writing(html, REPORT):
        scorer = common.open_model(model, device)
        documents = common.documents_for(scorer, data, reading)
        outcomes = scorer.outcomes(documents, **labelling)
    common.report_drift(scorer)
    if html:
        from hmilkit.report import evaluation_html, save_page

        history = getattr(scorer, "record", {}).get("history", ())
        save_page(html, evaluation_html(outcomes, history, title=f"Evaluation of {model.name}"))
    metrics = outcomes.metrics()
    if as_json:
        common.print_json(metrics)
    else:
        print_metrics(metrics)


def print_metrics(metrics: dict[str, float | None]) -> None:
    """A line for each metric."""
    for name, value in metrics.items():
        shown = "undefined" if value is None else f"{value:.4f}" if isinstance(value, float) else f"{value:,}"
        print(f"{name:<18} {shown}")
