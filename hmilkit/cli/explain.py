"""`hmilkit explain`."""

import sys
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING, Annotated

from typer import Option

from hmilkit.cli import common
from hmilkit.errors import ReadError

if TYPE_CHECKING:
    from hmilkit.explain import Explanation

_Numbered = Iterable[tuple[int, "Explanation"]]


def explain(
    model: common.ModelFile,
    data: common.Data,
    importance: Annotated[
        bool, Option("--importance", help="Rank the paths over the data set, and explain no document.")
    ] = False,
    limit: Annotated[
        int | None,
        Option(help="Explain only the first N documents. With --importance, sample N.", metavar="N", min=1),
    ] = None,
    tolerance: Annotated[
        float, Option(help="The share of the way to an empty document's output that may be lost.")
    ] = 0.1,
    as_json: common.AsJson = False,
    device: common.Device = None,
    *,
    reading: common.Reading,
) -> None:
    """Show the part of each document that keeps its prediction, or the importance of each path."""
    from hmilkit.explain import explanations, shuffling

    scorer = common.open_model(model, device)
    documents = common.documents_for(scorer, data, reading)
    if importance:
        ranked = shuffling.importance(scorer, documents, sample=limit or shuffling.SAMPLE)
        common.print_json(ranked.to_json()) if as_json else print(ranked)
    else:
        numbered = enumerate(explanations(scorer, documents, tolerance=tolerance))
        found = islice(((number, each) for number, each in numbered if each), limit)
        if not (_print_json(found) if as_json else _print_text(found)):
            raise ReadError(f"there are no documents in {documents.describe()}")
    common.report_drift(scorer)


def _print_text(found: _Numbered) -> int:
    count = 0
    for count, (number, explanation) in enumerate(found, 1):
        if count > 1:
            print()
        print(f"Document {number}\n{explanation}", flush=True)
    return count


def _print_json(found: _Numbered) -> int:
    """One object, written as the explanations come."""
    from hmilkit.runtime.writers import json_lines

    count = 0
    stream = sys.stdout.buffer
    for count, (number, explanation) in enumerate(found, 1):
        stream.write(b'{"explanations": [\n' if count == 1 else b",\n")
        stream.write(json_lines([{"index": number} | explanation.to_json()]).rstrip())
        stream.flush()
    if count:
        stream.write(b"\n]}\n")
    return count
