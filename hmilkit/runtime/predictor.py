"""Predictions from one ONNX file."""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from hmilkit.batch.batch import Batch
from hmilkit.batch.layout import Layout
from hmilkit.batch.sizes import is_too_large
from hmilkit.errors import HmilkitError, ProviderError
from hmilkit.extraction.batcher import Batcher
from hmilkit.files import ONNX, FilePath, checked, opening
from hmilkit.labels.metrics import Outcomes
from hmilkit.runtime.checksum import verify_checksum
from hmilkit.runtime.opened_graph import opened
from hmilkit.runtime.pieces import Opened, run_in_pieces
from hmilkit.runtime.scorer import Description, Scorer
from hmilkit.sources.reader import Documents, read_once, str_as_place

MANIFEST_KEY = "hmilkit"
FORMAT = ONNX
VERSION = 2
EMBEDDING = "embedding"
_CPU = "CPUExecutionProvider"


class Predictor(Scorer):
    """Serves a file that `export_onnx` wrote. One predictor can be shared between threads.

    Its methods never open a `str`, which may come from a request: name files with a `Path` or `hk.read`.

    Args:
        path: The ONNX file.
        threads: How many threads one prediction may use. By default onnxruntime decides.
        providers: onnxruntime's execution providers, each a name or a pair of name and options.
        options: onnxruntime's session options, in place of `default_options()`.
    """

    def __init__(
        self,
        path: FilePath,
        *,
        threads: int | None = None,
        providers: Sequence[Any] = (_CPU,),
        options: onnxruntime.SessionOptions | None = None,
    ) -> None:
        _check_settings(threads, providers)
        options = options or default_options()
        if threads is not None:
            options.intra_op_num_threads = threads
        with opening(path, FORMAT):
            content = Path(path).read_bytes()
            verify_checksum(content)
            self._open(content, providers, options)

    def _open(self, content: bytes, providers: Sequence[Any], options: onnxruntime.SessionOptions) -> None:
        self._content = content
        self._providers = list(providers)
        self._options = options
        self.session = self._session_of(content)
        metadata = self.session.get_modelmeta().custom_metadata_map
        if MANIFEST_KEY not in metadata:
            raise ValueError("it has no hmilkit manifest")
        self.manifest = checked(json.loads(metadata[MANIFEST_KEY]), FORMAT, VERSION)
        layout = Layout.from_json(self.manifest["layout"])
        super().__init__(Batcher(layout), Description.from_json(self.manifest))
        self._output = self.description.task.output_name

    def _session_of(self, content: bytes) -> onnxruntime.InferenceSession:
        wanted = _names_of(self._providers)
        try:
            session = onnxruntime.InferenceSession(
                content, self._options, self._providers, enable_fallback=False
            )
        except Exception as error:
            if set(wanted) <= {_CPU}:
                raise
            onnxruntime.InferenceSession(content, default_options(), [_CPU])  # raises if the file is at fault
            raise ProviderError(f"onnxruntime could not start {', '.join(wanted)}: {error}") from error
        if failed := [name for name in wanted if name not in session.get_providers()]:
            raise ProviderError(
                f"onnxruntime could not start {', '.join(failed)}: check its drivers and libraries, "
                "or leave it out of providers"
            )
        return session

    @cached_property
    def _opened(self) -> Opened:
        content, pooled = opened(self._content)
        return self._session_of(content), pooled

    def _run(self, batch: Batch, output: str) -> np.ndarray:
        if is_too_large(batch := batch.take()):
            return run_in_pieces(batch, output, self.session, lambda: self._opened)
        return self.session.run([output], batch.arrays)[0]

    def __getstate__(self) -> tuple[bytes, list[Any]]:
        return self._content, self._providers

    def __setstate__(self, state: tuple[bytes, list[Any]]) -> None:
        """A copy for a worker, perhaps on another machine, has one thread and counts its own drift."""
        options = default_options()
        options.intra_op_num_threads = 1
        self._open(*state, options)

    def run(self, batch: Batch) -> np.ndarray:
        return self._run(batch, self._output)

    def read(self, source: Any, **reading: Any) -> Documents:
        return read_once(source, False, remembered=self.description.reading, **reading)

    def outcomes(self, source: Any, *, labels: Any = None, **options: Any) -> Outcomes:
        if isinstance(labels, str):
            raise str_as_place("a table of labels", "pass a pathlib.Path")
        return super().outcomes(source, labels=labels, **options)

    def embed(self, source: Any, **reading: Any) -> np.ndarray:
        """`[documents, width]` vectors, if the model was exported with `embedding=True`."""
        return self._collect(self.embed_batch, source, reading)

    def embed_batch(self, batch: Batch) -> np.ndarray:
        """The vectors of a batch's documents."""
        if EMBEDDING not in self.manifest["outputs"]:
            raise HmilkitError("this file has no embedding output: export it with --embedding")
        return self._run(batch, EMBEDDING)


def default_options() -> onnxruntime.SessionOptions:
    """The session options that `Predictor` uses unless it is given others."""
    options = onnxruntime.SessionOptions()
    options.enable_mem_pattern = False  # it keeps a plan for each set of shapes, and few of ours repeat
    options.enable_cpu_mem_arena = False  # it would keep the memory of the largest batch for good
    # Further fusions double the time that a large graph takes to load, and make no run faster.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.log_severity_level = 4  # errors are raised too
    return options


def _names_of(providers: Sequence[Any]) -> list[str]:
    return [each if isinstance(each, str) else each[0] for each in providers]


def _check_settings(threads: int | None, providers: Sequence[Any]) -> None:
    if threads is not None and not (isinstance(threads, int) and threads >= 1):
        raise HmilkitError(f"threads must be a whole number from 1, not {threads!r}")
    available = onnxruntime.get_available_providers()
    for name in _names_of(providers):
        if name not in available:
            raise HmilkitError(f"this onnxruntime has no provider {name!r}; it has {', '.join(available)}")
