"""The progress bar, on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from hmilkit.training.loop import Report

_SECONDS_BETWEEN_LINES = 15


@contextmanager
def progress_bar(shown: bool) -> Iterator[Report]:
    """A bar in a terminal or notebook, and elsewhere a line now and then."""
    console = Console(stderr=True, quiet=not shown)
    columns = TextColumn("training"), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    live = shown and (console.is_terminal or console.is_jupyter)
    with Progress(*columns, TextColumn("{task.description}"), console=console, disable=not live) as bar:
        task, next_update = bar.add_task("", total=1), 0.0

        def report(done: float, status: str) -> None:
            nonlocal next_update
            if monotonic() >= next_update or done > 1 - 1e-9:
                next_update = monotonic() + (0.1 if live else _SECONDS_BETWEEN_LINES)
                bar.update(task, completed=done, description=status)
                if not live:
                    console.print(f"training {done:4.0%} {status}", highlight=False)

        yield report
