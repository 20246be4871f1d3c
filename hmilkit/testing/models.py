"""Checks of a whole model. Each takes several leaves, aggregations and layers, which then share one model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import torch

from hmilkit.export.onnx_file import export_onnx
from hmilkit.leaves.suggest import suggest_extractor
from hmilkit.model.model import load
from hmilkit.nn.reflect import reflect
from hmilkit.plugin.registry import default_registry
from hmilkit.runtime.predictor import Predictor
from hmilkit.schema.infer import infer_schema
from hmilkit.testing.cases import LeafCase, component_of
from hmilkit.testing.checks import require, require_close
from hmilkit.testing.leaves import fitted
from hmilkit.testing.torch_tools import seeded
from hmilkit.training.fit import fit

_DOCUMENTS = 48


class _Job:
    """Documents with a path for each subject, and the options that put the subject there."""

    def __init__(self, subjects: tuple[Any, ...]) -> None:
        rng = Random(0)
        numbers = [round(rng.gauss(0, 1), 2) for _ in range(_DOCUMENTS)]
        rows: list[dict[str, Any]] = [{} for _ in numbers]
        self.documents: list[dict[str, Any]] = [{"rows": [row]} for row in rows]
        self.leaves: dict[str, Any] = {}
        self.network: dict[str, dict[str, Any]] = {"aggregations": {}, "layers": {}}
        self.components = list(map(component_of, subjects))
        for number, subject in enumerate(subjects):
            key = f"path{number}"
            if isinstance(subject, LeafCase):
                leaf = self.leaves[f"rows[*].{key}"] = fitted(subject)
                self.components += map(type, leaf.inputs())
                _fill(rows, key, subject.values)
            elif subject.kind == "layer":
                self.leaves[key] = "numeric"
                self.network["layers"][key] = subject
                _fill(self.documents, key, numbers)
            else:
                self.leaves["bag[*]"] = "numeric"
                self.network["aggregations"].setdefault("bag", []).append(subject)
                _fill(self.documents, "bag", [rng.sample(numbers, size) for size in (3, 0, 1, 40, 2) * 4])
        if not rows[0]:
            for document in self.documents:
                del document["rows"]
        self.documents.append({})

    @contextmanager
    def folder(self) -> Iterator[Path]:
        """A scratch folder, while the components are registered."""
        with TemporaryDirectory() as folder, default_registry().including(*self.components):
            yield Path(folder)


def _fill(objects: list[dict[str, Any]], key: str, values: Sequence[Any]) -> None:
    for each, value in zip(objects, cycle(values)):
        each[key] = value


def check_save_and_load(*subjects: Any) -> None:
    """A model trains, and gives the same vectors after saving and loading."""
    job = _Job(subjects)
    labels = [at % 3 == 0 for at in range(len(job.documents))]
    with job.folder() as folder:
        options: dict[str, Any] = job.network | {"width": 16, "epochs": 1, "device": "cpu", "progress": False}
        model = fit(job.documents, labels=labels, leaves=job.leaves, **options)
        require(
            all(each.isfinite().all() for each in model.network.parameters()), "training gives NaN weights"
        )
        model.save(folder / "model.hmil")
        loaded = load(folder / "model.hmil", device="cpu")
        require_close(
            loaded.embed(job.documents),
            model.embed(job.documents),
            "the loaded model differs: keep all state in fields, parameters or buffers",
        )


def check_onnx_parity(*subjects: Any) -> None:
    """The export agrees with torch on the examples, on one document and on none of the paths."""
    job = _Job(subjects)
    with job.folder() as folder:
        extractor = suggest_extractor(infer_schema(job.documents), leaves=job.leaves)
        network = seeded(lambda: reflect(extractor, width=16, members=1, **job.network))  # type: ignore[arg-type]
        export_onnx(network, extractor, folder / "model.onnx")
        predictor = Predictor(folder / "model.onnx", threads=1)
        for documents in (job.documents, job.documents[:1], job.documents[-1:]):
            with torch.no_grad():
                expected = network(extractor(documents))
            require_close(predictor.predict(documents), expected, "the export differs from torch")
