"""What a file is called, whichever way its source was spelled."""

import os
from functools import cache

from hmilkit.sources.archives import SUFFIX


class FileName(str):
    """A file's path below the folder that holds all the files, which is the same wherever that folder is."""

    spelled: str
    """Its absolute path or its URL, with links as they were given."""
    real: str
    """The same, with no link to a folder."""
    shown: str
    """Its path from the working folder, or its absolute path if it lies outside."""

    @property
    def base(self) -> str:
        """Its name without any folder."""
        return self.spelled.rpartition("/")[2]

    @property
    def folder(self) -> str | None:
        """The name of its folder. An archive counts as a folder with its name, less the suffix."""
        name = self.spelled.rpartition("/")[0].rpartition("/")[2]
        return SUFFIX.sub("", name) or None


def names_of(files: list[str | None]) -> list[FileName | None]:
    """The name of each of a source's files, from its absolute path or URL."""
    if not any(files):
        return [None] * len(files)
    real_folder = cache(_real_folder)
    real = {}
    for file in filter(None, files):
        folder, slash, base = file.rpartition(os.sep)
        real[file] = _with_slashes(real_folder(folder + slash) + base)
    shared = os.path.commonprefix(list(real.values())).rfind("/") + 1  # noqa: RUF071
    here = _working_folder()

    def name_of(file: str) -> FileName:
        name = FileName(real[file][shared:])
        name.spelled = _with_slashes(file)
        name.real = real[file]
        name.shown = real[file].removeprefix(here)
        return name

    return [name_of(file) if file else None for file in files]


def _real_folder(folder: str) -> str:
    return os.path.join(os.path.realpath(folder), "") if os.path.isabs(folder) else folder


def _working_folder() -> str:
    try:
        return _with_slashes(os.path.join(os.getcwd(), ""))
    except OSError:  # it has been removed
        return ""


def _with_slashes(path: str) -> str:
    return path.replace(os.sep, "/")
