"""`hmilkit embed`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option

from hmilkit.cli import common
from hmilkit.files import RESULTS, check_input, writing


def embed(
    model: common.ModelFile,
    data: common.Data,
    output: Annotated[Path, Option("--output", "-o", help="A .npy or .parquet file.", metavar="FILE")],
    path: Annotated[
        str | None,
        Option("--path", help="Embed this path. Inside a list, each item gets a row.", metavar="PATH"),
    ] = None,
    keep: Annotated[
        list[str] | None, Option(help="A path, $file or $folder, to copy to a .parquet file.", metavar="PATH")
    ] = None,
    device: common.Device = None,
    *,
    workers: common.Workers,
    reading: common.Reading,
) -> None:
    """Write a vector for each document, in input order."""
    from hmilkit.explain.embedding import Embedder

    scorer = common.open_model(model, device)
    embedder = Embedder(scorer, path)
    files = embedder.outputs(output)
    with ExitStack() as stack:
        for file in files:
            stack.enter_context(writing(file, RESULTS))
        check_input(model)
        documents = common.documents_for(scorer, data, reading)
    rows = embedder.write(documents, output, keep or (), **workers)
    common.report_drift(scorer)
    print(f"saved {' and '.join(map(str, files))}: {rows:,} vectors of {embedder.width} numbers")
