"""Predictions from one ONNX file."""

import json
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnxruntime

from hmilkit.errors import HmilkitError
from hmilkit.extraction.batch import Batch
from hmilkit.extraction.batcher import Batcher
from hmilkit.extraction.layout import Layout
from hmilkit.files import FilePath, checked, opening
from hmilkit.runtime.scorer import Description, Scorer

MANIFEST_KEY = "hmilkit"
FORMAT = "hmilkit-onnx"
VERSION = 1
EMBEDDING = "embedding"


class Predictor(Scorer):
    """Serves a file that `export_onnx` wrote. One predictor can be shared between threads.

    Args:
        path: The ONNX file.
        threads: How many threads one prediction may use. By default onnxruntime decides.
        providers: onnxruntime's execution providers, each a name or a pair of name and options.
        options: onnxruntime's session options.
    """

    def __init__(
        self,
        path: FilePath,
        *,
        threads: int | None = None,
        providers: Sequence[Any] = ("CPUExecutionProvider",),
        options: onnxruntime.SessionOptions | None = None,
    ) -> None:
        options = options or onnxruntime.SessionOptions()
        if threads is not None:
            options.intra_op_num_threads = threads
        with opening(path, FORMAT):
            self.session = onnxruntime.InferenceSession(os.fspath(path), options, list(providers))
            metadata = self.session.get_modelmeta().custom_metadata_map
            if MANIFEST_KEY not in metadata:
                raise ValueError("it has no hmilkit manifest")
            self.manifest = checked(json.loads(metadata[MANIFEST_KEY]), FORMAT, VERSION)
            super().__init__(
                Batcher(Layout.from_json(self.manifest["layout"])), Description.from_json(self.manifest)
            )
        self._output = [self.description.task.output_name]

    def run(self, batch: Batch) -> np.ndarray:
        return self.session.run(self._output, batch.arrays)[0]

    def embed(self, source: Any, **reading: Any) -> np.ndarray:
        """`[documents, width]` vectors, if the model was exported with `embedding=True`."""
        return self._collect(self.embed_batch, source, reading)

    def embed_batch(self, batch: Batch) -> np.ndarray:
        """The vectors of a batch's documents."""
        if EMBEDDING not in self.manifest["outputs"]:
            raise HmilkitError("this file has no embedding output: export it with --embedding")
        return self.session.run([EMBEDDING], batch.arrays)[0]
