"""The part of an XML file that may have to be read again, and where its damaged records end."""

import re
from collections.abc import Iterator

from hmilkit.formats.streams import BLOCK_BYTES

_LOOK_AHEAD_BYTES = 16 * BLOCK_BYTES
"""How far past the damage a record's end tag is looked for."""
_TAG_BYTES = 4096
"""How far ahead input is fetched, so that no tag of a usual size is seen in halves."""
_ATTRIBUTES = rb"""(?:"[^"<]*+"|'[^'<]*+'|[^<>/]|/(?!>))*+"""
START_TAG = re.compile(rb"<([^\s<>/!?][^\s<>/]*+)%b(/?>)?" % _ATTRIBUTES)


class Window:
    """Input by its offset from the start of the file. It is fetched on demand, and held until released."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        self._held = bytearray()
        self.start = 0
        """The first offset that is held."""
        self._counted = 0
        self._line = 1
        self.end = 0
        """The offset after the last byte that has been fetched."""

    def fetch(self, offset: int) -> bool:
        """Whether the file goes on to `offset`."""
        while self.end <= offset and (block := next(self._blocks, None)) is not None:
            self._held += block
            self.end += len(block)
        return offset < self.end

    def release(self, offset: int) -> None:
        """Let go of all before `offset`."""
        self.line_at(offset)
        del self._held[: offset - self.start]
        self.start = offset

    def read(self, start: int, stop: int) -> bytes:
        """What has been fetched between two offsets."""
        return bytes(self._held[start - self.start : stop - self.start])

    def line_at(self, offset: int) -> int:
        """The number of the line that holds `offset`."""
        low, high = sorted((self._counted - self.start, offset - self.start))
        lines = self._held.count(b"\n", low, high)
        self._line += lines if offset > self._counted else -lines
        self._counted = offset
        return self._line

    def match(self, pattern: re.Pattern[bytes], offset: int) -> re.Match[bytes] | None:
        """A match at `offset`. Its groups are valid until the next release."""
        return pattern.match(self._held, offset - self.start)

    def search(self, pattern: re.Pattern[bytes], start: int, stop: int) -> tuple[int, int] | None:
        """The offsets of the first match between two offsets."""
        found = pattern.search(self._held, start - self.start, stop - self.start)
        return (self.start + found.start(), self.start + found.end()) if found else None

    def last_tag(self, offset: int) -> int:
        """Where the last tag before `offset` starts, or `offset` if none is held."""
        found = self._held.rfind(b"<", 0, offset - self.start)
        return offset if found < 0 else self.start + found

    def skip_to(self, pattern: re.Pattern[bytes], offset: int) -> int | None:
        """Where a short pattern next matches. What lies before that may be released."""
        while not (found := self.search(pattern, offset, self.end)):
            offset = max(offset, self.end - _TAG_BYTES)
            if not self.fetch(self.end):
                return None
            self.release(offset)
        return found[0]


def tag_pattern(local_name: bytes, opening: bytes = b"<") -> bytes:
    """The start of a tag with this local name, whatever its prefix."""
    return rb"%b(?:[^\s<>/:]++:)?%b(?=[\x00-\x20/><])" % (opening, re.escape(local_name))


class RecordEnds:
    """Pairs the start and end tags of one name without parsing. No stretch of the file is scanned twice."""

    def __init__(self, window: Window, local_name: bytes) -> None:
        self._window = window
        self._tags = re.compile(
            rb"<!--|<!\[CDATA\[|%b%b(?:/?>)?" % (tag_pattern(local_name, b"</?"), _ATTRIBUTES)
        )
        self._scanned = 0
        self._open: list[int] = []
        self._ends: dict[int, int] = {}
        self._unended: set[bytes] = set()

    def end_of(self, start: int, damage: int) -> int | None:
        """The offset after the record that starts at `start`, or None if it has no end tag."""
        if start >= self._scanned:
            self._scanned = start
            self._open = []
            self._ends = {}
        while start not in self._ends and self._scanned < damage + _LOOK_AHEAD_BYTES and self._scan_tag():
            pass
        return self._ends.get(start)

    def _scan_tag(self) -> bool:
        window = self._window
        more = window.fetch(self._scanned + 2 * _TAG_BYTES)
        found = window.search(self._tags, self._scanned, window.end)
        if more and (not found or found[1] == window.end):
            self._scanned = found[0] if found else window.end - _TAG_BYTES
            return window.fetch(window.end) or self._take(found)
        return self._take(found)

    def _take(self, found: tuple[int, int] | None) -> bool:
        if not found:
            self._scanned = self._window.end
            return False
        start, self._scanned = found
        tag = self._window.read(*found)
        if tag.startswith(b"<!"):
            self._pass_over(b"-->" if tag == b"<!--" else b"]]>")
        elif tag.endswith(b"/>"):
            self._ends[start] = self._scanned
        elif not tag.startswith(b"</"):
            self._open.append(start)
        elif self._open:
            self._ends[self._open.pop()] = self._scanned
        return True

    def _pass_over(self, closing: bytes) -> None:
        """A comment or CDATA section holds no tags, unless the damage is that it never ends."""
        if closing in self._unended:
            return
        window = self._window
        window.fetch(self._scanned + BLOCK_BYTES)
        if found := window.search(re.compile(re.escape(closing)), self._scanned, window.end):
            self._scanned = found[1]
        else:
            self._unended.add(closing)
