"""A trained model."""

from copy import deepcopy
from typing import Any, cast

import numpy as np
import torch

from hmilkit.batch.batch import Batch
from hmilkit.devices import chosen_device
from hmilkit.explain import Explanation, Importance, explain, importance
from hmilkit.explain.embedding import Embedder
from hmilkit.files import MODEL, FilePath, atomic_write
from hmilkit.labels.metrics import SCORE_OF
from hmilkit.leaves.extractor import Extractor
from hmilkit.model.ensemble import Ensemble
from hmilkit.model.file import model_bytes, read_model
from hmilkit.nn.network import Network
from hmilkit.runtime.scorer import Description, Scorer


class Model(Scorer):
    """What `fit` and `load` return.

    Attributes:
        learner: The torch module, from a batch to its outputs and embedding.
        record: How training went: `settings`, `history` by epoch, and `validation` if there was any.
    """

    def __init__(self, learner: Ensemble, description: Description, record: dict[str, Any]) -> None:
        self.learner = learner.eval()
        super().__init__(self.extractor.batcher, description)
        self.record = record

    @property
    def network(self) -> Network:
        """The network below the head."""
        return cast(Network, self.learner.members["network"].network)

    @property
    def extractor(self) -> Extractor:
        """The choice of leaves."""
        return self.network.extractor

    @torch.no_grad()
    def run(self, batch: Batch) -> np.ndarray:
        return self.learner(batch)[0].cpu().numpy()

    @torch.no_grad()
    def embed_batch(self, batch: Batch) -> np.ndarray:
        """The vectors of a batch's documents."""
        return self.network(batch).cpu().numpy()

    def embed(
        self, source: Any, *, path: str | None = None, return_documents: bool = False, **reading: Any
    ) -> Any:
        """`[documents, width]` vectors, of the whole documents or of what they hold at `path`.

        A path inside a list or map gives a row for each item. With `return_documents`, the result is
        the vectors and the number of each row's document.
        """
        vectors, documents = Embedder(self, path).arrays(source, **reading)
        return (vectors, documents) if return_documents else vectors

    def explain(self, document: Any, **options: Any) -> Explanation:
        """A small part of a document that keeps its prediction. The options are `tolerance` and `read`'s."""
        return explain(self, document, **options)

    def importance(self, source: Any, **options: Any) -> Importance:
        """How much the predictions depend on each path. The options are `sample` and those of `read`."""
        return importance(self, source, **options)

    def to(self, device: str | torch.device | None) -> "Model":
        """Move the model to a device; with None, to a GPU if there is one."""
        self.learner.to(chosen_device(device))
        return self

    def save(self, path: FilePath) -> None:
        """Write one file of named arrays and a JSON manifest, atomically."""
        content = self.to_bytes()
        with atomic_write(path, MODEL) as scratch:
            scratch.write_bytes(content)

    def to_bytes(self) -> bytes:
        """The content of the file that `save` writes."""
        return model_bytes(self.learner, self.extractor, self.description, self.record)

    def export_onnx(self, path: FilePath, *, embedding: bool = False) -> None:
        """Write one ONNX file for `Predictor` or any other client, after checking it against this model."""
        from hmilkit.export.onnx_file import write_onnx

        outputs = [self.description.task.output_name]
        if embedding:
            outputs.append("embedding")
        write_onnx(self.learner, self.extractor, self.description, outputs, path)

    def summary(self) -> str:
        """The task and the validation score in one line."""
        facts = [self.task, f"{len(self.classes)} classes"] if self.classes else [self.task]
        if validation := self.record.get("validation"):
            score = f"{SCORE_OF[self.task]} {validation['score']:.3f}"
            facts.append(f"{score} on {validation['documents']:,} validation documents")
        return ", ".join(facts)

    def __getstate__(self) -> dict[str, Any]:
        """On the CPU, since a worker may have no GPU."""
        on_cpu = self.network.table.is_cpu
        return vars(self) | {"learner": self.learner if on_cpu else deepcopy(self.learner).cpu()}

    def __repr__(self) -> str:
        return f"Model({self.summary()})\n{self.network}"


def load(path: FilePath, *, device: str | torch.device | None = None) -> Model:
    """Open a saved model. No code from the file is run. By default it goes to a GPU, if there is one."""
    return Model(*read_model(path)).to(device)
