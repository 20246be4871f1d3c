"""Finds a file's row in a table whose keys are paths."""

import posixpath
import re
from collections.abc import Iterator, Mapping

from hmilkit.display import printable
from hmilkit.errors import LabelError
from hmilkit.sources.archives import SUFFIX
from hmilkit.sources.file_names import FileName

_OUTWARD = re.compile(r"^(\.\./|/|~/)+")


class FileKeys:
    """A key is any tail of a file's path, with or without suffixes. The longest that fits counts.

    Files in one folder that differ only in their suffixes may share a row.
    """

    def __init__(self, rows: Mapping[str, int], table: str) -> None:
        self._table = table
        self._rows = {_plain(key): row for key, row in rows.items()} | dict(rows)
        self._most_parts = max((key.count("/") + 1 for key in self._rows), default=1)
        self._owners: dict[int, FileName] = {}
        self._last: tuple[FileName | None, int | None] = None, None

    def row_of(self, file: FileName) -> int | None:
        """The row for a file, or None. A key that has fitted a file in another folder is an error."""
        if file is not self._last[0]:
            key = next(filter(self._rows.__contains__, self._spellings(file)), None)
            self._last = file, None if key is None else self._claimed(key, file)
        return self._last[1]

    def _claimed(self, key: str, file: FileName) -> int:
        owner = self._owners.setdefault(self._rows[key], file)
        if posixpath.dirname(owner.real) != posixpath.dirname(file.real):
            message = f"{self._table}: the key '{key}' fits both {owner.shown} and {file.shown}"
            raise LabelError(f"{printable(message)}; give the keys with their folders")
        return self._rows[key]

    def _spellings(self, file: FileName) -> Iterator[str]:
        names = dict.fromkeys([file.base, posixpath.splitext(file.base)[0], file.base.partition(".")[0]])
        places = [path.split("/")[-self._most_parts : -1] for path in {file.spelled: 0, file.real: 0}]
        places += [[SUFFIX.sub("", folder) for folder in folders] for folders in places]
        for depth in reversed(range(self._most_parts)):
            for name in filter(None, names):
                for folders in places:
                    yield "/".join([*folders[max(len(folders) - depth, 0) :], name])


def _plain(key: str) -> str:
    return _OUTWARD.sub("", posixpath.normpath(key.replace("\\", "/")))
