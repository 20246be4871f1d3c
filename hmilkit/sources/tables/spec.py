"""Which tables there are, and how they are linked."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from hmilkit.display import closest, printable
from hmilkit.errors import LimitError, ReadError
from hmilkit.files import FilePath
from hmilkit.limits import MAX_DEPTH
from hmilkit.sources.places import is_url
from hmilkit.sources.side_files import DESCRIPTION_SUFFIX

_SETTINGS = ("file", "format", "records", "time", "many", "one")
_LINK_SETTINGS = ("on", "last")


@dataclass(frozen=True, eq=False)
class Table:
    """One table, with those that are nested in its rows."""

    title: str
    """Its name in messages, such as "[many.orders]"."""
    source: Any
    reading: dict[str, str]
    time: str | Literal[False] | None
    """False where the user said that it has none."""
    children: tuple["Table", ...]
    key: str = ""
    """Where its rows go in a row of its parent."""
    many: bool = False
    own: tuple[str, ...] = ()
    """The columns that must equal the parent's `parent`."""
    parent: tuple[str, ...] = ()
    last: int | None = None

    def walk(self) -> Iterator["Table"]:
        """This table and all below it, parents first."""
        yield self
        for child in self.children:
            yield from child.walk()


class Tables:
    """Related tables as a source, with a document for each row of the first.

    Args:
        description: The path of a `.tables.toml` file, a mapping with the same content, or other `Tables`.
            In a mapping, a frame or a list of dicts can stand for a file.
        **settings: Those of the first table, such as `file=new_rows`. They replace the description's.
    """

    def __init__(
        self, description: "FilePath | Mapping[str, Any] | Tables | None" = None, /, **settings: Any
    ) -> None:
        self.file: str | None = None
        self._settings: dict[str, Any]
        if isinstance(description, Tables):
            self._settings = description._settings | settings
        elif isinstance(description, str | os.PathLike):
            self.file = os.fspath(description)
            self._settings = _parsed(self.file) | settings
        else:
            self._settings = {**(description or {}), **settings}
        self.is_file_alone = bool(self.file) and all(
            name == "file" and isinstance(value, str | os.PathLike) for name, value in settings.items()
        )
        """Whether the file and the names of the tables' files say all that there is to say."""
        try:
            self.first = _table(self._settings, ())
        except ReadError as error:
            raise type(error)(printable(f"{self.file}: {error}" if self.file else str(error))) from None

    def __repr__(self) -> str:
        return f"Tables({printable(self.file or ', '.join(table.title for table in self.first.walk()))})"


def is_tables(source: Any) -> bool:
    """Whether a source is `Tables`, or the name of a description."""
    if isinstance(source, str | os.PathLike):
        return os.fsdecode(source).lower().endswith(DESCRIPTION_SUFFIX)
    return isinstance(source, Tables)


def _parsed(file: str) -> dict[str, Any]:
    try:
        return _located(tomllib.loads(Path(file).read_text("utf-8-sig")), os.path.dirname(file))
    except OSError as error:
        raise ReadError(printable(f"cannot open {file}: {error.strerror}")) from None
    except (ValueError, RecursionError) as error:
        raise ReadError(printable(f"{file} is not valid TOML: {error}")) from None


def _located(settings: Any, folder: str) -> Any:
    """`settings`, with the files that they name from `folder`."""
    if not isinstance(settings, dict):
        return settings
    located = dict(settings)
    if "file" in settings:
        located["file"] = _in_folder(settings["file"], folder)
    for kind in ("many", "one"):
        if isinstance(settings.get(kind), dict):
            located[kind] = {key: _located(child, folder) for key, child in settings[kind].items()}
    return located


def _in_folder(name: Any, folder: str) -> Any:
    if isinstance(name, list):
        return [_in_folder(each, folder) for each in name]
    if not isinstance(name, str) or is_url(name):
        return name
    return os.path.join(folder, os.path.expanduser(name))


def _table(settings: Any, place: tuple[str, ...]) -> Table:
    """`place` is the table's heading in TOML, such as ("many", "orders")."""
    title = f"[{'.'.join(place)}]" if place else "the first table"
    if len(place) > MAX_DEPTH:
        raise LimitError(f"the tables are nested deeper than the limit of {MAX_DEPTH // 2}")
    _check_settings(settings, title, (*_SETTINGS, *_LINK_SETTINGS) if place else _SETTINGS)
    children = tuple(
        _table(child, (*place, kind, str(key)))
        for kind in ("many", "one")
        for key, child in settings.get(kind, {}).items()
    )
    if both := settings.get("many", {}).keys() & settings.get("one", {}).keys():
        raise ReadError(f"{title} has both a many and a one named '{min(both)}'")
    reading = {name: settings[name] for name in ("format", "records") if name in settings}
    link = _link(settings, place, title) if place else {}
    return Table(title, settings["file"], reading, settings.get("time"), children, **link)


def _check_settings(settings: Any, title: str, known: tuple[str, ...]) -> None:
    if not isinstance(settings, Mapping):
        raise ReadError(f"{title} must be a table of settings, as below [many.orders] or [one.shop]")
    for name, value in settings.items():
        if name not in known:
            raise ReadError(f"{title} has no setting '{name}'; closest: {closest(str(name), known)}")
        if name in ("many", "one") and not isinstance(value, Mapping):
            raise ReadError(f"{title}: each table in {name} needs a name, as in [{name}.orders]")
        if name in ("format", "records") and not isinstance(value, str):
            raise ReadError(f"{title}: {name} must be text")
        if name == "time" and not (value is False or value is None or (value and isinstance(value, str))):
            raise ReadError(f"{title}: time must be the name of a column, or false")
    source = settings.get("file")
    if source is None:
        raise ReadError(f'{title} needs a file, as in file = "orders.csv"')
    if isinstance(source, Iterator):
        raise ReadError(f"{title} is read at each pass, so it must be a file, a frame or a list")
    if any(map(is_tables, source if isinstance(source, list | tuple) else [source])):
        raise ReadError(f"{title} must be one table: nest others in it with many and one")


def _link(settings: Mapping[str, Any], place: tuple[str, ...], title: str) -> dict[str, Any]:
    on = settings.get("on")
    sides = on if isinstance(on, Mapping) else {"own": on, "parent": on}
    own = _names(sides.get("own"))
    parent = _names(sides.get("parent"))
    if not own or len(own) != len(parent) or len(sides) != 2:
        raise ReadError(
            f'{title} needs on: a column, a list of columns, or {{ own = "customer", parent = "id" }} '
            "with as many columns on each side"
        )
    last = settings.get("last")
    if last is not None and (type(last) is not int or last < 1):
        raise ReadError(f"{title}: last must be a whole number from 1")
    if last and not settings.get("time"):
        raise ReadError(f"{title}: last needs a time, which tells the latest rows")
    return {"key": place[-1], "many": place[-2] == "many", "own": own, "parent": parent, "last": last}


def _names(columns: Any) -> tuple[str, ...]:
    names = tuple(columns) if isinstance(columns, list | tuple) else (columns,)
    return names if all(isinstance(name, str) for name in names) else ()
