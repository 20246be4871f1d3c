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
    target: common.Target = None,
    labels: common.Labels = None,
    on: common.On = None,
    device: common.Device = None,
    format: common.Format = None,
    records: common.Records = None,
    descriptor: common.Descriptor = None,
    message: common.Message = None,
    on_error: common.OnError = None,
) -> None:
    """Score a model on labelled documents."""
    with writing(html, REPORT):
        scorer = common.open_model(model, device)
        documents = common.documents_for(
            scorer, data, common.reading(format, records, descriptor, message, on_error)
        )
        outcomes = scorer.outcomes(documents, target=target, labels=labels, on=on)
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
