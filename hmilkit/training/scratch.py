"""A folder for one run's files, which is removed when the run ends or, after a kill, by the next run."""

import secrets
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Self

from filelock import FileLock

_PREFIX = "hmilkit-scratch-"


class Scratch:
    """The folder is made at first use, in `parent` or else where the system keeps temporary files."""

    def __init__(self, parent: Path | None) -> None:
        self._parent = parent
        self._lock: FileLock | None = None

    @property
    def folder(self) -> Path:
        """The folder. A lock beside it tells other runs that it is in use."""
        if self._lock is None:
            parent = self._parent or Path(tempfile.gettempdir())
            _remove_abandoned(parent)
            self._lock = FileLock(parent.resolve() / f"{_PREFIX}{secrets.token_hex(8)}.lock")
            self._lock.acquire()
            Path(self._lock.lock_file).with_suffix("").mkdir(0o777 if self._parent else 0o700)
        return Path(self._lock.lock_file).with_suffix("")

    def __enter__(self) -> Self:
        if self._parent:
            _remove_abandoned(self._parent)
        return self

    def __exit__(self, *_: object) -> None:
        if self._lock is not None:
            self._lock.release()
            _remove(Path(self._lock.lock_file))


def _remove_abandoned(parent: Path) -> None:
    for lock in parent.glob(f"{_PREFIX}*.lock"):
        if lock.with_suffix("").is_dir():  # it is made only once its lock is held
            with suppress(OSError), FileLock(lock, blocking=False):
                _remove(lock)


def _remove(lock: Path) -> None:
    shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
    lock.unlink(missing_ok=True)
