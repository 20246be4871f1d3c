"""Paths: a subset of JSONPath, used for targets, drops, overrides, reports and errors."""

import json
import re
from collections.abc import Collection, Sequence
from enum import Enum
from functools import lru_cache, reduce
from operator import is_not

from hmilkit.display import closest, printable
from hmilkit.errors import PathError
from hmilkit.tree.documents import TEXT_KEY, Document, Elements
from hmilkit.tree.embedded import by_name, json_in, pair_keys_of
from hmilkit.tree.typed_values import untyped


class Wild(Enum):
    """The steps that are neither a key nor an index."""

    ITEMS = "[*]"
    VALUES = ".*"
    KEYS = ".*~"
    DESCEND = ".."


Step = str | int | Wild
Path = tuple[Step, ...]
ROOT: Path = ()

FILE = "$file"
"""Names a document's file. It is never a feature."""
FOLDER = "$folder"
"""Names the folder of a document's file. It is never a feature."""

_BARE_KEY = re.compile(r"[\w@#:\-]+")
_STEP = re.compile(
    r"""(?P<wild>\.?\[\*\]|\.\*~?|\.(?=\.[^.]))
      | \.?\[(?P<index>-?\d+)\]
      | \.?\[(?P<quoted>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")\]
      | \.(?P<bare>[^.\[\]]+)""",
    re.VERBOSE,
)


@lru_cache(maxsize=1024)
def parse_path(text: str) -> Path:
    """The steps of `upnp[*].name`, `['a.b']`, `deps.*`, `..hash` or `outcomes[0]`."""
    rest = text[1:] if re.match(r"\$($|[.\[])", text) else text if text[:1] in (".", "[") else f".{text}"
    steps: list[Step] = []
    while rest:
        match = _STEP.match(rest)
        if match is None:
            raise PathError(
                f"cannot read the path '{printable(text)}' at '{printable(rest)}'; "
                "write it like a.b[*].c, or ['a.b'] for a key with dots or brackets"
            )
        if match["wild"]:
            steps.append(Wild.DESCEND if match["wild"] == "." else Wild(match["wild"].replace(".[", "[")))
        elif match["index"]:
            steps.append(int(match["index"]))
        else:
            steps.append(match["bare"] or _unquote(match["quoted"]))
        rest = rest[match.end() :]
    return tuple(steps)


def _unquote(quoted: str) -> str:
    def character(escape: re.Match[str]) -> str:
        return json.loads(f'"{escape[0]}"') if len(escape[1]) > 1 or escape[1] in "bfnrt" else escape[1]

    return re.sub(r"\\(u[0-9a-fA-F]{4}|.)", character, quoted[1:-1])


def format_path(path: Path) -> str:
    """The text that `parse_path` reads back as `path`. Control characters are escaped."""
    text = "".join(map(_format_step, path)).replace("...", "..")
    return (text if text.startswith("..") else text.removeprefix(".")) or "$"


def _format_step(step: Step) -> str:
    if isinstance(step, Wild):
        return step.value
    if isinstance(step, int):
        return f"[{step}]"
    if _BARE_KEY.fullmatch(step):
        return f".{step}"
    escaped = re.sub(r"(['\\])", r"\\\1", step)
    safe = (c if (c.isprintable() and c != ".") or ord(c) > 0xFFFF else _escape(c, escaped) for c in escaped)
    return f"['{''.join(safe)}']"


def _escape(character: str, key: str) -> str:
    return character if character == "." and "..." not in key else f"\\u{ord(character):04x}"


def is_list_step(step: Step) -> bool:
    """Whether `step` enters a list."""
    return step is Wild.ITEMS or isinstance(step, int)


def without_list_steps(path: Path) -> Path:
    """`path` as typed by someone who does not say where the lists are."""
    return tuple(step for step in path if not is_list_step(step) and step != TEXT_KEY)


def before_first_bag(path: Path) -> Path:
    """The part of `path` that leads to its first list or wildcard, or all of it."""
    if path[:1] == (Wild.DESCEND,):
        return path
    bags = (at for at, step in enumerate(path) if is_list_step(step) or step is Wild.VALUES)
    return path[: next(bags, None)]


def advance(patterns: frozenset[Path], step: Step) -> frozenset[Path]:
    """What is left of each pattern after `step`. An empty remainder is a match."""
    if not patterns:
        return patterns
    descending, after = _by_first_step(patterns)
    any_key = after.get(Wild.VALUES, ()) if isinstance(step, str) else ()
    return descending.union(after.get(step, ()), any_key)


@lru_cache(maxsize=256)
def _by_first_step(patterns: frozenset[Path]) -> tuple[frozenset[Path], dict[Step, list[Path]]]:
    """The patterns that start with `..`, and what follows each step that a pattern can take first."""
    descending = frozenset(pattern for pattern in patterns if pattern[:1] == (Wild.DESCEND,))
    after: dict[Step, list[Path]] = {}
    for pattern in patterns:
        if steps := pattern[pattern in descending :]:
            after.setdefault(steps[0], []).append(steps[1:])
    return descending, after


def first_steps(patterns: frozenset[Path]) -> Collection[Step] | None:
    """The only steps that `advance` can take, or None if a wildcard takes any."""
    descending, after = _by_first_step(patterns)
    return None if descending or Wild.VALUES in after else after.keys()


def matches(pattern: Path, path: Path) -> bool:
    """Whether `pattern` names exactly `path`."""
    return ROOT in reduce(advance, path, frozenset([pattern]))


def resolve(text: str, paths: Collection[Path], role: str) -> list[Path]:
    """The `paths` that `text` names, or an error with the closest ones.

    If nothing matches exactly, list steps are ignored: `tags` then finds `tags[*]`.
    """
    pattern = parse_path(text)
    if Wild.VALUES not in pattern and pattern in paths:
        return [pattern]
    loose = without_list_steps(pattern)
    found = sorted((path for path in paths if matches(pattern, path)), key=lambda path: path != pattern)
    found = found or [path for path in paths if matches(loose, without_list_steps(path))]
    if not found:
        raise no_match(text, paths, role)
    return found


def no_match(text: str, paths: Collection[Path], role: str) -> PathError:
    """The error for a path that names nothing."""
    near = closest(text, [format_path(path) for path in paths if path])
    return PathError(f"{role} '{printable(text)}' matches no path" + (f"; closest: {near}" if near else ""))


def select(document: Document, path: Path) -> Document:
    """The value at `path`, or None. A wildcard, or a key applied to a list, gives a list of matches.

    A step also enters JSON held in text, and takes a name from a list of names and values.
    """
    return _selected(document, path)[0]


def _selected(document: Document, path: Path) -> tuple[Document, bool]:
    """The value, and whether a list was entered by name."""
    found = [document]
    many = False
    took_name = False
    for at, step in enumerate(path):
        if (
            len(found) == 1
            and type(only := found[0]) is dict
            and only.get(step) is not None
            and type(step) is str
        ):
            found = [only[step]]
            continue
        if step != TEXT_KEY:
            found = [
                _opened(value) if type(value) is str or not is_list_step(step) else value for value in found
            ]
        if isinstance(step, str):
            named = [value if at == 0 and isinstance(value, dict) else _named(value, step) for value in found]
            took_name = took_name or any(map(is_not, named, found))
            found = named
        many = many or isinstance(step, Wild) or (isinstance(step, str) and any(map(_is_bag, found)))
        found = [child for value in found for child in _children(value, step) if child is not None]
        if not found and not many:
            return None, took_name
    values = [value for value in map(_unwrapped, found) if value is not None]
    if many:
        return values, took_name
    return values[0] if values else None, took_name


def _opened(value: Document) -> Document:
    """The JSON that `value` holds as its text, or else `value`."""
    text = _unwrapped(value) if isinstance(value, Elements | dict) else value
    opened = json_in(text) if isinstance(text, str) else None
    if opened is None:
        return value
    element = value[0] if isinstance(value, Elements) else value
    if isinstance(element, dict) and len(element) > 1:
        return element | opened if isinstance(opened, dict) else value
    return opened


def _named(value: Document, key: str) -> Document:
    """A list of pairs as an object, unless `key` is one that its items have."""
    items = value if isinstance(value, list | tuple) else [value]
    if any(isinstance(item, dict) and key in item for item in items) or not (pair := pair_keys_of(items)):
        return value
    if items is not value and not pair.is_pair(value):
        return value
    named = by_name(items, pair)
    return named if key in named or len(items) > 1 or items is value else value


def select_all(documents: Sequence[Document], path: Path) -> list[Document]:
    """`select` for each document, without the wrapping of databases' exports."""
    if len(path) == 1 and type(path[0]) is str and set(map(type, documents)) == {dict}:
        values = [document.get(path[0]) for document in documents]
        if {Elements, dict, list}.isdisjoint(map(type, values)):
            return values
        return [untyped(_unwrapped(value)) for value in values]
    selected = [_selected(document, path) for document in documents]
    are_names = any(took_name and not isinstance(value, list) for value, took_name in selected)
    return [
        None if are_names and isinstance(value, list) and not value else untyped(value)
        for value, _ in selected
    ]


def _is_bag(value: Document) -> bool:
    return isinstance(value, list | tuple) and not (isinstance(value, Elements) and len(value) == 1)


def _children(value: Document, step: Step) -> Sequence[Document]:
    is_list = isinstance(value, list | tuple)
    if step is Wild.DESCEND:
        return _descendants(value)
    if is_list_step(step):
        items = value if is_list else () if value is None else [value]
        return items[step : step + 1 or None] if isinstance(step, int) else items
    if is_list:
        return [child for item in value for child in _children(item, step)]
    if not isinstance(value, dict):
        return ()
    if isinstance(step, str):
        return [value[step]] if step in value else ()
    return list(value if step is Wild.KEYS else value.values())


def _descendants(value: Document) -> list[Document]:
    """`value` and all inside it, in document order. A list stands aside for its items."""
    found = []
    stack = [value]
    while stack:
        value = _opened(stack.pop())
        if isinstance(value, list | tuple):
            stack += reversed(value)
        else:
            found.append(value)
            stack += reversed(value.values()) if isinstance(value, dict) else ()
    return found


def _unwrapped(value: Document) -> Document:
    """A selected value without XML's wrapping."""
    if isinstance(value, Elements):
        return _unwrapped(value[0]) if len(value) == 1 else [_unwrapped(item) for item in value]
    return value[TEXT_KEY] if isinstance(value, dict) and TEXT_KEY in value else value
