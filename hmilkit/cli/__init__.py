"""The `hmilkit` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer

from hmilkit.cli import demo, embed, evaluate, explain, export, plugins, predict, schema, train
from hmilkit.cli.common import with_option_groups
from hmilkit.display import printable
from hmilkit.errors import HmilkitError, UnreadWarning
from hmilkit.files import identity_of_stream, reserving

_INCOMPLETE = 3

app = typer.Typer(
    help="Learn from raw nested documents, and ship the model as one ONNX file.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo.demo,
    schema.schema,
    train.train,
    evaluate.evaluate,
    predict.predict,
    export.export,
    explain.explain,
    embed.embed,
):
    app.command()(with_option_groups(command))
app.add_typer(plugins.app, name="plugins")


class _Printable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _as_text(super().format(record))


def _as_text(message: str) -> str:
    return "\n".join(map(printable, message.split("\n")))


def main() -> None:
    """Run a command. A user's mistake gets a short message on standard error, and exit status 1."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Printable("note: %(message)s"))
    log = logging.getLogger("hmilkit")
    log.addHandler(handler)
    try:
        with _failing_if_unread(), reserving(identity_of_stream(sys.stdout), "standard output"):
            app(prog_name="hmilkit")
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (HmilkitError, OSError) as error:
        print(f"error: {_as_text(str(error))}", file=sys.stderr)
        sys.exit(1)
    finally:
        log.removeHandler(handler)


@contextmanager
def _failing_if_unread() -> Iterator[None]:
    """A command delivers all that it could read, and then fails if that was not everything."""
    unread: list[str] = []
    show = warnings.showwarning

    def note(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if category is UnreadWarning:
            unread.append(str(message))
        else:
            show(message, category, *place, **more)

    with warnings.catch_warnings(action="always", category=UnreadWarning):
        warnings.showwarning = note
        try:
            yield
        except SystemExit as stop:
            if stop.code or not unread:
                raise
            print("error: the results are incomplete", *dict.fromkeys(unread), sep="\n  ", file=sys.stderr)
            sys.exit(_INCOMPLETE)
