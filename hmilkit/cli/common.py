"""Arguments, options and steps that several commands share."""

import glob
import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import hmilkit
from hmilkit.errors import HmilkitError
from hmilkit.files import check_writable

if TYPE_CHECKING:
    from hmilkit.runtime.scorer import Scorer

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
Labels = Annotated[str | None, Option(help="A CSV table of labels, joined by --on.", metavar="FILE")]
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


def check_output(output: Path | None, inputs: Iterable[str | Path | None]) -> None:
    """Refuse, before any work, an output that cannot be written or that would replace an input."""
    if output is None:
        return
    check_writable(output)
    if output.is_file() and any(_would_read(str(given), output) for given in inputs if given):
        raise HmilkitError(f"cannot write {output}: it is one of the inputs")


def _would_read(source: str, file: Path) -> bool:
    """Whether a path, glob or folder gives `file`."""
    from hmilkit.plugin.registry import default_registry
    from hmilkit.sources.places import suffix_of

    formats = default_registry().components("format").values()
    is_data = any(suffix_of(file.name) in each.suffixes for each in formats)
    source, file = os.path.expanduser(source), file.resolve()
    matches = [source] if os.path.exists(source) else glob.iglob(source, recursive=True)
    return any(
        match == file or (is_data and match in file.parents) for match in (Path(m).resolve() for m in matches)
    )


def print_json(content: dict[str, Any]) -> None:
    """One object on standard output."""
    print(json.dumps(content, indent=1, allow_nan=False))


def report_drift(model: "Scorer") -> None:
    """Say on standard error what the model could not use."""
    if model.drift:
        print(model.drift, file=sys.stderr)
