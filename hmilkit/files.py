"""Stored files: atomic writing, and reading with version checks."""

import json
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from hmilkit.display import printable
from hmilkit.errors import HmilkitError, MissingExtraError, ModelFileError, PluginError

T = TypeVar("T")
FilePath = str | os.PathLike[str]


def check_writable(path: FilePath) -> None:
    """Fail now if `path` could not be written later."""
    target = Path(path)
    if target.is_dir():
        raise HmilkitError(f"cannot write {target}: it is a folder")
    if not target.parent.is_dir():
        raise HmilkitError(f"cannot write {target}: the folder {target.parent} does not exist")


@contextmanager
def atomic_write(path: FilePath) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block ends without an error."""
    check_writable(path)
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
    with atomic_write(path) as scratch:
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
    try:
        yield
    except (PluginError, MissingExtraError, ModelFileError):
        raise
    except Exception as error:
        cause = printable(f"{type(error).__name__}: {error}")[:160]
        raise ModelFileError(f"{path} is damaged or is not a {name} file ({cause})") from error
