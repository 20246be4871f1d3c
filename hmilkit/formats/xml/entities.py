"""HTML's named characters, such as `&nbsp;`, which many XML files use without declaring them."""

import re
from collections.abc import Iterable, Iterator
from html.entities import html5

_DECLARED = re.compile(rb"<!ENTITY\s+(\w+)\s")
_NAME = rb"&(?!(?:amp|lt|gt|quot|apos);)(\w{2,32});"
_REFERENCE = re.compile(_NAME)
_CLOSERS = {b"<![CDATA[": b"]]>", b"<!--": b"-->"}
_TOKEN = re.compile(rb"<!\[CDATA\[.*?(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)|" + _NAME, re.DOTALL)
_UNFINISHED = re.compile(rb"(?:[<&][^<&>;]*|[\]-]{1,2})\Z")
_LONGEST_TOKEN = 128


def with_html_characters(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """UTF-8 with those names as numeric references, except in CDATA and where the file declares its own."""
    speller = _Speller()
    held = b""
    for block in blocks:
        text = held + block
        unfinished = _UNFINISHED.search(text, max(0, len(text) - _LONGEST_TOKEN))
        cut = unfinished.start() if unfinished else len(text)
        held = text[cut:]
        yield speller.spelled(text[:cut])
    yield speller.spelled(held)


class _Speller:
    def __init__(self) -> None:
        self._declared: set[bytes] = set()
        self._opener = b""
        """That of the CDATA section or comment in which the last text ended."""

    def spelled(self, text: bytes) -> bytes:
        if not (self._opener or b"<!" in text or _REFERENCE.search(text)):
            return text
        self._declared.update(_DECLARED.findall(text))
        opener = self._opener
        self._opener = b""
        return _TOKEN.sub(self._replacement, opener + text)[len(opener) :]

    def _replacement(self, token: re.Match[bytes]) -> bytes:
        if name := token[1]:
            characters = None if name in self._declared else html5.get(f"{name.decode()};")
            return b"".join(b"&#%d;" % ord(each) for each in characters) if characters else token[0]
        if token.end() == len(token.string):
            for opener, closer in _CLOSERS.items():
                if token[0].startswith(opener) and not token[0].endswith(closer, len(opener)):
                    self._opener = opener
        return token[0]
