"""`hmilkit train`."""

import json
import sys
import tomllib
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

import hmilkit
from hmilkit.cli import common
from hmilkit.errors import HmilkitError

Paths = list[str] | None
_INTERRUPTED = 130


def train(
    data: common.Data,
    output: Annotated[Path | None, Option("--output", "-o", help="The model file.", metavar="MODEL")] = None,
    *,
    labelling: common.Labelling,
    task: Annotated[
        str | None, Option(help="classification, multilabel or regression. By default the labels tell.")
    ] = None,
    missing_label: Annotated[
        str | None, Option(help="The label of documents with none.", metavar="VALUE")
    ] = None,
    unlabelled: Annotated[Paths, Option(help="A marker for no label, such as -1.", metavar="VALUE")] = None,
    drop: Annotated[Paths, Option(help="A path that is never read.", metavar="PATH")] = None,
    leaf: Annotated[Paths, Option(help="The leaf for a path.", metavar="PATH=NAME")] = None,
    ordered: Annotated[Paths, Option(help="A list whose order matters.", metavar="PATH")] = None,
    class_weight: Annotated[str | None, Option(help="'balanced', or a JSON object by class.")] = None,
    sample_weight: Annotated[
        str | None, Option(help="The path of each document's weight.", metavar="PATH")
    ] = None,
    validation: Annotated[Paths, Option(help="Documents to validate on.", metavar="DATA")] = None,
    group: Annotated[
        str | None, Option(help="Keep equal values on one side of the split.", metavar="PATH")
    ] = None,
    time: Annotated[str | None, Option(help="Validate on the latest documents.", metavar="PATH")] = None,
    time_budget: Annotated[
        float | None, Option(help="Search over settings for this long.", metavar="SECONDS")
    ] = None,
    epochs: Annotated[int | None, Option(help="Passes over the data.")] = None,
    width: Annotated[int | None, Option(help="The length of each node's vector.")] = None,
    members: Annotated[int | None, Option(help="The networks in the ensemble.")] = None,
    batch_size: Annotated[int | None, Option(help="The documents in a step.")] = None,
    seed: Annotated[int | None, Option(help="The same seed gives the same model. [default: 0]")] = None,
    device: common.Device = None,
    resume: Annotated[bool | None, Option("--resume", help="Continue from MODEL.checkpoint.")] = None,
    checkpoint_seconds: Annotated[
        float | None, Option(help="The least time between checkpoints. [default: 10]", metavar="SECONDS")
    ] = None,
    cache: Annotated[
        Path | None, Option(help="Keep the extracted documents here for later runs.", metavar="DIR")
    ] = None,
    memory_mb: Annotated[
        float | None,
        Option(help="Documents and features past this are kept on disk. [default: 1024]", metavar="MB"),
    ] = None,
    workers: common.Workers,
    config: Annotated[Path | None, Option(help="A TOML file with any options of fit. Flags win.")] = None,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Show no choices and no progress.")] = False,
    reading: common.Reading,
) -> None:
    """Train a model on labelled documents."""
    flags = {name: value for name, value in locals().items() if value not in (None, [])}
    flags |= {**labelling, **workers, **reading}
    for name in ("labelling", "workers", "reading", "data", "config", "quiet", "leaf"):
        flags.pop(name, None)
    for name in flags.keys() & {"missing_label", "class_weight"}:
        flags[name] = _literal(flags[name])
    options = _read_config(config) if config else {}
    if leaf:
        flags["leaves"] = options.get("leaves", {}) | _leaves(leaf)
    options = {"progress": not quiet} | options | flags
    if "output" not in options:
        raise HmilkitError("say where to write the model, with -o MODEL")
    output = Path(options["output"])
    if output.suffix.lower() == ".onnx":
        raise HmilkitError(f"train writes a .hmil file; make {output} from it with `hmilkit export`")
    model = hmilkit.fit(data, **options)
    if model.record.get("interrupted"):
        raise Exit(_INTERRUPTED)
    if options["progress"]:
        print(model.extractor, file=sys.stderr)
    print(f"saved {output}: {model.summary()}")


def _literal(text: str) -> Any:
    """A number, boolean, list or object where the text is JSON, and otherwise the text."""
    try:
        return json.loads(text)
    except ValueError:
        return text


def _leaves(assignments: list[str]) -> dict[str, list[Any]]:
    leaves: dict[str, list[Any]] = {}
    for assignment in assignments:
        path, _, name = assignment.rpartition("=")
        if not path:
            raise HmilkitError(f"--leaf takes PATH=NAME, not '{assignment}'")
        leaves.setdefault(path, []).append(_literal(name))
    return leaves


def _read_config(path: Path) -> dict[str, Any]:
    try:
        options = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise HmilkitError(f"{path} is not valid TOML: {error}") from None
    return {name.replace("-", "_"): value for name, value in options.items()}
