"""One pass from a source to its schema."""

from typing import Any

from hmilkit.chunks.chunk import Chunk
from hmilkit.distributed.datasets import open_source
from hmilkit.distributed.engine import Engine
from hmilkit.errors import ReadError
from hmilkit.schema.schema import Schema
from hmilkit.tree.columns import Column
from hmilkit.tree.shred import shred


def infer_schema(source: Any, **options: Any) -> Schema:
    """The schema of any source. The options are those of `read`, and `jobs`, `engine` and `address`."""
    schema, engine = Schema(), Engine.take(options)
    for own in engine.map_chunks(_schema_of_chunk, open_source(source, **options)):
        schema.absorb(own)
    return schema


def schema_of(column: Column) -> Schema:
    """The schema of the documents in a root column."""
    schema = Schema()
    schema.add(column)
    return schema


def _schema_of_chunk(chunk: Chunk) -> Schema:
    return schema_of(column_of(chunk))


def column_of(chunk: Chunk) -> Column:
    """The root column of a chunk's good records."""
    if chunk.table is not None:
        from hmilkit.tree.from_arrow import from_arrow  # pyarrow.compute is slow to import

        return from_arrow(chunk.table)
    documents = chunk.documents
    try:
        return shred(documents)
    except ReadError as error:
        files = sorted({name for name in chunk.files if name})
        raise type(error)(f"{files[0]}: {error}" if len(files) == 1 else str(error)) from None
