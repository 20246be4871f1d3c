"""Fills the templates."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hmilkit.display import printable
from hmilkit.files import REPORT, FilePath, atomic_write


def render(template: str, script: str | None = None, **content: Any) -> str:
    """A page whose policy forbids all requests, and any script but the file `script`."""
    code = (files(__package__) / "templates" / script).read_text("utf-8") if script else ""
    allowed = f"'sha256-{b64encode(sha256(code.encode()).digest()).decode()}'" if script else "'none'"
    return _environment().get_template(template).render(content, code=Markup(code), allowed=allowed)


def save_page(path: FilePath, page: str) -> None:
    """Write a page atomically."""
    with atomic_write(path, REPORT) as scratch:
        scratch.write_text(page, "utf-8")


def shown(text: str, longest: int = 80) -> str:
    """Text from the data, short and with no invisible characters."""
    return printable(text if len(text) <= longest else f"{text[: longest - 1]}…")


def number(value: float | None) -> str:
    """Whole numbers in full, and others to four digits."""
    if value is None:
        return "undefined"
    return f"{value:,.0f}" if abs(value) < 1e15 and (abs(value) >= 1000 or value % 1 == 0) else f"{value:.4g}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "shown": shown}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment
