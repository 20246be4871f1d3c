"""A Ray dataset as a source."""

import sys
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from hmilkit.chunks.chunk import Chunk
from hmilkit.formats.contract import ReadOptions
from hmilkit.sources.plan import Plan
from hmilkit.sources.reader import Documents, read_once

_LABEL = "<Ray dataset>"


class DatasetDocuments(Documents):
    """The rows of a Ray dataset, in order. The Ray engine works on its blocks where they lie."""

    def __init__(self, dataset: Any, plan: Plan) -> None:
        super().__init__(self._fetched, plan, _LABEL)
        self.dataset = dataset
        self.plan = plan
        dataset.context.execution_options.preserve_order = True

    def _fetched(self) -> Iterator[Chunk]:
        for block in self.dataset.iter_batches(batch_size=None, batch_format="pyarrow"):
            yield from chunks_of_block(block, self.plan)


def open_source(source: Any, str_is_place: bool = True, /, **reading: Any) -> Documents:
    """`read_once`, which also takes a Ray dataset."""
    if not isinstance(source, getattr(sys.modules.get("ray.data"), "Dataset", ())):
        return read_once(source, str_is_place, **reading)
    remembered = reading.pop("remembered", None) or ReadOptions()
    given = {name: value for name, value in reading.items() if value is not None}
    return DatasetDocuments(source, Plan(ReadOptions(**given), remembered))


def chunks_of_block(block: pa.Table, plan: Plan) -> Iterator[Chunk]:
    """Ray keeps tensors, and values that fit no one Arrow type, in types that only it can open."""
    boxed = any(getattr(kind, "extension_name", "").startswith("ray.") for kind in block.schema.types)
    return plan.chunks_of(block.to_pylist() if boxed else block.to_batches(), _LABEL)
