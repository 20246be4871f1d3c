"""An ordered map over local processes, with a bounded number of items under way."""

import signal
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import BrokenExecutor, Future
from itertools import chain, islice
from typing import Any

from joblib.externals.loky import ProcessPoolExecutor

from hmilkit.errors import HmilkitError

_AHEAD = 2
_IDLE_SECONDS = 60
"""After this long without work a worker leaves, as it must if its parent was killed."""

_work: Callable[[Any], Any]


def map_in_processes(
    work: Callable[[Any], Any], items: Iterator[Any], jobs: int
) -> Generator[Any, None, None]:
    """`work` on each item. loky starts fresh interpreters, which do not run the caller's script again."""
    first = list(islice(items, jobs))
    if len(first) < 2:
        yield from map(work, first)
        return
    pool = ProcessPoolExecutor(
        len(first), timeout=_IDLE_SECONDS, initializer=_start, initargs=(work,), env={"OMP_NUM_THREADS": "1"}
    )
    pending: deque[Future[Any]] = deque()
    try:
        for item in chain(first, items):
            pending.append(pool.submit(_run, item))
            while pending and (len(pending) > _AHEAD * jobs or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BrokenExecutor as error:
        raise HmilkitError("a worker process died, perhaps for lack of memory: try fewer jobs") from error
    finally:
        pool.shutdown()


def _start(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle


def _run(item: Any) -> Any:
    return _work(item)
