"""`hmilkit schema`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import hmilkit
from hmilkit.chunks.skipped import log
from hmilkit.cli import common
from hmilkit.errors import ReadError
from hmilkit.files import REPORT, writing


def schema(
    data: common.Data,
    as_json: common.AsJson = False,
    html: Annotated[
        Path | None, Option(help="Write a page with a searchable tree to this file.", metavar="FILE")
    ] = None,
    *,
    workers: common.Workers,
    reading: common.Reading,
) -> None:
    """Show what the documents hold at each path, and the leaves that would encode it."""
    from hmilkit.sources.reader import read_once
    from hmilkit.sources.unwrapping import Unwrapping

    with writing(html, REPORT):
        documents = Unwrapping(read_once(data, **reading), None)
    inferred = hmilkit.infer_schema(documents, **workers)
    if not inferred.documents:
        raise ReadError(f"there are no documents in {documents.describe()}")
    extractor = hmilkit.suggest_extractor(inferred)
    if html:
        from hmilkit.report import save_page, schema_html

        names = ", ".join(Path(name.partition("?")[0]).name for name in data)  # no folder or URL's secrets
        save_page(html, schema_html(inferred, extractor, title=f"Schema of {names}"))
    if as_json:
        summary = inferred.summary()
        for path, own in zip(inferred.nodes, summary["paths"], strict=True):
            own["choice"] = extractor.describe(path)
        common.print_json(summary | {"skipped": documents.skipped.count})
    elif html:
        print(f"saved {html}: {inferred.documents:,} documents, {len(inferred.nodes):,} paths")
    else:
        print(inferred, "\nSuggested leaves", extractor, sep="\n")
    if documents.note:
        log.warning("%s", documents.note)
