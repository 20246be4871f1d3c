"""Writes predictions as JSON Lines, CSV or Parquet."""

import csv
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import pyarrow as pa

from hmilkit.files import atomic_write
from hmilkit.inputs.coercions import to_text
from hmilkit.labels.task import CLASSIFICATION, REGRESSION, Task
from hmilkit.runtime.results import Results

_CONTROLS = re.compile(rb"\x7f|\xc2[\x80-\x9f]")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_ARROW_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64()}
_encoder = msgspec.json.Encoder()


def write_results(results: Iterable[Results], task: Task, output: Path | None) -> None:
    """To standard output, or atomically to a file in the format of its suffix."""
    if output is None:
        _write_lines(results, task, sys.stdout.buffer)
        return
    with atomic_write(output) as scratch:
        if table_writer := {".csv": _write_csv, ".parquet": _write_parquet}.get(output.suffix.lower()):
            table_writer((_columns(each, task) for each in results), task, scratch)
        else:
            with scratch.open("wb") as stream:
                _write_lines(results, task, stream)


def json_lines(entries: Iterable[Any]) -> bytes:
    """JSON Lines in which no control character reaches a terminal."""
    lines = _encoder.encode_lines(entries)
    if b"\x7f" not in lines and b"\xc2" not in lines:
        return lines
    return _CONTROLS.sub(lambda control: b"\\u%04x" % ord(control[0].decode()), lines)


def entries_of(results: Results, task: Task) -> list[dict[str, Any]]:
    """An object for each record: its kept values, `prediction` and `probabilities`, or its `error`."""
    columns = results.kept | {"prediction": task.decode(results.outputs)}
    if task.classes:
        names = list(map(to_text, task.classes))
        columns["probabilities"] = [dict(zip(names, row, strict=True)) for row in results.outputs.tolist()]
    entries = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    for position, message in results.errors:
        entries.insert(position, {"prediction": None, "error": message})
    return entries


def _write_lines(results: Iterable[Results], task: Task, stream: BinaryIO) -> None:
    for each in results:
        stream.write(json_lines(entries_of(each, task)))
        stream.flush()


def _columns(results: Results, task: Task) -> dict[str, list[Any]]:
    columns = results.kept | {"prediction": task.decode(results.outputs)}
    for label, probabilities in zip(task.classes, results.outputs.T, strict=False):
        columns[f"probability_{to_text(label)}"] = probabilities.tolist()
    columns["error"] = [None] * len(results.outputs)
    for position, message in results.errors:
        for name, column in columns.items():
            column.insert(position, message if name == "error" else None)
    return columns


def _text(value: Any) -> str | None:
    return _encoder.encode(value).decode() if isinstance(value, list | dict) else to_text(value)


def _cell(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    if value is None or type(value) in (int, float):
        return value
    text = _text(value) or ""
    return f"'{text}" if _FORMULA.match(text) else text


def _write_csv(blocks: Iterator[dict[str, list[Any]]], task: Task, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        for number, columns in enumerate(blocks):
            if not number:
                writer.writerow(map(_cell, columns))
            writer.writerows(zip(*(map(_cell, column) for column in columns.values()), strict=True))


def _write_parquet(blocks: Iterator[dict[str, list[Any]]], task: Task, path: Path) -> None:
    label = _arrow_type(set(map(type, task.classes))) if task.classes else pa.float64()
    spelled: Callable[[Any], Any] = to_text if label == pa.string() else lambda value: value
    probabilities = [f"probability_{to_text(each)}" for each in task.classes]

    def predictions(values: list[Any]) -> pa.Array:
        if task.kind in (CLASSIFICATION, REGRESSION):
            return pa.array(list(map(spelled, values)), label)
        return pa.array([each and list(map(spelled, each)) for each in values], pa.list_(label))

    def typed(columns: dict[str, list[Any]]) -> dict[str, Any]:
        numbers = {name: pa.array(columns[name], pa.float64()) for name in probabilities}
        return columns | numbers | {"prediction": predictions(columns["prediction"])}

    write_parquet(map(typed, blocks), path)


def write_parquet(blocks: Iterable[dict[str, pa.Array | list[Any]]], path: Path) -> None:
    """Write one or more blocks of columns. An Arrow array is written as it is.

    A list holds kept values, whose type is known only at the end, so the blocks wait in a file as text.
    """
    import pyarrow.parquet as pq

    seen: dict[str, set[type]] = {}

    def array(name: str, values: pa.Array | list[Any]) -> pa.Array:
        if not isinstance(values, list):
            return values
        huge = any(type(value) is int and abs(value) >= 2**63 for value in values)
        seen.setdefault(name, set()).update(map(type, values), [str] * huge)
        return pa.array(list(map(_text, values)), pa.string())

    with tempfile.TemporaryFile(dir=path.parent) as waiting:
        for columns in blocks:
            block = pa.record_batch({name: array(name, values) for name, values in columns.items()})
            waiting.write(block.serialize())
        waiting.seek(0)
        final = pa.schema(
            [f.with_type(_arrow_type(seen[f.name])) if f.name in seen else f for f in block.schema]
        )
        with pq.ParquetWriter(path, final) as writer:
            for message in pa.ipc.MessageReader.open_stream(waiting):
                writer.write_batch(pa.ipc.read_record_batch(message, block.schema).cast(final))


def _arrow_type(types: set[type]) -> pa.DataType:
    types = types - {type(None)}
    if types == {int, float}:
        return pa.float64()
    return _ARROW_TYPES.get(types.pop(), pa.string()) if len(types) == 1 else pa.string()
