"""`hmilkit schema`."""

import hmilkit
from hmilkit.cli import common
from hmilkit.errors import ReadError


def schema(
    data: common.Data,
    as_json: common.AsJson = False,
    format: common.Format = None,
    records: common.Records = None,
    descriptor: common.Descriptor = None,
    message: common.Message = None,
    on_error: common.OnError = None,
) -> None:
    """Show what the documents hold at each path, and the leaves that would encode it."""
    from hmilkit.formats.reader import read_once

    documents = read_once(data, **common.reading(format, records, descriptor, message, on_error))
    inferred = hmilkit.infer_schema(documents)
    if not inferred.documents:
        raise ReadError(f"there are no documents in {documents.describe()}")
    extractor = hmilkit.suggest_extractor(inferred)
    if as_json:
        summary = inferred.summary()
        for path, own in zip(inferred.nodes, summary["paths"], strict=True):
            own["choice"] = extractor.describe(path)
        common.print_json(summary | {"skipped": documents.skipped.count})
    else:
        print(inferred, "\nSuggested leaves", extractor, sep="\n")
