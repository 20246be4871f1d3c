"""Streams the vectors of documents, or of one path, into arrays and files."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.lib.format import header_data_from_array_1_0, write_array_header_1_0

from hmilkit.errors import HmilkitError
from hmilkit.files import atomic_write
from hmilkit.runtime.results import Results, results_of
from hmilkit.runtime.scorer import Run
from hmilkit.runtime.writers import write_parquet
from hmilkit.sources.reader import Documents
from hmilkit.tree.documents import Document

_COLUMNS = ("document", "embedding")


class Block(NamedTuple):
    """The rows for one chunk of records."""

    vectors: np.ndarray
    documents: np.ndarray
    """The number of each row's record in the source, skipped ones included."""
    kept: dict[str, list[Document]]


class Embedder:
    """The vectors of a `Model` or a `Predictor`. Only a `Model` has those of a `path`."""

    def __init__(self, model: Any, path: str | None = None) -> None:
        self.model, self.by_item = model, False
        self._run: Run = model.embed_batch
        if path is not None:
            if not hasattr(model, "network"):
                raise HmilkitError("an ONNX file has no vectors for a path: use the .hmil file")
            from hmilkit.explain.path_vectors import PathVectors

            self._run = vectors = PathVectors(model, path)
            self.by_item = vectors.by_item
        self.width = vectors.width if path is not None else self._run(model.batcher(())).shape[1]

    def arrays(self, source: Any, **options: Any) -> tuple[np.ndarray, np.ndarray]:
        """All vectors, and the number of each one's record."""
        scored = self.model.scored(source, self._run, attrgetter("errors"), options)
        blocks = list(self._blocks(Results(outputs, {}, errors) for errors, outputs in scored))
        documents = np.concatenate([np.zeros(0, np.int64), *(block.documents for block in blocks)])
        return self._stacked(block.vectors for block in blocks), documents

    def outputs(self, output: Path) -> list[Path]:
        """The files that `write` makes. An array of items has one of their documents' numbers beside it."""
        if output.suffix.lower() not in (".npy", ".parquet"):
            raise HmilkitError(f"cannot write {output}: vectors go to a .npy or .parquet file")
        beside = self.by_item and output.suffix.lower() == ".npy"
        return [output, *[output.with_suffix(".documents.npy")] * beside]

    def write(self, documents: Documents, output: Path, keep: Sequence[str] = (), **engine: Any) -> int:
        """Write atomically and in constant memory. Returns the number of rows."""
        files, is_table, rows = self.outputs(output), output.suffix.lower() == ".parquet", 0
        if keep and not is_table:
            raise HmilkitError("a .npy file has no place for kept values: write a .parquet file")
        if taken := set(keep) & set(_COLUMNS):
            raise HmilkitError(f"the output has its own '{min(taken)}': keep it as $.{min(taken)}")

        def blocks() -> Iterator[Block]:
            nonlocal rows
            for block in self._blocks(results_of(self.model, documents, keep, self._run, **engine)):
                rows += len(block.vectors)
                yield block

        with ExitStack() as stack:
            scratches = [stack.enter_context(atomic_write(file)) for file in files]
            if is_table:
                write_parquet(map(_columns, blocks()), scratches[0])
            else:
                _write_arrays(((block.vectors, block.documents) for block in blocks()), scratches)
        return rows

    def _blocks(self, results: Iterable[Results]) -> Iterator[Block]:
        """A skipped record keeps its row, filled with NaN, but has no items."""
        first = 0
        for each in results:
            records = np.arange(len(each.outputs) + len(each.errors))
            good = np.delete(records, [position for position, _ in each.errors])
            if self.by_item:
                vectors, rows = self._stacked(each.outputs), good.repeat(list(map(len, each.outputs)))
            else:
                vectors, rows = np.full((len(records), self.width), np.nan, np.float32), records
                vectors[good] = each.outputs
            by_record = {path: dict(zip(good.tolist(), own, strict=True)) for path, own in each.kept.items()}
            kept = {path: list(map(own.get, rows.tolist())) for path, own in by_record.items()}
            yield Block(vectors, first + rows, kept)
            first += len(records)

    def _stacked(self, matrices: Iterable[np.ndarray]) -> np.ndarray:
        return np.concatenate([np.zeros((0, self.width), np.float32), *matrices])


def _columns(block: Block) -> dict[str, Any]:
    vectors = pa.FixedSizeListArray.from_arrays(block.vectors.ravel(), block.vectors.shape[1])
    return {"document": pa.array(block.documents)} | block.kept | {"embedding": vectors}


def _write_arrays(blocks: Iterable[Sequence[np.ndarray]], paths: Sequence[Path]) -> None:
    """The first array of each block goes to the first path, and so on. NumPy's header has room to grow."""
    with ExitStack() as stack:
        streams, rows = [stack.enter_context(path.open("wb")) for path in paths], 0
        for arrays in blocks:
            rows += len(arrays[0])
            for stream, array in zip(streams, map(np.ascontiguousarray, arrays), strict=False):
                stream.seek(0)
                header = header_data_from_array_1_0(array) | {"shape": (rows, *array.shape[1:])}
                write_array_header_1_0(stream, header)
                stream.seek(0, 2)
                stream.write(array.tobytes())
