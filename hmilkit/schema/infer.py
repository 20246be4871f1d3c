"""One pass from a source to its schema."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from hmilkit.chunks.chunk import Chunk
from hmilkit.distributed.engine import Engine
from hmilkit.errors import ReadError
from hmilkit.schema.omissions import Omissions, as_list, drop_pattern, find_keys
from hmilkit.schema.readings import has_readings, with_readings
from hmilkit.schema.schema import Schema
from hmilkit.schema.wishes import Wishes
from hmilkit.sources.reader import read_once
from hmilkit.tree.columns import Column
from hmilkit.tree.paths import Path, Wild, no_match
from hmilkit.tree.shred import shred


def infer_schema(source: Any, *, drop: Iterable[str] = (), **options: Any) -> Schema:
    """The schema of any source.

    The values at the paths in `drop` are not counted, and no extractor suggested from the schema reads them.
    The options are those of `read`, and `jobs`, `engine` and `address`.
    """
    drop = as_list(drop)
    schema = Schema()
    engine = Engine.take(options)
    count = partial(_schema_of_chunk, omissions=Omissions.of(drop))
    for own in engine.map_chunks(count, read_once(source, **options)):
        schema.absorb(own)
    check_drops(drop if schema.documents else [], schema)
    return schema


def schema_of(column: Column) -> Schema:
    """The schema of the documents in a root column."""
    schema = Schema()
    schema.add(column)
    return schema


def counted_column(chunk: Chunk, column: Column, omissions: Omissions) -> Column:
    """The chunk's own root `column`, or if some values have two readings, one with both."""
    patterns = frozenset(omissions.patterns)
    return shred(with_readings(chunk.documents, patterns)) if has_readings(column, patterns) else column


def _schema_of_chunk(chunk: Chunk, omissions: Omissions) -> Schema:
    schema = Schema()
    column, schema.omissions = omissions.applied(counted_column(chunk, column_of(chunk), omissions))
    schema.add(column)
    return schema


def check_drops(drop: Iterable[str], schema: Schema) -> None:
    """Raise `PathError` for a drop that names nothing."""
    for text in drop:
        if not has_keys(drop_pattern(text), schema):
            raise no_match(text, list(schema.nodes), "drop")


def has_keys(pattern: Path, schema: Schema) -> bool:
    """Whether some document had, or may have had, a key that matches."""
    if pattern in schema.omissions.matched:
        return True
    was_sought = pattern in schema.omissions.patterns and pattern[-1:] != (Wild.KEYS,)
    return not was_sought and bool(find_keys(pattern, schema.root) or _in_other_reading(pattern, schema))


def _in_other_reading(pattern: Path, schema: Schema) -> list[Path]:
    return find_keys(pattern, schema.shaped(Wishes(ignored=frozenset([pattern]))))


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
