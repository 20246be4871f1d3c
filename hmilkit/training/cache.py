"""Keeps a corpus for later runs, as one Arrow file: the shards, and then a record that describes them.

The file's name has three digests: of the paths and options, of the state of the sources, and of its own
content. It appears by a rename, once it is whole.
"""

import logging
import os
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from zlib import crc32

import hmilkit
from hmilkit.formats.contract import ReadOptions
from hmilkit.schema.schema import Schema
from hmilkit.sources.reader import Documents
from hmilkit.training.corpus import Corpus
from hmilkit.training.gathering import Recipe
from hmilkit.training.packing import SUFFIX, Packed, mapped

_VERSION = 2
log = logging.getLogger("hmilkit")


class CacheEntry:
    """The place in `folder` for one source, read in one way."""

    def __init__(self, folder: Path, files: list[str], options: ReadOptions, recipe: Recipe) -> None:
        files = [*files, *filter(None, [recipe.labels])]
        names = [(os.fspath(file), os.path.abspath(file)) for file in files]
        states = [(each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in map(os.stat, files)]
        self._folder = folder
        self._slot = f"hmilkit-{_digest(names, options, options.descriptor, replace(recipe, labels=None))}"
        self._stem = f"{self._slot}-{_digest(states, hmilkit.__version__, _VERSION)}"

    def load(self) -> Corpus | None:
        """The corpus, if it is there, current and whole."""
        for file in self._folder.glob(f"{self._stem}-*{SUFFIX}"):
            if file == self._named(file):
                return _corpus_in(file)
            log.warning("%s is damaged, so the source is read again", file)
        return None

    def keep(self, corpus: Corpus) -> None:
        """Move the corpus's file into the cache, in place of what was read from an earlier state."""
        assert corpus.file
        with corpus.file.open("rb+") as written:
            os.fsync(written.fileno())
        corpus.file = corpus.file.replace(self._named(corpus.file))
        for outdated in set(self._folder.glob(f"{self._slot}-*{SUFFIX}")) - {corpus.file}:
            outdated.unlink(missing_ok=True)

    def _named(self, file: Path) -> Path:
        checksum = 0
        with file.open("rb") as content:
            while block := content.read(1 << 22):
                checksum = crc32(block, checksum)
        return self._folder / f"{self._stem}-{checksum:08x}{SUFFIX}"


def entry_for(folder: Path, documents: Documents, recipe: Recipe) -> CacheEntry | None:
    """The entry for a source, unless a change in it could not be noticed."""
    in_memory = recipe.has_sequence or not isinstance(recipe.labels, str | os.PathLike | None)
    if (files := documents.local_files()) is None or in_memory:
        log.warning(
            "nothing is kept in the cache: that needs local files, with labels at a path or in a table file"
        )
        return None
    return CacheEntry(folder, files, documents.options, recipe)


def _corpus_in(file: Path) -> Corpus:
    records = mapped(file)
    stored = Packed(records.get_batch(records.num_record_batches - 1)).header
    corpus = Corpus(file=file, sizes=stored["sizes"], unlabelled=stored["unlabelled"])
    corpus.schema, corpus.reading = (
        Schema.from_json(stored["schema"]),
        ReadOptions.from_json(stored["reading"]),
    )
    for shard in corpus.stored():
        corpus.documents.append(len(shard.keys))
        corpus.tally.add(shard.labels())
    if stored["skipped"]:
        log.warning("%s", stored["skipped"])
    return corpus


def description_of(corpus: Corpus, documents: Documents) -> dict[str, object]:
    """The header of the file's last record."""
    return {
        "sizes": corpus.sizes,
        "unlabelled": corpus.unlabelled,
        "schema": corpus.schema.to_json(),
        "reading": corpus.reading.to_json(),
        "skipped": str(documents.skipped or ""),
    }


def _digest(*parts: object) -> str:
    return sha256(ascii(parts).encode()).hexdigest()[:20]
