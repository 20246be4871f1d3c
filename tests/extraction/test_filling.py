"""However documents reach a batch, the outputs and the drift counts are the same."""

import gc
import json
import weakref

import pyarrow as pa
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import hmilkit as hk
from hmilkit.chunks.chunk import Chunk
from hmilkit.extraction import batcher
from hmilkit.extraction.from_columns import from_columns
from hmilkit.extraction.typed import TypedReader, UnexpectedError
from hmilkit.tree.documents import Pairs
from hmilkit.tree.shred import shred
from tests.extraction.outputs import Probe, assert_close
from tests.formats.writers import WRITERS, sample_records
from tests.strategies import Shape, portable_shapes, seeds, shapes


def assert_alike(probe, batch, expected):
    assert_close(probe(batch), probe(expected))
    assert batch.drift.to_json() == expected.drift.to_json()


def by_columns(probe, *runs):
    return hk.Batch.concat([probe.extractor.batcher.of_column(shred(run)) for run in runs])


def as_lines(documents):
    return "".join(json.dumps(document) + "\n" for document in documents).encode()


def is_typed(reader, document):
    try:
        reader.batch(reader.check([document]))
    except UnexpectedError:
        return False
    return True


@given(shapes(), seeds, st.sampled_from([0, 0.2]))
@settings(max_examples=60)
def test_typed_rows_equal_columns(shape, seed, drift):
    probe = Probe(shape.documents(40, seed, drift / 10))
    reader = TypedReader(probe.extractor.layout)
    documents = [each for each in shape.documents(40, seed + 1, drift) if is_typed(reader, each)]
    assume(documents)
    expected = by_columns(probe, documents)
    assert_alike(probe, reader.batch(reader.check(documents)), expected)
    assert_alike(probe, reader.batch(reader.parse(as_lines(documents))), expected)


@pytest.fixture
def slow_chunks(monkeypatch):
    """Gets an entry for each chunk that a batcher fills from columns."""
    met = []
    monkeypatch.setattr(batcher, "from_columns", lambda *given: met.append(given) or from_columns(*given))
    return met


@given(shapes(), seeds)
def test_keys_that_a_batcher_has_met_are_counted_as_before(shape, seed):
    probe = Probe(shape.documents(40, seed))
    documents = shape.documents(12, seed + 1, 0.2)
    for each in (*documents, *documents):
        assert_alike(probe, probe.extractor([each]), by_columns(probe, [each]))


def test_an_unknown_key_slows_only_the_first_chunk_that_has_it(slow_chunks):
    records = sample_records(30)
    probe = Probe(records)
    changed = [record | {"added": [1][: number % 2]} for number, record in enumerate(records)]
    runs = [records, changed, changed, records]
    batch = probe.extractor.batcher(Chunk.of_lines(as_lines(run), 1, "lines", None) for run in runs)
    assert len(slow_chunks) == 1
    assert batch.drift.new_paths == {"added": 30}
    assert_alike(probe, batch, by_columns(probe, *runs))


def test_fit_fills_json_lines_the_typed_way_in_spite_of_rare_keys(slow_chunks, monkeypatch):
    typed, fill = [], TypedReader.batch
    monkeypatch.setattr(TypedReader, "batch", lambda self, rows: typed.extend(rows) or fill(self, rows))
    records = sample_records(60)
    records[7]["once"] = {"only": 1}
    hk.fit(as_lines(records), "express", epochs=1, width=4, progress=False)
    assert len(typed) >= 60
    assert not slow_chunks


def test_regular_documents_take_the_typed_way():
    for records in (sample_records(50), Shape("tree", (Shape("word"),)).documents(50)):
        reader = TypedReader(Probe(records).extractor.layout)
        assert all(is_typed(reader, record) for record in records)


@given(shapes(), seeds)
def test_a_document_gives_the_same_alone_and_in_any_batch(shape, seed):
    probe, documents = Probe(shape.documents(40, seed, 0.02)), shape.documents(12, seed + 1, 0.15)
    whole = by_columns(probe, documents)
    assert_alike(probe, hk.Batch.concat([probe.extractor([each]) for each in documents]), whole)
    assert_alike(probe, by_columns(probe, documents[:5], documents[5:]), whole)
    chunks = [Chunk.of_lines(as_lines([each]), 1, "lines", None) for each in documents]
    assert_alike(probe, probe.extractor.batcher(chunks), whole)


def as_maps(value):
    if isinstance(value, dict):
        return Pairs({key: as_maps(child) for key, child in value.items()})
    return list(map(as_maps, value)) if isinstance(value, list) else value


@given(shapes(), seeds)
def test_folded_columns_equal_unfolded_ones(shape, seed):
    probe, documents = Probe(shape.documents(40, seed)), shape.documents(12, seed + 1, 0.15)
    assert_alike(probe, by_columns(probe, as_maps(documents)), by_columns(probe, documents))


@given(portable_shapes(), seeds)
def test_arrow_tables_equal_python_documents(shape, seed):
    documents = [{"row": row} | each for row, each in enumerate(shape.documents(40, seed))]
    table, probe = pa.Table.from_struct_array(pa.array(documents)), Probe(documents)
    assert_alike(probe, probe.extractor(table.slice(3)), probe.extractor(documents[3:]))
    assert hk.infer_schema(table) == hk.infer_schema(table.to_pylist())


@given(shape=portable_shapes(), seed=seeds)
@settings(max_examples=30)
def test_five_formats_give_the_same_outputs(tmp_path_factory, shape, seed):
    def marked(value):
        """Parquet cannot hold an object that never has a field."""
        if isinstance(value, dict):
            return {"mark": "x"} | {key: marked(child) for key, child in value.items()}
        return list(map(marked, value)) if isinstance(value, list) else value

    probe, records = Probe(marked(shape.documents(40, seed))), marked(shape.documents(8, seed + 1))
    folder, expected = tmp_path_factory.mktemp("formats"), probe.extractor(records)
    for write in WRITERS.values():
        path, reading = write(records, folder)
        assert_alike(probe, probe.extractor(path, **reading), expected)


def test_a_model_trained_on_json_predicts_alike_from_each_format(tmp_path):
    records = sample_records(80)
    model = hk.fit(WRITERS["json"](records, tmp_path)[0], "express", epochs=2, width=8, progress=False)
    for write in WRITERS.values():
        path, reading = write(records, tmp_path)
        assert model.predict_proba(path, **reading) == pytest.approx(model.predict_proba(records), abs=1e-5)
        assert model.evaluate(path, **reading) == pytest.approx(model.evaluate(records), abs=1e-5)


def test_chunks_are_not_kept_while_a_batch_fills():
    records, alive = sample_records(30), []
    probe = Probe(records)

    def chunks():
        for record in [*records, {"new": 1}]:
            gc.collect(0)
            assert sum(reference() is not None for reference in alive) <= 1
            chunk = Chunk.of_records([record], None, True)
            alive.append(weakref.ref(chunk))
            yield chunk

    assert_alike(probe, probe.extractor.batcher(chunks()), by_columns(probe, [*records, {"new": 1}]))


def test_equal_subtrees_are_stored_once():
    documents = [{"rooms": [{"beds": [1, 2, 2]}, {"beds": [2, 1, 2]}, {"beds": [1]}]}] * 50
    probe = Probe(documents)
    for batch in (
        by_columns(probe, documents),
        by_columns(probe, documents, documents[:0]),
        probe.extractor(documents),
    ):
        assert [len(level.cells) for level in batch.levels] == [50, 2, 2]
    assert torch.isfinite(Probe(documents)(documents)).all()


def test_a_value_at_a_path_that_was_always_empty_is_counted():
    extractor = hk.suggest_extractor(hk.infer_schema([{"a": 1, "n": None, "l": [], "o": {}}] * 2))
    assert not extractor([{"a": 1, "n": None, "l": [], "o": {}}]).drift
    documents = [{"a": 1, "n": 5, "l": ["x"], "o": {"k": 1}}, {"a": 1, "n": "", "l": [], "o": {}}]
    assert extractor(documents).drift.new_paths == {"n": 2, "l": 1, "o": 1}
