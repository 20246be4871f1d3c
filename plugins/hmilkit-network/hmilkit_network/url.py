"""URLs, by their host, path and query."""

from dataclasses import dataclass
from typing import ClassVar

import hmilkit as hk
from hmilkit_network.claims import BESIDE_BUILT_INS, holds, matching
from hmilkit_network.parts import PartsLeaf

# Past the scheme, every pattern matches at its first try or gives up within one pass, so time is linear.
_SCHEME = "[A-Za-z][A-Za-z0-9+.-]*://"
_TO_HOST = f"^{_SCHEME}(?:[^/?#]*@)?"
_HOST = r"\[[^\]/?#]*\]|[^/?#:]*"
_TO_PATH = f"^{_SCHEME}[^/?#]*"
_SEGMENT = "((?:/[^/?#]*)?)"
_is_url = matching(rf"{_SCHEME}[^ \t\r\n]+\Z")


@dataclass
class UrlLeaf(PartsLeaf):
    """Eight parts of a URL. A user name, a password and the values in a query are never read."""

    name = "url"
    strength = 0.4  # the text leaf beside it already sees these parts as words
    patterns: ClassVar[dict[str, str]] = {
        "scheme": f"^({_SCHEME})",
        "host": f"{_TO_HOST}({_HOST})",
        "domain": rf"{_TO_HOST}(?:[^/?#:.]*\.(?=[^/?#:.]*\.))*({_HOST})",
        "port": f"{_TO_HOST}(?:{_HOST})((?::[0-9]{{1,5}})?)",
        "folder": _TO_PATH + _SEGMENT,
        "file": f"{_TO_PATH}(?:[^?#]*(?=/))?{_SEGMENT}",
        "extension": rf"{_TO_PATH}(?:[^?#]*(?=\.[^/?#.]*(?![^?#])))?((?:\.[^/?#.]*)?)",
        "query": rf"^{_SCHEME}[^?#]*((?:\?[^=&#]*(?==))?)",
    }

    @classmethod
    def suitability(cls, values: hk.Values) -> hk.Suitability | None:
        # The built-in text leaf stays, for the words that no part covers.
        return hk.Suitability(BESIDE_BUILT_INS, "URLs") if holds(values, _is_url) else None
