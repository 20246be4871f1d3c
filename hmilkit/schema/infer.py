"""One pass from a source to its schema."""

from typing import Any

from hmilkit.errors import ReadError
from hmilkit.formats.chunk import Chunk
from hmilkit.formats.reader import read_once
from hmilkit.schema.schema import Schema
from hmilkit.tree.columns import Column
from hmilkit.tree.from_arrow import from_arrow
from hmilkit.tree.shred import shred


def infer_schema(source: Any, **reading: Any) -> Schema:
    """The schema of any source. `reading` holds the options of `read`."""
    schema = Schema()
    for chunk in read_once(source, **reading).chunks():
        schema.add(column_of(chunk))
    return schema


def column_of(chunk: Chunk) -> Column:
    """The root column of a chunk's good records."""
    if chunk.table is not None:
        return from_arrow(chunk.table)
    documents = chunk.documents
    try:
        return shred(documents)
    except ReadError as error:
        files = sorted({name for name in chunk.files if name})
        raise type(error)(f"{files[0]}: {error}" if len(files) == 1 else str(error)) from None
