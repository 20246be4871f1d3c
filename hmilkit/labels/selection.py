"""The value at a path in each record of a chunk."""

from hmilkit.chunks.chunk import Chunk
from hmilkit.sources.file_names import FileName
from hmilkit.tree.documents import Document
from hmilkit.tree.paths import FILE, FOLDER, parse_path, select_all


def values_at(chunk: Chunk, path: str) -> list[Document]:
    """A value, or None, for each good record. `$file` gives a `FileName`, and `$folder` its folder's name."""
    if path == FILE:
        return list(chunk.files)
    if path == FOLDER:
        return _of_files(chunk, "folder")
    steps = parse_path(path)
    if chunk.table is not None and steps and steps[0] in chunk.table.schema.names:
        chunk = Chunk.of_table(chunk.table.select([steps[0]]), chunk.file)
    return select_all(chunk.documents, steps)


def kept_at(chunk: Chunk, path: str) -> list[Document]:
    """As `values_at`, for an output. `$file` is a path by which the file can be found."""
    return _of_files(chunk, "shown") if path == FILE else values_at(chunk, path)


def labels_at(chunk: Chunk, path: str) -> list[Document]:
    """As `values_at`, for labels. A model keeps its classes, so `$file` has no folders."""
    return _of_files(chunk, "base") if path == FILE else values_at(chunk, path)


def _of_files(chunk: Chunk, part: str) -> list[Document]:
    files = chunk.files
    parts: dict[str | None, Document]
    parts = {file: getattr(file, part) for file in set(files) if isinstance(file, FileName)}
    return [parts.get(file) for file in files]
