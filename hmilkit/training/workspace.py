"""Where the data of one `fit` lives: in memory, in temporary files or in a cache."""

import secrets
from collections.abc import Callable
from pathlib import Path

from hmilkit.distributed.engine import Engine
from hmilkit.errors import HmilkitError
from hmilkit.files import FilePath
from hmilkit.sources.reader import Documents
from hmilkit.training.cache import description_of, entry_for
from hmilkit.training.corpus import Corpus
from hmilkit.training.gathering import Recipe, gather
from hmilkit.training.packing import SUFFIX, Packer, RecordWriter
from hmilkit.training.scratch import Scratch

DEFAULT_MEMORY_MB = 64
_WINDOWS_IN_MEMORY = 4


class Workspace(Scratch):
    """Use it in a `with` block, whose end removes the temporary files."""

    def __init__(self, engine: Engine, cache: FilePath | None, memory_mb: float | None) -> None:
        memory_mb = DEFAULT_MEMORY_MB if memory_mb is None else memory_mb
        if not (isinstance(memory_mb, int | float) and memory_mb > 0):
            raise HmilkitError(f"memory_mb must be positive, not {memory_mb!r}")
        self.engine, self.memory = engine, memory_mb * 2**20
        self.window_bytes = self.memory / _WINDOWS_IN_MEMORY
        self.cache = None if cache is None else Path(cache).expanduser().resolve()
        if self.cache:
            self.cache.mkdir(parents=True, exist_ok=True)
        super().__init__(self.cache)

    def new_file(self) -> Path:
        """A name for a temporary Arrow file."""
        return self.folder / f"{secrets.token_hex(8)}{SUFFIX}"

    def corpus(self, documents: Documents, recipe: Recipe, report: Callable[[int], None]) -> Corpus:
        """The labelled documents of a source. `report` gets how many have been read."""
        entry = entry_for(self.cache, documents, recipe) if self.cache else None
        if (corpus := entry.load() if entry else None) is None:
            with RecordWriter(self.new_file) as writer:
                corpus = gather(documents, recipe, self.engine, 0 if entry else self.memory, writer, report)
                if entry:
                    writer.write(Packer().record(description_of(corpus, documents)))
            if entry and not documents.skipped.unread:  # a later run must meet the damage too
                entry.keep(corpus)
        if corpus.file and sum(corpus.sizes) <= self.memory:
            corpus.held = [shard.part() for shard in corpus.stored()]
        corpus.note_unlabelled()
        return corpus

    def discard(self, corpus: Corpus) -> None:
        """Free the disk that a corpus takes, unless it is in the cache."""
        if corpus.file and corpus.file.parent != self.cache:
            corpus.file.unlink()
