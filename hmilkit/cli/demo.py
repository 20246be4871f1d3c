"""`hmilkit demo`."""

import json
import tempfile
from pathlib import Path
from typing import Annotated

from typer import Option

import hmilkit
from hmilkit.cli.evaluate import print_metrics
from hmilkit.errors import HmilkitError, require_extra

_TRAINING, _TEST = 2000, 500


def demo(
    output: Annotated[
        Path | None, Option("--output", "-o", help="A new folder to keep the files in.")
    ] = None,
) -> None:
    """Run the whole job on generated device scans."""
    require_extra("train", "torch", "onnx")
    if output is None:
        with tempfile.TemporaryDirectory() as folder:
            _run(Path(folder))
        print("\nTo keep the scans and the models, run: hmilkit demo -o FOLDER")
        return
    output.mkdir(parents=True, exist_ok=True)
    if any(output.iterdir()):
        raise HmilkitError(f"the folder {output} is not empty")
    _run(output)
    print(f"\nThe scans and the models are in {output}")


def _run(folder: Path) -> None:
    from hmilkit.runtime import Predictor
    from hmilkit.scans import generate_scans

    training, test, exported = folder / "train.jsonl", folder / "test.jsonl", folder / "scan.onnx"
    for path, count, seed in ((training, _TRAINING, 0), (test, _TEST, 1)):
        path.write_text("".join(json.dumps(scan) + "\n" for scan in generate_scans(count, seed)))
    print(f"1. Train on {_TRAINING:,} generated device scans, with the target device_class", flush=True)
    model = hmilkit.fit(training, target="device_class")
    model.save(folder / "scan.hmil")
    print(model.extractor)
    print(f"\n2. Evaluate on {_TEST} others")
    print_metrics(model.evaluate(test))
    print("\n3. Export one ONNX file", flush=True)
    model.export_onnx(exported)
    print(f"{exported.name}: {exported.stat().st_size / 1e6:.1f} MB")
    print("\n4. Predict from that file alone")
    predictor, scan = Predictor(exported), {"services": [{"port": 9100, "protocol": "tcp"}, {"port": 631}]}
    print(f"{json.dumps(scan)} -> {predictor.predict(scan)[0]}")
    gap = abs(predictor.predict_proba(test) - model.predict_proba(test)).max()
    print(f"onnxruntime and torch differ by at most {gap:.1e}")
