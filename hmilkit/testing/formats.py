"""Checks for a `FormatCase`. They read real files through `hmilkit.read`."""

import gzip
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from hmilkit.errors import ReadError
from hmilkit.formats.contract import ReadOptions
from hmilkit.plugin.registry import default_registry
from hmilkit.sources.reader import Documents, read
from hmilkit.testing.cases import FormatCase
from hmilkit.testing.checks import ConformanceError, require


@contextmanager
def _reading(case: FormatCase, content: bytes, name: str = "sample", **options: Any) -> Iterator[Documents]:
    with TemporaryDirectory() as folder, default_registry().including(case.format):
        Path(folder, name).write_bytes(content)
        yield read(Path(folder, name), **{"format": case.format.name, **case.options, **options})


def _require_documents(case: FormatCase, documents: Documents, how: str = "") -> None:
    got = list(documents)
    expected = list(case.documents)
    for number, (one, wanted) in enumerate(zip(got, expected, strict=False), 1):
        require(one == wanted, f"{how}document {number} is {one!r:.200}, not {wanted!r:.200}")
    require(len(got) == len(expected), f"{how}there are {len(got)} documents, not {len(expected)}")


def check_documents(case: FormatCase) -> None:
    """The sound file gives its documents, in order, at every pass."""
    with _reading(case, case.data) as documents:
        _require_documents(case, documents)
        _require_documents(case, documents, "at the second pass, ")


def check_plain_values(case: FormatCase) -> None:
    """Documents hold only None, bool, int, float, str, bytes, datetime, lists, and dicts with text keys."""
    with _reading(case, case.data) as documents:
        values = list(documents)
    for value in values:
        if isinstance(value, dict):
            require(all(type(key) is str for key in value), f"keys must be text: {list(value)!r:.100}")
            values += value.values()
        elif isinstance(value, list):
            values += value
        else:
            plain = value is None or isinstance(value, int | float | str | bytes | datetime)
            require(plain, f"a {type(value).__name__} is not a plain value: {value!r:.100}")


def check_suffixes(case: FormatCase) -> None:
    """Each suffix selects the format, also in a compressed file."""
    for suffix in case.format.suffixes:
        require(
            re.fullmatch(r"\.[^.A-Z]+", suffix), "suffixes must be a tuple such as ('.yaml',), in lower case"
        )
        for name, content in (
            (f"sample{suffix}", case.data),
            (f"sample{suffix}.gz", gzip.compress(case.data)),
        ):
            with _reading(case, content, name, format=None) as documents:
                _require_documents(case, documents, f"in {name}, ")


def check_recognition(case: FormatCase) -> None:
    """`recognises` takes any bytes, and does not claim plain prose."""
    noise = [Random(seed).randbytes(64) for seed in range(20)]
    for head in (b"", *noise, *(case.data[:end] for end in range(40))):
        case.format.recognises(head, ReadOptions())
    require(not case.format.recognises(b"Just some words.\n", ReadOptions()), "it claims a file of prose")


def check_located_errors(case: FormatCase) -> None:
    """Damage is an error that says where. With `on_error="skip"` it is counted instead."""
    try:
        with _reading(case, case.damaged) as documents:
            list(documents)
    except ReadError as error:
        require(case.where in str(error), f"the error does not say '{case.where}': {error}")
    else:
        raise ConformanceError("the damaged file is read without an error: yield a BadRecord")
    try:
        with _reading(case, case.damaged, on_error="skip") as documents:
            list(documents)
    except ReadError as error:
        raise ConformanceError("the damage cannot be skipped: yield a BadRecord, do not raise") from error
