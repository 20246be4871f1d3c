"""Stored files: atomic writing that spares inputs and other kinds of file, and reading with checks."""

import json
import os
import re
import secrets
import stat
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from hmilkit.display import printable
from hmilkit.errors import HmilkitError, MissingExtraError, ModelFileError, PluginError, ProviderError

T = TypeVar("T")
FilePath = str | os.PathLike[str]
Identity = tuple[int, int]
"""A regular file's device and inode, which all its names and links share."""

MODEL = "hmilkit-model"
CHECKPOINT = "hmilkit-checkpoint"
ONNX = "hmilkit-onnx"
REPORT = "hmilkit-report"
RESULTS = "results"
_STARTS = {
    MODEL: rb'(?s).{8}\{"__metadata__":\{"hmilkit":"\w+ \{\\"format\\": \\"hmilkit-model',
    CHECKPOINT: rb'(?s).{4}\0{4}\{"(__metadata__":\{"hmilkit"|.*"learner\.)',
    ONNX: rb"(?s)\x08.\x12\x07pytorch",
    REPORT: rb"(?s)<!doctype html>.*content=\"default-src 'none'; img-src data:;",
}
_SUFFIXES = {".hmil": MODEL, ".onnx": ONNX}
_STORED_JSON = re.compile(rb'(?s)(?:\xef\xbb\xbf)?\s*\{.*?"format":\s*"(hmilkit-\w+)"')

_outputs: ContextVar[tuple[tuple[Identity, str], ...]] = ContextVar("outputs", default=())


def identity_of(file: FilePath | int) -> Identity | None:
    """The identity of what a path or file descriptor leads to, if that is a regular file."""
    try:
        status = os.stat(file)
    except (OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def identity_of_stream(stream: Any) -> Identity | None:
    """As `identity_of`, for an open file."""
    try:
        return identity_of(stream.fileno())
    except (AttributeError, OSError, ValueError):
        return None


@contextmanager
def writing(output: FilePath | None, kind: str) -> Iterator[None]:
    """Fail now if `output` cannot be written, and inside the block when it is opened as an input."""
    if output is not None:
        check_writable(output, kind)
    with reserving(None if output is None else identity_of(output), str(output)):
        yield


@contextmanager
def reserving(identity: Identity | None, name: str) -> Iterator[None]:
    """Inside the block, fail when the file of this identity is opened as an input."""
    token = _outputs.set((*_outputs.get(), (identity, name)) if identity else _outputs.get())
    try:
        yield
    finally:
        _outputs.reset(token)


def check_inputs(identities: Collection[Identity | None]) -> None:
    """Refuse to read files of which one is the output of the work under way."""
    for identity, name in _outputs.get():
        if identity in identities:
            raise HmilkitError(f"cannot write {printable(name)}: it is one of the inputs")


def check_input(path: FilePath) -> None:
    """As `check_inputs`, for one path."""
    check_inputs([identity_of(path)])


def check_writable(path: FilePath, kind: str | None = None) -> None:
    """Fail now if `path` could not be written later.

    A `kind` replaces only an empty file or one of that kind. `RESULTS` look like data, and spare only models.
    """
    target = Path(path)
    if target.is_dir():
        raise HmilkitError(f"cannot write {target}: it is a folder")
    if not target.parent.is_dir():
        raise HmilkitError(f"cannot write {target}: the folder {target.parent} does not exist")
    if not (kind and target.is_file() and target.stat().st_size):
        return
    found = _kind_of(target)
    fits = found not in (MODEL, ONNX) if kind == RESULTS else found == kind
    if not fits:
        what = f"is a {found} file" if found else f"exists and is not a {kind} file"
        advice = "choose another name, or remove it if it is not one of the inputs"
        raise HmilkitError(f"cannot write {printable(str(target))}: it {what}; {advice}")


def _kind_of(path: Path) -> str | None:
    """By its first bytes or else its suffix, so that a damaged file can be replaced."""
    with path.open("rb") as stream:
        head = stream.read(4096)
    if stored := _STORED_JSON.match(head):
        return stored[1].decode()
    by_content = (kind for kind, start in _STARTS.items() if re.match(start, head))
    return next(by_content, _SUFFIXES.get(path.suffix.lower()))


@contextmanager
def atomic_write(path: FilePath, kind: str | None = None) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block ends without an error."""
    check_writable(path, kind)
    if Path(path).exists() and not Path(path).is_file():  # a pipe or device must not be replaced
        yield Path(path)
        return
    target = Path(path).resolve()
    scratch = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        scratch.touch(mode=target.stat().st_mode if target.exists() else 0o666)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_json(path: FilePath, content: dict[str, Any]) -> None:
    """Write a JSON file that people can edit."""
    with atomic_write(path, content["format"]) as scratch:
        scratch.write_text(json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False), "utf-8")


def read_json(path: FilePath, name: str, version: int, build: Callable[[dict[str, Any]], T]) -> T:
    """Build an object from a JSON file of the stored format `name`."""
    with opening(path, name):
        return build(checked(json.loads(Path(path).read_bytes()), name, version))


def checked(stored: dict[str, Any], name: str, version: int) -> dict[str, Any]:
    """`stored`, if it is in the format `name` and this release can read its version."""
    if stored["format"] != name:
        raise ValueError(f"it is a {stored['format']} file")
    if stored["version"] > version:
        raise ModelFileError(
            f"this {name} file has version {stored['version']}, and this release reads up to {version}: "
            "upgrade hmilkit"
        )
    return stored


@contextmanager
def opening(path: FilePath, name: str) -> Iterator[None]:
    """Turn whatever goes wrong while reading a stored file into a `ModelFileError` that names it."""
    if not Path(path).is_file():
        raise ModelFileError(f"cannot open {path}: no such file")
    check_input(path)
    try:
        yield
    except (PluginError, MissingExtraError, ModelFileError, ProviderError):
        raise
    except Exception as error:
        cause = printable(f"{type(error).__name__}: {error}")[:160]
        raise ModelFileError(f"{path} is damaged or is not a {name} file ({cause})") from error
