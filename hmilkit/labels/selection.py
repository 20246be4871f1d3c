"""The value at a path in each record of a chunk."""

from hmilkit.chunks.chunk import Chunk
from hmilkit.tree.documents import Document
from hmilkit.tree.paths import FILE, parse_path, select_all


def values_at(chunk: Chunk, path: str) -> list[Document]:
    """A value, or None, for each good record. `$file` gives the name of its file."""
    if path == FILE:
        return list(chunk.files)
    steps = parse_path(path)
    if chunk.table is not None and steps and steps[0] in chunk.table.schema.names:
        chunk = Chunk.of_table(chunk.table.select([steps[0]]), chunk.file)
    return select_all(chunk.documents, steps)
