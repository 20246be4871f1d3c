"""Turns paths, globs, folders, URLs, bytes and file objects into streams that can be opened."""

import glob
import io
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from fnmatch import filter as matching
from functools import partial
from typing import Any, BinaryIO

from hmilkit.display import closest, printable
from hmilkit.errors import ReadError
from hmilkit.files import Identity, identity_of, identity_of_stream
from hmilkit.formats.streams import borrowed, suffix_of
from hmilkit.sources import side_files
from hmilkit.sources.archives import Archive, is_archive
from hmilkit.sources.partitions import partition_of

_URL = re.compile(r"[\w+.-]+(://|::)")
_WEB = re.compile(r"https?://", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    """One file, or something like one."""

    label: str
    """Its name in messages."""
    file: str | None
    """Where it is, whole: an absolute path or a URL. An archive counts as a folder."""
    open: Callable[[], BinaryIO]
    one_shot: bool = False
    path: str | None = None
    """Its path, if it is a regular local file that was given by name."""
    identity: Identity | None = None
    """That of the local file that holds it, however that was reached."""
    partition: dict[str, str] = field(default_factory=dict)
    """The keys and texts in the names of its folders."""
    archive: Archive | None = None
    """The archive that holds it, whose `path` and `identity` it has."""
    damage: str | None = None
    """If it stands for the unreadable rest of an archive, the cause."""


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
    file = None if label.startswith("<") else os.path.abspath(label)
    reopen = partial(borrowed, stream, start)
    return Source(label, file, reopen, one_shot=start is None, identity=identity_of_stream(stream))


def is_url(name: str) -> bool:
    """Whether `name` starts with a scheme, or is a chain of them."""
    return bool(_URL.match(name))


def from_name(name: str, suffixes: Collection[str]) -> list[Source]:
    """The files that `name` stands for, sorted. A folder gives those with one of `suffixes`."""
    if name == "-":
        return [from_stream(sys.stdin)]
    if is_url(name) and not os.path.exists(name):
        return _from_url(name, suffixes)
    path = name if os.path.exists(name) else os.path.expanduser(name)
    if os.path.exists(path) and not os.path.isdir(path):
        return [_local(path, os.path.basename(path))]
    root = path if os.path.isdir(path) else _fixed_part(path)
    found = [path] if os.path.isdir(path) else glob.glob(path, recursive=True)
    files = {
        file
        for match in found
        if not side_files.is_bookkeeping(match[len(root) :])
        for file in _expand(match, suffixes)
    }
    if not files:
        raise _nothing_at(name, path)
    listed = sorted(files) if os.path.isdir(path) else side_files.matched_files(sorted(files), root, suffixes)
    side_files.refuse_logged_tables(listed, root, _glob_in)
    return [_local(file, file[len(root) :].lstrip(os.sep)) for file in listed]


def unpacked(sources: list[Source], suffixes: Collection[str]) -> list[Source]:
    """`sources`, with the members of each archive in its place. They are chosen as a folder's files are."""
    found = []
    for source in sources:
        is_closed = is_archive(source.file) and not source.archive
        if is_closed and suffix_of(source.file) not in suffixes:  # a plugin may read such files itself
            found += _members(source, suffixes)
        else:
            found.append(source)
    return found


def _members(source: Source, suffixes: Collection[str]) -> list[Source]:
    try:
        archive = _archive_of(source)
    except Exception as error:  # each file system has errors of its own
        raise ReadError(f"cannot open {printable(source.label)}: {failure_of(error, source.label)}") from None
    root = source.label + "/"
    links = {name for name in archive.others if not side_files.is_hidden(name)}
    side_files.note_left_out(source.label, links, "that are links or special files")
    files = side_files.data_files([root + name for name in archive.members], source.label, suffixes)
    names = archive.in_order([file[len(root) :] for file in files])
    if not (names or archive.damage):
        raise ReadError(f"the archive {printable(source.label)} holds no files")
    others = [name for name in archive.members if not name.endswith(".parquet")]
    side_files.refuse_logged_tables(files, root, partial(_glob_among, others, root))
    member = partial(Source, path=source.path, identity=source.identity, archive=archive)
    members = [
        member(
            label=root + name,
            file=f"{source.file}/{name}",
            open=partial(archive.open, name, name is names[-1]),
            partition=source.partition | partition_of(name, name),
        )
        for name in names
    ]
    if archive.damage:
        members.append(
            replace(source, one_shot=False, archive=archive, damage=failure_of(archive.damage, source.label))
        )
    return members


def _archive_of(source: Source) -> Archive:
    """An archive that is no local file is fetched once, since its list of members is read first."""
    kind = Archive.of(str(source.file))
    if source.path:
        return kind(source.path)
    with ExitStack() as on_failure:
        copy = on_failure.enter_context(tempfile.NamedTemporaryFile())
        with source.open() as stream:
            shutil.copyfileobj(stream, copy)
        copy.flush()
        archive = kind(copy.name, copy)
        on_failure.pop_all()
    return archive


def _glob_among(others: list[str], root: str, folder: str, pattern: str) -> list[str]:
    return matching(others, os.path.join(glob.escape(folder[len(root) :]), pattern))


def failure_of(error: Exception, name: str) -> str:
    """The cause of a failure to open or read `name`, with no URL in it, since one may hold a secret."""
    cause = getattr(error, "strerror", None) or str(error).replace(name, "").strip() or type(error).__name__
    return printable(re.sub(r"\w+://\S+", "<URL>", cause))[:300]


def _local(path: str, below: str) -> Source:
    identity = identity_of(path)
    one_shot = identity is None and os.path.exists(path)
    reopen: Any = partial(open, path, "rb")
    partition = partition_of(path, below)
    return Source(
        path, os.path.abspath(path), reopen, one_shot, None if one_shot else path, identity, partition
    )


def _fixed_part(pattern: str) -> str:
    return os.path.dirname(re.split(r"[*?\[]", pattern)[0])


def _glob_in(folder: str, pattern: str) -> list[str]:
    return glob.glob(pattern, root_dir=folder or ".")


def _expand(path: str, suffixes: Collection[str]) -> list[str]:
    return side_files.data_files(list(_walk(path, ())), path, suffixes) if os.path.isdir(path) else [path]


def _walk(folder: str, above: tuple[str, ...]) -> Iterator[str]:
    """The files below `folder`. A link back to a folder `above` would repeat them."""
    if (real := os.path.realpath(folder)) in above:
        return
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        raise ReadError(printable(f"cannot list {folder}: {error.strerror}")) from None
    for entry in entries:
        if not entry.is_dir():
            yield entry.path
        elif not side_files.is_hidden(entry.name):
            yield from _walk(entry.path, (*above, real))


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
    label = _without_secrets(url)
    if _WEB.match(url) and "*" not in label:
        return [_on_web(url, os.path.basename(label))]
    try:
        sources = _through_fsspec(url, label, suffixes)
    except ReadError:
        raise
    except Exception as error:  # each file system has errors of its own
        raise ReadError(f"cannot open {printable(label)}: {failure_of(error, url)}") from None
    if not sources:
        raise ReadError(f"no file matches {printable(label)}")
    return sources


def _without_secrets(url: str) -> str:
    """A password or signature stays out of messages."""
    return re.sub(r"(?<=://)[^/]*@", "", url.split("?")[0])


def _on_web(url: str, below: str) -> Source:
    from hmilkit.sources.web import open_url

    label = _without_secrets(url)
    return Source(label, label, partial(open_url, url), partition=partition_of(label, below))


def _through_fsspec(url: str, label: str, suffixes: Collection[str]) -> list[Source]:
    from fsspec.core import url_to_fs
    from fsspec.implementations.local import LocalFileSystem

    system, path = url_to_fs(url)
    if isinstance(system, LocalFileSystem):
        return from_name(path, suffixes)
    is_glob = "*" in path.split("?")[0]
    if not is_glob and system.isfile(path):
        name = os.path.basename(label.split("::")[0])
        return [_remote(system, path, name, label, url)]
    if is_glob:
        root = _fixed_part(path)
        matches = (file for file in system.glob(path) if not side_files.is_bookkeeping(file[len(root) :]))
        files = side_files.matched_files(list(filter(system.isfile, matches)), root, suffixes)
    else:
        root = path
        files = side_files.data_files(system.find(path), path, suffixes)
    named = {file: os.path.relpath(file, root or ".") for file in sorted(files)}
    if _WEB.match(url):
        return [_on_web(file, name) for file, name in named.items()]
    side_files.refuse_logged_tables(files, root, lambda folder, log: system.glob(os.path.join(folder, log)))
    return [_remote(system, file, name, system.unstrip_protocol(file), url) for file, name in named.items()]


def _remote(system: Any, path: str, below: str, label: str, url: str) -> Source:
    """A chain such as `zip://*.xml::scans.zip` or `simplecache::file://...` may end in a local file."""
    from fsspec.core import split_protocol

    identity = None
    file = _without_secrets(system.unstrip_protocol(path))
    if "::" in url:
        outer = url.rpartition("::")[2]
        protocol, last = split_protocol(outer)
        if protocol in (None, "file", "local"):
            outer = os.path.abspath(os.path.expanduser(last))
            identity = identity_of(outer) or identity_of(path)
            file = os.path.abspath(path)
        if url.startswith(("zip://", "tar://")):
            file = f"{_without_secrets(outer)}/{path}"
    reopen = partial(system.open, path, "rb")
    return Source(label, file, reopen, identity=identity, partition=partition_of(path, below))
