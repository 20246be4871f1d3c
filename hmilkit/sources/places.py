"""Turns paths, globs, folders, URLs, bytes and file objects into streams that can be opened."""

import glob
import io
import os
import re
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO

from hmilkit.chunks.skipped import log
from hmilkit.display import closest, printable
from hmilkit.errors import ReadError
from hmilkit.formats.streams import COMPRESSION_SUFFIXES, borrowed

_URL = re.compile(r"[\w+.-]+(://|::)")


@dataclass(frozen=True)
class Source:
    """One file, or something like one."""

    label: str
    """Its name in messages."""
    file: str | None
    """Its name for `$file`: from the folder or glob that found it, else its base name."""
    open: Callable[[], BinaryIO]
    one_shot: bool = False
    path: str | None = None
    """Its path, if it is a regular local file that was given by name."""


def suffix_of(name: str | None) -> str:
    """The suffix that tells a file's format: ".json" for "a.JSON.gz"."""
    stem, suffix = os.path.splitext((name or "").lower())
    return os.path.splitext(stem)[1] if suffix in COMPRESSION_SUFFIXES else suffix


def from_bytes(data: bytes | bytearray | memoryview, label: str = "<bytes>") -> Source:
    """Raw input that is already in memory."""
    return Source(label, None, partial(io.BytesIO, data))


def from_stream(stream: Any) -> Source:
    """An open file, from its present position. It is left open."""
    if isinstance(stream, io.StringIO):
        return from_bytes(stream.read().encode(errors="surrogatepass"), "<text>")
    stream = getattr(stream, "buffer", stream)
    if getattr(stream, "closed", False):
        raise ReadError("the file object is closed")
    start = stream.tell() if hasattr(stream, "seekable") and stream.seekable() else None
    name = getattr(stream, "name", None)
    label = name if isinstance(name, str) and name else "<stream>"
    file = None if label.startswith("<") else os.path.basename(label)
    return Source(label, file, partial(borrowed, stream, start), one_shot=start is None)


def from_name(name: str, suffixes: Collection[str]) -> list[Source]:
    """The files that `name` stands for, sorted. A folder gives those with one of `suffixes`."""
    if name == "-":
        return [from_stream(sys.stdin)]
    if _URL.match(name) and not os.path.exists(name):
        return _from_url(name, suffixes)
    path = name if os.path.exists(name) else os.path.expanduser(name)
    if os.path.exists(path) and not os.path.isdir(path):
        return [_local(path, os.path.basename(path))]
    root = path if os.path.isdir(path) else _fixed_part(path)
    found = [path] if os.path.isdir(path) else glob.glob(path, recursive=True)
    files = {file for match in found for file in _expand(match, suffixes)}
    if not files:
        raise _nothing_at(name, path)
    return [_local(file, os.path.relpath(file, root or ".")) for file in sorted(files)]


def _local(path: str, file: str) -> Source:
    one_shot = os.path.exists(path) and not os.path.isfile(path)
    return Source(path, file, partial(open, path, "rb"), one_shot, None if one_shot else path)  # type: ignore[arg-type]


def _fixed_part(pattern: str) -> str:
    return os.path.dirname(re.split(r"[*?\[]", pattern)[0])


def _expand(path: str, suffixes: Collection[str]) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    files = []
    for folder, folders, names in os.walk(path, onerror=_refuse_folder, followlinks=True):
        folders[:] = [name for name in folders if not _is_hidden(name)]
        files += [os.path.join(folder, name) for name in names]
    return _data_files(files, path, suffixes)


def _refuse_folder(error: OSError) -> None:
    raise ReadError(printable(f"cannot list {error.filename}: {error.strerror}"))


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "_SUCCESS")


def _data_files(files: list[str], folder: str, suffixes: Collection[str]) -> list[str]:
    """Those with one of `suffixes` or, if there is none, all of them."""
    files = [file for file in files if not any(map(_is_hidden, file[len(folder) :].split("/")))]
    known = [file for file in files if suffix_of(file) in suffixes]
    if known and len(known) < len(files):
        others = sorted(set(files) - set(known))
        names = ", ".join(map(os.path.basename, others[:5]))
        log.warning(printable(f"{folder}: left out {len(others):,} file(s) with other suffixes: {names}"))
    return known or files


def _nothing_at(name: str, path: str) -> ReadError:
    if name.lstrip().startswith(("{", "<")):
        return ReadError("a str source is a path; pass raw text as bytes, as in text.encode()")
    if os.path.isdir(path):
        return ReadError(f"the folder {printable(name)} holds no files")
    if glob.has_magic(path):
        return ReadError(f"no file matches {printable(name)}")
    folder, base = os.path.split(path)
    near = closest(base, glob.glob("*", root_dir=folder or "."))
    return ReadError(f"{printable(name)}: no such file" + (f"; closest: {near}" if near else ""))


def _from_url(url: str, suffixes: Collection[str]) -> list[Source]:
    import fsspec

    label = re.sub(r"(?<=://)[^/@]*@", "", url.split("?")[0])  # a password or signature stays out of messages
    try:
        system, path = fsspec.core.url_to_fs(url)
        if "*" in path.split("?")[0]:
            root, files = _fixed_part(path), [file for file in system.glob(path) if system.isfile(file)]
        elif system.isfile(path):
            return [Source(label, os.path.basename(label.split("::")[0]), partial(system.open, path, "rb"))]
        else:
            root, files = path, _data_files(system.find(path), path, suffixes)
    except Exception as error:  # each file system has errors of its own
        raise ReadError(printable(f"cannot open {label}: {error}".replace(url, label))) from None
    if not files:
        raise ReadError(f"no file matches {printable(label)}")
    return [
        Source(system.unstrip_protocol(file), os.path.relpath(file, root), partial(system.open, file, "rb"))
        for file in sorted(files)
    ]
