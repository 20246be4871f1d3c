"""Users' text made safe for a terminal, trees drawn in text, and views for notebooks."""

from collections.abc import Callable, Sequence
from difflib import get_close_matches
from typing import Any, TypeVar

T = TypeVar("T")

NOTEBOOK_VIEWS: dict[str, Callable[[Any], str]] = {}
"""What draws an object as HTML. The package's root fills it in, since pages are a higher layer."""


def printable(text: str) -> str:
    """`text` with control characters written as escapes, so that a terminal shows them as text."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def counted(count: int, noun: str) -> str:
    """Such as "1 document" or "1,200 documents"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def closest(wanted: str, known: Sequence[str]) -> str:
    """The few names in `known` most like `wanted`, joined for a message."""
    return ", ".join(map(printable, get_close_matches(wanted, known, n=4, cutoff=0.3) or known[:4]))


def draw_tree(root: T, label: Callable[[T], str], children: Callable[[T], Sequence[T]]) -> str:
    """One line per node, with branches."""
    lines = []
    stack = [(root, "", "")]
    while stack:
        node, branch, indent = stack.pop()
        lines.append(branch + printable(label(node)))
        for from_last, child in enumerate(reversed(children(node))):
            stack.append(
                (child, indent + ("├─ " if from_last else "└─ "), indent + ("│  " if from_last else "   "))
            )
    return "\n".join(lines)
