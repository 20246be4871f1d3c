"""A file on an HTTP server, as one stream. The server need not support ranges or state a length."""

import gzip
import io
import string
from base64 import b64encode
from http.client import HTTPException, HTTPResponse
from typing import Any, BinaryIO, cast
from urllib.parse import quote, unquote, urlsplit
from urllib.request import Request, urlopen

from hmilkit.formats.streams import borrowed

_IDLE_SECONDS = 300
_VERSIONS = ("ETag", "Last-Modified")


def open_url(url: str) -> BinaryIO:
    """The content at `url`, with the transfer's own compression undone."""
    body = _Body(url)
    stream = io.BufferedReader(body)
    if body.encoding == "identity":
        return stream
    if body.encoding not in ("gzip", "x-gzip"):
        stream.close()
        raise OSError(f"the server sent the encoding '{body.encoding}', which was not asked for")
    return borrowed(cast(BinaryIO, gzip.open(stream)), None)


class _Body(io.RawIOBase):
    """A reply's body. Where it breaks off, it goes on from there if the server can vouch for the rest."""

    _reply: HTTPResponse | None = None

    def __init__(self, url: str) -> None:
        self._url = url
        self._reply = _get(url, {"Accept-Encoding": "gzip"})
        headers = self._reply.headers
        self.encoding = headers.get("Content-Encoding", "identity").lower()
        self._version = next(filter(None, map(headers.get, _VERSIONS)), None)
        self._position = self._resumed_at = 0
        if self._reply.status == 206:
            raise OSError("the server sent only a part of the file")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        assert self._reply
        try:
            data = self._reply.read1(len(buffer))
            if not data and self._reply.length:
                raise ConnectionError
        except (OSError, HTTPException):
            if not self._resume():
                raise OSError(f"the transfer broke off after {self._position:,} bytes") from None
            return self.readinto(buffer)
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def _resume(self) -> bool:
        assert self._reply
        if not self._version or self.encoding != "identity" or self._position == self._resumed_at:
            return False
        self._resumed_at = self._position
        self._reply.close()
        self._reply = _get(self._url, {"Range": f"bytes={self._position}-", "If-Range": self._version})
        headers = self._reply.headers
        size = headers.get("Content-Range", "").rpartition("/")[2]
        rest = f"bytes {self._position}-{int(size) - 1}/{size}" if size.isdecimal() else ""
        return headers.get("Content-Range") == rest and self._version in map(headers.get, _VERSIONS)

    def close(self) -> None:
        if self._reply:
            self._reply.close()
        super().close()


def _get(url: str, headers: dict[str, str]) -> HTTPResponse:
    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    path, query = (quote(text, string.punctuation) for text in (parts.path, parts.query))
    bare = parts._replace(netloc=host, path=path, query=query).geturl()
    request = Request(bare, headers=headers | {"User-Agent": "hmilkit"})
    if login:
        request.add_unredirected_header(
            "Authorization", f"Basic {b64encode(unquote(login).encode()).decode()}"
        )
    return cast(HTTPResponse, urlopen(request, timeout=_IDLE_SECONDS))
