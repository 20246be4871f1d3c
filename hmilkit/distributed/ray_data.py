"""An ordered map on Ray Data. Ray runs a task again if its worker dies, and hands over each result once."""

import pickle
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import lru_cache, partial
from itertools import islice
from typing import Any

import pyarrow as pa
import ray
import ray.data
from ray import cloudpickle

from hmilkit.distributed.ray_cluster import connect
from hmilkit.sources.datasets import chunks_of_block
from hmilkit.sources.reader import Documents

Opener = Callable[[pa.Table], Iterable[Any]]

_WAVE = 256
"""How many items are read ahead, at least. A chunk is about 1 MB."""
_ITEMS_PER_CPU = 8


def map_items(
    work: Callable[[Any], Any], items: Iterator[Any], address: str | None
) -> Generator[Any, None, None]:
    """`work` on items that this process makes, a wave at a time. The nodes need no access to the source."""
    connect(address)
    shared = ray.put(cloudpickle.dumps(work))
    size = max(_WAVE, _ITEMS_PER_CPU * int(ray.cluster_resources().get("CPU", 1)))
    while wave := [ray.put(_boxed([item])) for item in islice(items, size)]:
        yield from _mapped(ray.data.from_arrow_refs(wave), shared, _unboxed)  # type: ignore[arg-type]


def map_dataset(
    work: Callable[[Any], Any], documents: Documents, address: str | None
) -> Generator[Any, None, None]:
    """`work` on each chunk of a dataset's blocks."""
    connect(address)
    opener = partial(chunks_of_block, plan=documents.plan)
    return _mapped(documents.dataset, ray.put(cloudpickle.dumps(work)), opener)


def _mapped(dataset: Any, shared: Any, opener: Opener) -> Generator[Any, None, None]:
    def hmilkit_work(block: pa.Table) -> Iterator[pa.Table]:
        for item in opener(block):
            yield _boxed([_fetched(shared)(item)])

    mapped = dataset.map_batches(hmilkit_work, batch_size=None, batch_format="pyarrow")
    mapped.context.execution_options.preserve_order = True
    mapped.context.enable_progress_bars = False
    for block in mapped.iter_batches(batch_size=None, batch_format="pyarrow"):
        yield from _unboxed(block)


@lru_cache(maxsize=1)
def _fetched(shared: Any) -> Callable[[Any], Any]:
    return pickle.loads(ray.get(shared))


def _boxed(values: list[Any]) -> pa.Table:
    return pa.table({"value": pa.array(map(cloudpickle.dumps, values), pa.large_binary())})


def _unboxed(block: pa.Table) -> Iterator[Any]:
    return (pickle.loads(value.as_buffer()) for value in (block["value"] if len(block) else ()))
