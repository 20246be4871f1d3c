"""Keeps the garbage collector out of parsing, and uses it to measure depth."""

import gc
from collections.abc import Callable
from typing import Any, TypeVar

from hmilkit.limits import MAX_DEPTH

T = TypeVar("T")


def uncollected(parse: Callable[..., T], *arguments: Any, **options: Any) -> T:
    """Call `parse` with the collector paused: documents hold no cycles, so walking them frees nothing."""
    if not gc.isenabled():
        return parse(*arguments, **options)
    gc.disable()
    try:
        return parse(*arguments, **options)
    finally:
        gc.enable()


def within_depth(documents: list[Any]) -> list[Any]:
    """Freshly parsed `documents`, or `RecursionError` if one is past the depth limit.

    The collector lists what containers hold several times faster than a parser made them.
    """
    level = documents
    for _ in range(MAX_DEPTH + 1):
        if not (level := gc.get_referents(*level)):
            return documents
    raise RecursionError
