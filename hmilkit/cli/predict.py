"""`hmilkit predict`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from hmilkit.cli import common
from hmilkit.files import RESULTS, writing


def predict(
    model: common.ModelFile,
    data: common.Data,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .jsonl, .csv or .parquet file.", metavar="FILE")
    ] = None,
    keep: Annotated[
        list[str] | None, Option(help="A path, $file or $folder, to copy to the output.", metavar="PATH")
    ] = None,
    device: common.Device = None,
    *,
    workers: common.Workers,
    reading: common.Reading,
) -> None:
    """Write a prediction for each document, in input order."""
    from hmilkit.runtime.results import results_of
    from hmilkit.runtime.writers import write_results

    output = None if str(output) == "-" else output
    with writing(output, RESULTS):
        scorer = common.open_model(model, device)
        documents = common.documents_for(scorer, data, reading)
    results = results_of(scorer, documents, keep or [], **workers)
    write_results(results, scorer.description.task, output)
    common.report_drift(scorer)
