"""A Ray dataset as a source. Ray is not imported for it."""

import sys
from collections.abc import Iterator
from typing import Any

from hmilkit.chunks.chunk import Chunk
from hmilkit.sources.plan import Plan

LABEL = "<Ray dataset>"


def is_dataset(source: Any) -> bool:
    """Whether `source` is a Ray dataset."""
    return isinstance(source, getattr(sys.modules.get("ray.data"), "Dataset", ()))


def chunks_of_dataset(dataset: Any, plan: Plan) -> Iterator[Chunk]:
    """One pass over the rows, in order, fetched to this process."""
    dataset.context.execution_options.preserve_order = True
    for block in dataset.iter_batches(batch_size=None, batch_format="pyarrow"):
        yield from chunks_of_block(block, plan)


def chunks_of_block(block: Any, plan: Plan) -> Iterator[Chunk]:
    """Ray keeps tensors, and values that fit no one Arrow type, in types that only it can open."""
    boxed = any(getattr(kind, "extension_name", "").startswith("ray.") for kind in block.schema.types)
    return plan.chunks_of(block.to_pylist() if boxed else block.to_batches(), LABEL)
