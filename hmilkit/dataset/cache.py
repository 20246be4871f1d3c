"""Keeps a data set for later runs, as a folder: its windows, and a JSON file that describes them.

The folder's name has two digests: of the paths and options, and of the state of the sources. It appears by a
rename, once it is whole. The JSON file is named by its own checksum, and lists those of the windows.
"""

import json
import logging
import os
import shutil
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np

import hmilkit
from hmilkit.dataset.dataset import Dataset
from hmilkit.dataset.storage import Storage
from hmilkit.dataset.supervision import Supervision
from hmilkit.dataset.targets import Targets
from hmilkit.dataset.windows import Windows
from hmilkit.errors import PluginError
from hmilkit.formats.contract import ReadOptions
from hmilkit.leaves.extractor import Extractor
from hmilkit.plugin.registry import default_registry
from hmilkit.sources.reader import Documents

_VERSION = 3
_PLAIN = ("documents", "distinct", "group", "time", "notes")
log = logging.getLogger("hmilkit")


class CacheEntry:
    """The place in the storage's cache for these files, made into a data set with these `options`."""

    def __init__(self, storage: Storage, files: list[str], options: object) -> None:
        names = [(os.fspath(file), os.path.abspath(file)) for file in files]
        states = [(each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in map(os.stat, files)]
        leaves = [(leaf.name, leaf.version) for leaf in default_registry().components("leaf").values()]
        self._storage = storage
        self._slot = f"hmilkit-{_digest(names, options)}"
        self._folder = (
            storage.parent / f"{self._slot}-{_digest(states, leaves, hmilkit.__version__, _VERSION)}"
        )

    def load(self) -> Dataset | None:
        """The data set, if it is there, current and whole."""
        for description in self._folder.glob("*.description"):
            content = description.read_bytes()
            if description.stem == str(crc32(content)):
                stored = json.loads(content)
                files = {self._folder / name: checksum for name, checksum in stored["files"].items()}
                if all(file.exists() and crc32(file.read_bytes()) == own for file, own in files.items()):
                    return _described(stored, files)
            log.warning("%s is damaged, so the source is read again", self._folder)
        return None

    def keep(self, dataset: Dataset) -> Dataset:
        """Put the data set in the cache, in place of what was read from an earlier state."""
        try:
            stored = {name: getattr(dataset, name).to_json() for name in ("extractor", "targets", "reading")}
        except PluginError as error:
            log.warning("nothing is kept in the cache: %s", error)
            return dataset
        files = dataset.windows.files or dict([dataset.windows.sample.write(self._storage.new_file())])
        stored |= {name: getattr(dataset, name) for name in _PLAIN} | {"keys": dataset.keys.tolist()}
        content = json.dumps(stored | {"files": {file.name: own for file, own in files.items()}}).encode()
        staged = self._storage.folder / "entry"
        staged.mkdir()
        (staged / f"{crc32(content)}.description").write_bytes(content)
        for file in files:
            file.rename(staged / file.name)
        for outdated in self._storage.parent.glob(f"{self._slot}-*"):
            if outdated != self._folder or not self.load():
                shutil.rmtree(outdated, ignore_errors=True)
        with suppress(OSError):  # another run has just kept the same
            staged = staged.rename(self._folder)
        moved = {staged / file.name: checksum for file, checksum in files.items()}
        return replace(dataset, windows=Windows(dataset.windows.sample, moved))


def entry_for(
    documents: Documents, supervision: Supervision, choices: dict[str, Any], storage: Storage
) -> CacheEntry | None:
    """The entry for a source, unless there is no cache or a change in the source could not be noticed."""
    if storage.cache is None:
        return None
    in_memory = supervision.has_sequence or not isinstance(supervision.labels, str | os.PathLike | None)
    if (files := documents.local_files()) is None or in_memory:
        log.warning(
            "nothing is kept in the cache: that needs local files, with labels at a path or in a table file"
        )
        return None
    options = documents.options, documents.options.descriptor, replace(supervision, labels=None), choices
    return CacheEntry(storage, [*files, *filter(None, [supervision.labels])], (options, storage.memory))


def _described(stored: dict[str, Any], files: dict[Path, int]) -> Dataset:
    extractor = Extractor.from_json(stored["extractor"])
    return Dataset(
        extractor,
        Targets.from_json(stored["targets"]),
        Windows.in_files(extractor.layout, files),
        keys=np.array(stored["keys"]),
        reading=ReadOptions.from_json(stored["reading"]),
        **{name: stored[name] for name in _PLAIN},
    )


def _digest(*parts: object) -> str:
    return sha256(ascii(parts).encode()).hexdigest()[:20]
