"""The options that spread a command over cores or a cluster."""

from typing import Annotated

from typer import Option

Jobs = Annotated[
    int | None, Option("--jobs", "-j", help="How many processes work; -1 for one per core.", metavar="N")
]
Engine = Annotated[str | None, Option(help="Where the work is done. [default: local]", metavar="local|ray")]
Address = Annotated[
    str | None, Option(help="A Ray cluster to join. By default a local one starts.", metavar="HOST:PORT")
]
