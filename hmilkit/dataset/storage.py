"""Where the data of one `fit` lives: in memory, or in a folder that is removed when the run ends.

After a kill, the next run that writes there removes it.
"""

import errno
import secrets
import shutil
import tempfile
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Self

from filelock import FileLock

from hmilkit.distributed.engine import Engine
from hmilkit.errors import HmilkitError
from hmilkit.files import FilePath

DEFAULT_MEMORY_MB = 1024
_WINDOWS_IN_MEMORY = 8
_SMALLEST_WINDOW = 2**20
_PREFIX = "hmilkit-scratch-"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Storage(ExitStack):
    """Use it in a `with` block. Files go to `cache`, or else where the system keeps temporary ones."""

    def __init__(self, engine: Engine, cache: FilePath | None, memory_mb: float | None) -> None:
        memory_mb = DEFAULT_MEMORY_MB if memory_mb is None else memory_mb
        if not (isinstance(memory_mb, int | float) and memory_mb > 0):
            raise HmilkitError(f"memory_mb must be positive, not {memory_mb!r}")
        super().__init__()
        self.engine = engine
        self.memory = memory_mb * 2**20
        self.window_bytes = max(self.memory / _WINDOWS_IN_MEMORY, _SMALLEST_WINDOW)
        self.cache = None if cache is None else Path(cache).expanduser().resolve()
        self.parent = self.cache or Path(tempfile.gettempdir()).resolve()

    @cached_property
    def folder(self) -> Path:
        """The run's own folder, made at first use. A lock beside it tells other runs that it is in use."""
        _remove_abandoned(self.parent)
        lock = self.parent / f"{_PREFIX}{secrets.token_hex(8)}.lock"
        self.callback(_remove, lock)
        self.enter_context(FileLock(lock))
        lock.with_suffix("").mkdir(0o777 if self.cache else 0o700)
        return lock.with_suffix("")

    def spool(self) -> IO[bytes]:
        """A file with no name, which is in memory until it passes the size of a window."""
        return self.enter_context(tempfile.SpooledTemporaryFile(int(self.window_bytes), dir=str(self.parent)))

    def new_file(self) -> Path:
        """A name for a file of examples. No format has its suffix, so a cache may lie among the documents."""
        return self.folder / f"{secrets.token_hex(8)}.examples"

    def __enter__(self) -> Self:
        if self.cache:
            self.cache.mkdir(parents=True, exist_ok=True)
            _remove_abandoned(self.cache)
        return self

    def __exit__(self, *details: Any) -> None:
        error = details[1]
        with suppress(OSError):  # closing a file on a full disk
            super().__exit__(*details)
        if isinstance(error, OSError) and error.errno in _NO_ROOM:
            raise HmilkitError(
                f"cannot write in {self.parent}: {error.strerror}; give --cache a folder with more room"
            ) from None


def _remove_abandoned(parent: Path) -> None:
    for lock in parent.glob(f"{_PREFIX}*.lock"):
        if lock.with_suffix("").is_dir():  # it is made only once its lock is held
            with suppress(OSError), FileLock(lock, blocking=False):
                _remove(lock)


def _remove(lock: Path) -> None:
    shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
    lock.unlink(missing_ok=True)
