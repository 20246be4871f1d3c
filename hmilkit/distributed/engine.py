"""Where work is done: in this process, in local processes, or on Ray. Results keep their order."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from hmilkit.chunks.chunk import Chunk
from hmilkit.chunks.skipped import KEPT_MESSAGES, Skipped, log
from hmilkit.errors import HmilkitError, require_extra
from hmilkit.sources.reader import Documents

T = TypeVar("T")
OPTIONS = ("jobs", "engine", "address")


@dataclass(frozen=True)
class Engine:
    """By default, this process alone."""

    jobs: int | None = None
    ray: bool = False
    address: str | None = None

    @classmethod
    def take(cls, options: dict[str, Any]) -> "Engine":
        """The engine that `jobs`, `engine` and `address` ask for. They are removed from `options`."""
        if options.keys().isdisjoint(OPTIONS):
            return HERE
        jobs, name, address = (options.pop(name, None) for name in OPTIONS)
        if name not in (None, "local", "ray"):
            raise HmilkitError(f"the engine must be 'local' or 'ray', not {name!r}")
        if address is not None and name == "local":
            raise HmilkitError("an address needs the engine 'ray'")
        if jobs is not None and not (hasattr(jobs, "__index__") and (jobs >= 1 or jobs == -1)):
            raise HmilkitError(f"jobs must be a whole number from 1, or -1 for all cores, not {jobs!r}")
        if on_ray := name == "ray" or address is not None:
            require_extra("ray", "ray")
        return cls(os.cpu_count() if jobs == -1 else jobs and int(jobs), on_ray, address)

    @property
    def is_here(self) -> bool:
        """Whether no other process takes part."""
        return not self.ray and self.jobs in (None, 1)

    def map(self, work: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
        """`work` on each item, lazily. Each worker gets one copy of `work`."""
        if self.is_here:
            return map(work, items)
        failure: list[Exception] = []
        if self.ray:
            from hmilkit.distributed.ray_data import map_items

            outcomes = map_items(partial(_attempt, work), _until_error(items, failure), self.address)
        else:
            from hmilkit.distributed.processes import map_in_processes

            outcomes = map_in_processes(partial(_attempt, work), _until_error(items, failure), self.jobs or 1)
        return _results(outcomes, failure)

    def map_chunks(self, work: Callable[[Chunk], T], documents: Documents) -> Iterator[T]:
        """`work` on each chunk of one pass. JSON Lines are parsed where the work is done."""
        return map(work, documents.chunks()) if self.is_here else self._spread(work, documents)

    def _spread(self, work: Callable[[Chunk], T], documents: Documents) -> Iterator[T]:
        tally = Skipped()
        counted = partial(_with_errors, work)

        def chunks() -> Iterator[Chunk]:
            for chunk in documents.chunks():
                if chunk.skipped is not None:  # reading runs ahead, so bad records are counted by result
                    chunk.skipped = Skipped()
                yield chunk

        if self.ray and documents.dataset is not None:
            from hmilkit.distributed.ray_data import map_dataset

            results = _results(map_dataset(partial(_attempt, counted), documents, self.address), [])
        else:
            results = self.map(counted, chunks())
        for result, errors in results:
            for _, message in errors:
                tally.add(message)
            yield result
        if tally:
            skipped = documents.skipped
            skipped.count += tally.count  # bad events and rows of related tables are counted in reading
            skipped.messages = [*skipped.messages, *tally.messages][:KEPT_MESSAGES]
            log.warning("%s", skipped)


HERE = Engine()


def _with_errors(work: Callable[[Chunk], T], chunk: Chunk) -> tuple[T, list[tuple[int, str]]]:
    return work(chunk), chunk.errors


def _attempt(work: Callable[[Any], T], item: Any) -> T | Exception:
    """A user's mistake travels as a result, so that the first one is raised, and as it is."""
    try:
        return work(item)
    except (HmilkitError, OSError) as error:
        return error


def _until_error(items: Iterable[Any], failure: list[Exception]) -> Iterator[Any]:
    try:
        yield from items
    except Exception as error:
        failure.append(error)


def _results(outcomes: Generator[Any, None, None], failure: list[Exception]) -> Iterator[Any]:
    with closing(outcomes):
        for outcome in outcomes:
            if isinstance(outcome, Exception):
                raise outcome
            yield outcome
    if failure:
        raise failure[0]
