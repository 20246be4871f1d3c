"""`hmilkit export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import hmilkit
from hmilkit.files import ONNX, writing


def export(
    model: Annotated[Path, Argument(help="A .hmil file.", metavar="MODEL")],
    output: Annotated[Path, Option("--output", "-o", help="The ONNX file.", metavar="FILE.onnx")],
    embedding: Annotated[bool, Option("--embedding", help="Also output each document's vector.")] = False,
) -> None:
    """Write a model as one ONNX file, after checking that it agrees with torch."""
    with writing(output, ONNX):
        hmilkit.load(model, device="cpu").export_onnx(output, embedding=embedding)
    print(f"saved {output}: {output.stat().st_size / 1e6:.1f} MB")
