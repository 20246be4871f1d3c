"""Tells the data in a folder from what editors, jobs and table formats leave beside it."""

import os
import re
from collections.abc import Callable, Collection

from hmilkit.chunks.skipped import log
from hmilkit.display import printable
from hmilkit.errors import ReadError
from hmilkit.formats.csv.adapter import CsvFormat, TsvFormat
from hmilkit.formats.streams import suffix_of
from hmilkit.sources.archives import is_archive
from hmilkit.sources.known_plugins import PLUGIN_OF_SUFFIX, lacks_plugin, plugin_advice

DESCRIPTION_SUFFIX = ".tables.toml"
TABLE_SUFFIXES = (".parquet", ".parq", ".pq", ".arrow", ".arrows", ".feather", ".ipc")

# Not every name with an underscore in front, since an id that names a file may start with one.
_BOOKKEEPING = re.compile(
    r"__MACOSX|_SUCCESS|_temporary|_(common_|spark_)?metadata|_delta_log|_(started|committed)_(vacuum)?\d+"
    r"|.*_\$folder\$|\._.*"
)
_MANIFEST = re.compile(r"_.*|(manifest|metadata|state|dataset_(infos?|dict))\.json", re.IGNORECASE)
_NOTES = re.compile(rf"{_MANIFEST.pattern}|(readme|licen[cs]e)\b.*|.*\.(md|pdf)", re.IGNORECASE)
_LABELS = re.compile(r"([^.]*[-_])?labels?\.", re.IGNORECASE)
_CSV_SUFFIXES = (*CsvFormat.suffixes, *TsvFormat.suffixes)
_LOGS = {"Delta": "_delta_log/*", "Iceberg": "metadata/*.metadata.json*", "Hudi": ".hoodie/*"}


def is_bookkeeping(below: str) -> bool:
    """Whether a relative path is, or lies in, a job's marker, log or unfinished output."""
    return any(map(_BOOKKEEPING.fullmatch, below.split(os.sep)))


def is_hidden(below: str) -> bool:
    """Whether a folder's listing passes over a relative path in silence."""
    return f"{os.sep}." in os.sep + below or is_bookkeeping(below)


def data_files(files: list[str], folder: str, suffixes: Collection[str]) -> list[str]:
    """Of a folder's files, those with one of `suffixes`, or else its archives, or else all of them.

    An archive beside data files is left out, since it often holds the same data again.
    """
    files = _without_dump_notes([file for file in files if not is_hidden(file[len(folder) :])], folder)
    files = without_side_tables(files, folder, suffixes)
    known = (
        [file for file in files if suffix_of(file) in suffixes]
        or list(filter(is_archive, files))
        or [file for file in files if suffix_of(file) in PLUGIN_OF_SUFFIX]
        or files
    )
    others = set(files) - set(known)
    note_left_out(folder, others, "with other suffixes")
    for suffix in sorted(filter(lacks_plugin, set(map(suffix_of, others)))):
        log.warning(plugin_advice(suffix))
    return without_manifests(known, folder)


def _without_dump_notes(files: list[str], folder: str) -> list[str]:
    """mongodump describes the dump and each collection in JSON files."""
    notes = set()
    for file in files:
        if ".bson" in file:
            stem, _, compression = file.rpartition(".bson")
            prelude = os.path.join(os.path.dirname(file), "prelude.json")
            notes |= {f"{stem}.metadata.json{compression}", prelude + compression}
    note_left_out(folder, notes.intersection(files), "that describe the dump")
    return [file for file in files if file not in notes]


def matched_files(files: list[str], root: str, suffixes: Collection[str]) -> list[str]:
    """Of a glob's matches, those that hold documents."""
    return without_manifests(without_side_tables(files, root, suffixes), root)


def without_side_tables(files: list[str], folder: str, suffixes: Collection[str]) -> list[str]:
    """`files`, less the CSV files that hold labels or the like, and not the documents."""
    if described := [file for file in files if file.lower().endswith(DESCRIPTION_SUFFIX)]:
        if len(described) < len(files):
            raise ReadError(printable(f"{folder or '.'} holds related tables: name {min(described)} instead"))
        return files
    tables = {file for file in files if suffix_of(file) in _CSV_SUFFIXES}
    if not tables:
        return files
    notes = {file for file in files if _NOTES.fullmatch(os.path.basename(file))}
    others = set(files) - tables - notes
    data = {file for file in tables if not _LABELS.match(os.path.basename(file))}
    only_csv_is_wanted = set(suffixes) <= set(_CSV_SUFFIXES)
    if not only_csv_is_wanted and (len(others) > len(data) or set(map(suffix_of, others)) & set(suffixes)):
        data = set()
    if not (data or others):
        return files
    left_out = (tables - data) | (notes - tables if data else set())
    note_left_out(folder, left_out, "that lie beside the documents")
    return [file for file in files if file not in left_out]


def without_manifests(files: list[str], folder: str) -> list[str]:
    """`files`, less those that only describe the Parquet or Arrow files among them."""
    others = {file for file in files if suffix_of(file) not in TABLE_SUFFIXES}
    if len(others) == len(files) or not all(_MANIFEST.fullmatch(os.path.basename(file)) for file in others):
        return files
    note_left_out(folder, others, "that describe the table")
    return [file for file in files if file not in others]


def refuse_logged_tables(files: list[str], root: str, glob_in: Callable[[str, str], list[str]]) -> None:
    """Refuse Parquet files of which only a log knows whether their rows are still in the table.

    `glob_in` gives what a pattern matches in a folder.
    """
    seen = set()
    for folder in sorted({os.path.dirname(file) for file in files if suffix_of(file) == ".parquet"}):
        while folder not in seen:
            seen.add(folder)
            name = os.path.basename(folder)
            if "=" not in name:
                _refuse_log(folder, glob_in)
            if len(folder) > len(root.rstrip("/")) or "=" in name or name == "data":  # as Iceberg calls it
                folder = os.path.dirname(folder)


def _refuse_log(folder: str, glob_in: Callable[[str, str], list[str]]) -> None:
    for kind, pattern in _LOGS.items():
        if glob_in(folder, pattern):
            raise ReadError(
                f"{printable(folder or '.')} is a table in the {kind} format, whose files also hold deleted "
                f"rows: open it with a {kind} reader, and pass on the Arrow table or frame"
            )


def note_left_out(folder: str, left_out: set[str], reason: str) -> None:
    """Warn of files that are not read."""
    if left_out:
        names = ", ".join(map(os.path.basename, sorted(left_out)[:5]))
        log.warning(printable(f"{folder or '.'}: left out {len(left_out):,} file(s) {reason}: {names}"))
