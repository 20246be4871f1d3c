"""Keeps the garbage collector out of parsing."""

import gc
from collections.abc import Callable
from typing import Any, TypeVar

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
