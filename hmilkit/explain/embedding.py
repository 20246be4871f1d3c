"""Streams the vectors of documents, or of one path, into arrays and files."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.lib.format import header_data_from_array_1_0, write_array_header_1_0

from hmilkit.display import printable
from hmilkit.errors import HmilkitError, PathError, ReadError
from hmilkit.extraction.batch import Batch
from hmilkit.files import atomic_write
from hmilkit.formats.chunk import Chunk
from hmilkit.formats.reader import Documents
from hmilkit.labels.selection import values_at
from hmilkit.runtime.scorer import with_gaps
from hmilkit.runtime.writers import write_parquet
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
        self.model, self._at_path = model, None
        if path is not None:
            if not hasattr(model, "network"):
                raise HmilkitError("an ONNX file has no vectors for a path: use the .hmil file")
            from hmilkit.explain.path_vectors import PathVectors

            self._at_path = PathVectors(model.network, path)
        self.by_item = bool(self._at_path and self._at_path.by_item)

    def arrays(self, documents: Documents) -> tuple[np.ndarray, np.ndarray]:
        """All vectors, and the number of each one's record."""
        blocks = [block[:2] for block in self._blocks(documents, ())] or [self._run(self.model.batcher(()))]
        return np.concatenate([each for each, _ in blocks]), np.concatenate([each for _, each in blocks])

    def outputs(self, output: Path) -> list[Path]:
        """The files that `write` makes. An array of items has one of their documents' numbers beside it."""
        if output.suffix.lower() not in (".npy", ".parquet"):
            raise HmilkitError(f"cannot write {output}: vectors go to a .npy or .parquet file")
        beside = self.by_item and output.suffix.lower() == ".npy"
        return [output, *[output.with_suffix(".documents.npy")] * beside]

    def write(self, documents: Documents, output: Path, keep: Sequence[str] = ()) -> tuple[int, int]:
        """Write atomically and in constant memory. Returns the shape of the vectors."""
        files, is_table, shape = self.outputs(output), output.suffix.lower() == ".parquet", [0, 0]
        if keep and not is_table:
            raise HmilkitError("a .npy file has no place for kept values: write a .parquet file")
        if taken := set(keep) & set(_COLUMNS):
            raise HmilkitError(f"the output has its own '{min(taken)}': keep it as $.{min(taken)}")

        def blocks() -> Iterator[Block]:
            for block in self._blocks(documents, keep):
                shape[:] = shape[0] + len(block.vectors), block.vectors.shape[1]
                yield block
            if not shape[1]:
                raise ReadError(f"there are no documents in {documents.describe()}")

        with ExitStack() as stack:
            scratches = [stack.enter_context(atomic_write(file)) for file in files]
            if is_table:
                write_parquet(map(_columns, blocks()), scratches[0])
            else:
                _write_arrays(((block.vectors, block.documents) for block in blocks()), scratches)
        return shape[0], shape[1]

    def _run(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        return (
            self._at_path(batch) if self._at_path else (self.model.embed_batch(batch), np.arange(len(batch)))
        )

    def _blocks(self, documents: Documents, keep: Sequence[str]) -> Iterator[Block]:
        first, unmatched = 0, set(keep)
        for chunk in documents.chunks():
            batch = self.model.batcher((chunk,))
            self.model.drift.add(len(batch), batch.findings)
            vectors, owners = self._run(batch)
            records = np.arange(len(batch) + len(chunk.errors))
            if self.by_item:
                rows = np.delete(records, [position for position, _ in chunk.errors])[owners]
            else:
                vectors, rows = with_gaps(vectors, chunk), records
            values = {path: _by_record(chunk, path) for path in keep}
            unmatched = {path for path in unmatched if values[path].count(None) == len(records)}
            yield Block(
                vectors, first + rows, {path: [own[at] for at in rows] for path, own in values.items()}
            )
            first += len(records)
        if first and unmatched:
            raise PathError(f"no document has a value at the kept path '{printable(min(unmatched))}'")


def _by_record(chunk: Chunk, path: str) -> list[Document]:
    values = values_at(chunk, path)
    for position, _ in chunk.errors:
        values.insert(position, None)
    return values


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
