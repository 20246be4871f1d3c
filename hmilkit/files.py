"""Atomic file writing."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hmilkit.errors import HmilkitError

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
