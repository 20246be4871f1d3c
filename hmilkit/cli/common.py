"""Arguments, options and steps that several commands share."""

import json
import sys
from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypedDict, is_typeddict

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
Text = str | None


class Reading(TypedDict, total=False):
    """The options of `read`."""

    format: Annotated[Text, Option(help="The format's name. By default the suffix or content tells.")]
    records: Annotated[
        Text, Option(help="Where the records are: an XML element, a repeated field or a path.")
    ]
    descriptor: Annotated[Text, Option(help="A Protocol Buffers descriptor set or .proto file.")]
    message: Annotated[Text, Option(help="The Protocol Buffers message type.")]
    bag_by: Annotated[
        Text, Option(help="Make one document of the records with an equal value here.", metavar="PATH")
    ]
    on_error: Annotated[Text, Option(help="What a bad record does. [default: fail]", metavar="fail|skip")]


class Workers(TypedDict, total=False):
    """The options that spread a command over cores or a cluster."""

    jobs: Annotated[
        int | None, Option("--jobs", "-j", help="How many processes work; -1 for one per core.", metavar="N")
    ]
    engine: Annotated[Text, Option(help="Where the work is done. [default: local]", metavar="local|ray")]
    address: Annotated[
        Text, Option(help="A Ray cluster to join. By default a local one starts.", metavar="HOST:PORT")
    ]


class Labelling(TypedDict, total=False):
    """Where the labels are."""

    target: Annotated[
        Text, Option(help="The path of the labels, or their column in --labels.", metavar="PATH")
    ]
    labels: Annotated[Path | None, Option(help="A CSV table of labels, joined by --on.", metavar="FILE")]
    on: Annotated[
        Text, Option(help="The path whose value is the table's key, $file or $folder.", metavar="PATH")
    ]


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """A parameter whose type is a `TypedDict` stands for the options in it, and gets those that are given."""
    groups = {}
    parameters = []
    for parameter in signature(command).parameters.values():
        if is_typeddict(parameter.annotation):
            groups[parameter.name] = parameter.annotation.__annotations__
            for name, option in groups[parameter.name].items():
                parameters.append(Parameter(name, parameter.kind, default=None, annotation=option))
        else:
            parameters.append(parameter)

    @wraps(command)
    def run(**given: Any) -> None:
        for group, names in groups.items():
            given[group] = {name: value for name in names if (value := given.pop(name)) is not None}
        command(**given)

    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    return run


def open_model(path: Path, device: str | None = None) -> "Scorer":
    """A `Predictor` for an ONNX file, and otherwise a `Model`."""
    if path.suffix.lower() == ".onnx":
        from hmilkit.runtime import Predictor

        return Predictor(path)
    return hmilkit.load(path, device=device)


def documents_for(model: "Scorer", data: list[str], options: Reading) -> "Documents":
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
