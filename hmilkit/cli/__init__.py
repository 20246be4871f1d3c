"""The `hmilkit` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import logging
import os
import sys

import typer

from hmilkit.cli import demo, embed, evaluate, explain, export, plugins, predict, schema, train
from hmilkit.display import printable
from hmilkit.errors import HmilkitError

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
    app.command()(command)
app.add_typer(plugins.app, name="plugins")


class _Printable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _as_text(super().format(record))


def _as_text(message: str) -> str:
    return "\n".join(map(printable, message.split("\n")))


def main() -> None:
    """Run a command. A user's mistake gets a short message on standard error, and exit status 1."""
    handler, log = logging.StreamHandler(), logging.getLogger("hmilkit")
    handler.setFormatter(_Printable("note: %(message)s"))
    log.addHandler(handler)
    try:
        app(prog_name="hmilkit")
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (HmilkitError, OSError) as error:
        print(f"error: {_as_text(str(error))}", file=sys.stderr)
        sys.exit(1)
    finally:
        log.removeHandler(handler)
