"""The progress bar, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

_SECONDS_BETWEEN_LINES = 15

Report = Callable[[float, str], None]
"""Gets the share of a step that is done, and a few words on how it goes."""


@contextmanager
def progress_bar(shown: bool, title: str = "training", brief: bool = False) -> Iterator[Report]:
    """A bar in a terminal or notebook, and elsewhere a line now and then. A share of 0 means unknown.

    A `brief` step leaves nothing behind, unless it takes long.
    """
    console = Console(stderr=True, quiet=not shown)
    columns = TextColumn(title), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    live = shown and (console.is_terminal or console.is_jupyter)
    bar = Progress(*columns, TextColumn("{task.description}"), console=console, transient=brief)
    task = bar.add_task("", total=None)
    next_update = monotonic()
    if brief:
        next_update += 1 if live else _SECONDS_BETWEEN_LINES

    def show(done: float, status: str) -> None:
        if live:
            bar.update(task, total=1 if done else None, completed=done, description=status)
            bar.start()
        else:
            console.print(f"{title}{f' {done:4.0%}' if done else ''} {status}".rstrip(), highlight=False)

    def report(done: float, status: str) -> None:
        nonlocal next_update
        if monotonic() >= next_update:
            next_update = monotonic() + (0.1 if live else _SECONDS_BETWEEN_LINES)
            show(done, status)

    try:
        yield report
        if live and not brief:
            bar.update(task, completed=1)
    finally:
        if live:
            bar.stop()
