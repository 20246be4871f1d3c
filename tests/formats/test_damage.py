"""Damaged input gives documents or our own error, never another library's."""

import gzip
import json

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hmilkit.errors import ReadError
from hmilkit.sources.reader import read
from tests.formats.writers import WRITERS, sample_records

pytestmark = pytest.mark.filterwarnings("ignore::hmilkit.UnreadWarning")

ROWS = sample_records(5)


@pytest.fixture(scope="module", params=[*WRITERS, "array", "pretty", "utf-16", "gzip", "arrow"])
def sample(request, tmp_path_factory):
    if request.param in WRITERS:
        path, options = WRITERS[request.param](ROWS, tmp_path_factory.mktemp("samples"))
        return path.read_bytes(), options | {"format": request.param}
    if request.param == "arrow":
        table, sink = pa.Table.from_pylist(ROWS), pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as output:
            output.write_table(table)
        return sink.getvalue().to_pybytes(), {"format": "arrow"}
    pretty = "\n".join(json.dumps(row, indent=1) for row in ROWS)
    texts = {"array": json.dumps(ROWS).encode(), "pretty": pretty.encode(), "utf-16": pretty.encode("utf-16")}
    return texts.get(request.param) or gzip.compress(pretty.encode(), mtime=0), {"format": "json"}


def check_both_modes(data, options):
    """The documents, or None after an error. Skipping must report the very error that failing raises."""
    lenient = read(data, on_error="skip", **options)
    kept = list(lenient)
    try:
        assert len(list(read(data, **options))) == len(kept)
    except ReadError as error:
        message = str(error)
    else:
        assert not lenient.skipped
        return kept
    assert message.isprintable()
    assert lenient.skipped.messages[0].startswith(message)
    return None


@settings(derandomize=True, max_examples=100, deadline=None)
@given(random=st.randoms(use_true_random=True), changes=st.integers(1, 4))
def test_changed_bytes(sample, random, changes):
    data, options = bytearray(sample[0]), sample[1]
    for _ in range(changes):
        place = random.randrange(len(data))
        data[place : place + random.choice([0, 1, 1, 1, 2])] = random.randbytes(1)
    check_both_modes(bytes(data), options)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(share=st.floats(0.05, 1))
def test_a_cut_is_an_error_or_falls_between_records(sample, share):
    data, options = sample
    kept = check_both_modes(data[: int(len(data) * share)], options)
    assert kept is None or kept == list(read(data, **options))[: len(kept)]
