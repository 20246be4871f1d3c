"""Arguments, options and steps that several commands share."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import hmilkit

if TYPE_CHECKING:
    from hmilkit.runtime.scorer import Scorer
    from hmilkit.sources.reader import Documents

Data = Annotated[
    list[str], Argument(help="Files, folders, globs or URLs; - is standard input.", metavar="DATA...")
]
ModelFile = Annotated[Path, Argument(help="A .hmil or .onnx file.", metavar="MODEL")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
Device = Annotated[str | None, Option(help="A torch device. By default a GPU, if there is one.")]

Format = Annotated[str | None, Option(help="The format's name. By default the suffix or content tells.")]
Records = Annotated[
    str | None, Option(help="Where the records are: an XML element, a repeated field or a path.")
]
Descriptor = Annotated[str | None, Option(help="A Protocol Buffers descriptor set or .proto file.")]
Message = Annotated[str | None, Option(help="The Protocol Buffers message type.")]
OnError = Annotated[str | None, Option(help="What a bad record does. [default: fail]", metavar="fail|skip")]

Target = Annotated[
    str | None, Option(help="The path of the labels, or their column in --labels.", metavar="PATH")
]
Labels = Annotated[Path | None, Option(help="A CSV table of labels, joined by --on.", metavar="FILE")]
On = Annotated[str | None, Option(help="The path whose value is the table's key, or $file.", metavar="PATH")]


def reading(
    format: str | None, records: str | None, descriptor: str | None, message: str | None, on_error: str | None
) -> dict[str, Any]:
    """The options of `read` that were given."""
    options = {"format": format, "records": records, "descriptor": descriptor, "message": message}
    return {name: value for name, value in (options | {"on_error": on_error}).items() if value is not None}


def open_model(path: Path, device: str | None = None) -> "Scorer":
    """A `Predictor` for an ONNX file, and otherwise a `Model`."""
    if path.suffix.lower() == ".onnx":
        from hmilkit.runtime import Predictor

        return Predictor(path)
    return hmilkit.load(path, device=device)


def documents_for(model: "Scorer", data: list[str], options: dict[str, Any]) -> "Documents":
    """`data` with the reading options that the model remembers. Here a name is the user's own."""
    from hmilkit.sources.reader import read_once

    return read_once(data, remembered=model.description.reading, **options)


def print_json(content: dict[str, Any]) -> None:
    """One object on standard output."""
    print(json.dumps(content, indent=1, allow_nan=False))


def report_drift(model: "Scorer") -> None:
    """Say on standard error what the model could not use."""
    if model.drift:
        print(model.drift, file=sys.stderr)
