"""The members of zip and tar archives, as streams. No member is unpacked to disk."""

import io
import os
import posixpath
import re
import tarfile
import weakref
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, BinaryIO, Self, cast

from hmilkit.formats.streams import BLOCK_BYTES, decompressed

SUFFIX = re.compile(r"\.(zip|tgz|tbz2?|txz|tzst|tar(\.(gz|gzip|bz2|xz|zst|zstd))?)\Z", re.IGNORECASE)


def is_archive(name: str | None) -> bool:
    """Whether a file's name says that it is an archive."""
    return bool(name and SUFFIX.search(name))


def is_damage(error: Exception) -> bool:
    """Whether an archive's content is at fault, and not the disk that holds it."""
    return not (isinstance(error, MemoryError) or getattr(error, "errno", None))


@dataclass
class _Handle:
    """An open archive. One pass hands it from member to member."""

    reader: Any
    closing: ExitStack


class Archive(ABC):
    """A local archive.

    Attributes:
        members: The entry of each regular file, by its name. Of equal names the last counts.
        others: The names of links and of other entries that hold no plain content.
        damage: Why the list of members ends early, if it does.
    """

    def __init__(self, path: str, copy: Any = None) -> None:
        self.members: dict[str, Any] = {}
        self.others: set[str] = set()
        self.damage: Exception | None = None
        self._path = os.path.abspath(path)
        self._state = self._present_state()
        self._idle: list[_Handle] = []
        weakref.finalize(self, _close, self._idle, copy)
        try:
            with open(path, "rb") as file:
                for name, entry in self._entries(file):
                    name = posixpath.normpath("/" + name).lstrip("/")
                    if entry is None:
                        self.others.add(name)
                    else:
                        self.members[name] = entry
        except Exception as error:  # each compression has errors of its own
            if not is_damage(error):
                raise
            self.damage = error

    @staticmethod
    def of(name: str) -> Callable[..., "Archive"]:
        """The class for an archive of this name."""
        return _Zip if name.lower().endswith(".zip") else _Tar

    @abstractmethod
    def in_order(self, names: list[str]) -> list[str]:
        """Members in the order in which they are read."""

    def open(self, name: str, is_last: bool) -> BinaryIO:
        """A member's content. The archive stays open for the next member, unless this one `is_last`."""
        handle = self._idle.pop() if self._idle else self._new_handle()
        try:
            read = self._reader_of(self.members[name], handle)
        except BaseException:
            handle.closing.close()
            raise
        release = handle.closing.close if is_last else lambda: self._idle.append(handle)
        return cast(BinaryIO, _Member(read, release))

    def _new_handle(self) -> _Handle:
        if self._present_state() != self._state:
            raise OSError("the archive has changed since it was first read")
        with ExitStack() as closing:
            reader = self._opened(closing.enter_context(open(self._path, "rb")))
            return _Handle(reader, closing.pop_all())

    def _present_state(self) -> tuple[int, int]:
        status = os.stat(self._path)
        return status.st_size, status.st_mtime_ns

    @abstractmethod
    def _entries(self, file: BinaryIO) -> Iterator[tuple[str, Any]]: ...

    @abstractmethod
    def _opened(self, file: BinaryIO) -> Any: ...

    @abstractmethod
    def _reader_of(self, entry: Any, handle: _Handle) -> Callable[[int], bytes]: ...


def _close(handles: list[_Handle], copy: Any) -> None:
    for handle in handles:
        handle.closing.close()
    if copy:
        copy.close()


class _Member(io.BufferedIOBase):
    """It cannot seek, since going back would decompress everything again."""

    def __init__(self, read: Callable[[int], bytes], release: Callable[[], None]) -> None:
        self._read = read
        self._release = release

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        if size is None or size < 0:
            return b"".join(iter(self.read1, b""))
        return self._read(size)

    def read1(self, size: int = -1) -> bytes:
        return self._read(BLOCK_BYTES if size < 0 else size)

    def close(self) -> None:
        if not self.closed:
            self._release()
        super().close()


class _Zip(Archive):
    def in_order(self, names: list[str]) -> list[str]:
        return sorted(names)

    def _entries(self, file: BinaryIO) -> Iterator[tuple[str, Any]]:
        for entry in zipfile.ZipFile(file).infolist():
            name = entry.filename.replace("\\", "/")
            is_link = entry.external_attr >> 28 == 0o12
            if not name.endswith("/"):
                yield name, None if is_link else entry

    def _opened(self, file: BinaryIO) -> Any:
        return zipfile.ZipFile(file)

    def _reader_of(self, entry: zipfile.ZipInfo, handle: _Handle) -> Callable[[int], bytes]:
        if entry.flag_bits & 1:
            raise OSError("it is encrypted; unpack the archive first")
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # others have no bound
            raise OSError("it is not compressed with deflate; unpack the archive first")
        member: Any = None

        def read(size: int) -> bytes:
            nonlocal member
            member = member or handle.reader.open(entry)
            return member.read(size)

        return read


class _Header(tarfile.TarInfo):
    """tarfile would take a damaged or missing header for the archive's end."""

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> Self:
        try:
            return super().frombuf(buf, encoding, errors)
        except tarfile.HeaderError as error:
            if buf == bytes(tarfile.BLOCKSIZE):
                raise
            raise tarfile.ReadError(str(error)) from None


class _Forward:
    """Lets tarfile pass over content in a stream that cannot seek."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._position = 0

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        if self._stream.seekable():
            self._position = self._stream.seek(position)
        while self._position < position and self.read(position - self._position):
            pass

    def read(self, size: int) -> bytes:
        data = self._stream.read(min(size, BLOCK_BYTES))
        self._position += len(data)
        return data


class _Tar(Archive):
    def in_order(self, names: list[str]) -> list[str]:
        return sorted(names, key=self.members.__getitem__)

    def _entries(self, file: BinaryIO) -> Iterator[tuple[str, Any]]:
        stream = self._opened(file)
        archive: Any = tarfile.TarFile(fileobj=stream, tarinfo=_Header, encoding="utf-8")
        while entry := archive.next():
            archive.members.clear()
            if not entry.isdir():
                is_plain = entry.isreg() and not entry.issparse()
                yield entry.name, (entry.offset_data, entry.size) if is_plain else None
        while padding := stream.read(BLOCK_BYTES):  # a compression's checksum is at its end
            if padding.count(0) < len(padding):
                raise tarfile.ReadError("more data follows the end of the archive")

    def _opened(self, file: BinaryIO) -> Any:
        return _Forward(decompressed(file)[1])

    def _reader_of(self, entry: tuple[int, int], handle: _Handle) -> Callable[[int], bytes]:
        start, length = entry
        if handle.reader.tell() > start:  # left by another pass
            handle.closing.close()
            vars(handle).update(vars(self._new_handle()))
        stream = handle.reader

        def read(size: int) -> bytes:
            if stream.tell() < start:
                stream.seek(start)
            left = start + length - stream.tell()
            data = stream.read(min(size, left))
            if size and left and not data:
                raise EOFError("the archive is cut short")
            return data

        return read
