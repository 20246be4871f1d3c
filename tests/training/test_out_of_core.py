import json
import logging
import os
import tempfile
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hmilkit as hk
from hmilkit.chunks.chunk import Chunk
from hmilkit.extraction.from_columns import from_columns
from hmilkit.runtime import sizes
from hmilkit.scans import generate_scans
from hmilkit.training.shards import Shard, StoredShard
from hmilkit.training.step import Stepper
from hmilkit.tree.shred import shred
from tests.strategies import seeds, shapes

QUICK = {"epochs": 1, "width": 8, "members": 4, "progress": False}
ON_DISK = QUICK | {"memory_mb": 0.25}
SORTED = sorted(generate_scans(3000), key=lambda scan: scan["device_class"])
NEW = list(generate_scans(500, seed=1))


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    """The system's folder for temporary files, for this test."""
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    return lambda: sorted((tmp_path / "temporary").glob("hmilkit*"))


@pytest.fixture
def watch(monkeypatch):
    """Calls a function with the documents of each training step."""

    def install(function):
        step = Stepper.step

        def watched(self, examples, *rest):
            function(examples)
            return step(self, examples, *rest)

        monkeypatch.setattr(Stepper, "step", watched)

    return install


@pytest.fixture
def parsed(monkeypatch):
    """Gets an entry for each chunk that is parsed."""
    chunks, parse = [], Chunk._parse
    monkeypatch.setattr(Chunk, "_parse", lambda chunk: chunks.append(chunk) or parse(chunk))
    return chunks


def same(first, second):
    return np.array_equal(first.predict_proba(NEW), second.predict_proba(NEW))


@given(shapes(), seeds, st.integers(1, 7))
def test_the_stretches_of_a_stored_shard_extract_like_their_documents(shape, seed, parts):
    documents = shape.documents(21, seed, drift=0.1)
    extractor = hk.suggest_extractor(hk.infer_schema(documents))
    labels = [(1, "a"), 2.5, True, "x", 2**70, (), 0] * 3
    stored = StoredShard(Shard(shred(documents), labels, np.ones(21, np.float32), np.arange(21.0)).record())
    stretches = [stored.part(index, parts) for index in range(parts)]
    assert repr([label for stretch in stretches for label in stretch.labels]) == repr(labels)
    for stretch in stretches:
        own = [documents[int(key)] for key in stretch.keys]
        got, expected = (from_columns(extractor.layout, [column]) for column in (stretch.column, shred(own)))
        assert sorted(got.findings) == sorted(expected.findings)
        assert np.array_equal(sizes.document_sizes(got), sizes.document_sizes(expected))
        for name, array in expected.whole.items():
            assert np.array_equal(np.sort(got.whole[name], None), np.sort(array, None), equal_nan=True) or (
                name.endswith((".offsets", ".items", ".cells")) and got.whole[name].shape == array.shape
            )


def test_a_file_sorted_by_label_trains_as_well_from_disk(jsonl, watch, temporary):
    path, steps, on_disk = jsonl(SORTED), [], []
    watch(lambda examples: (steps.append(examples), on_disk.extend(temporary())))
    model = hk.fit(path, "device_class", **ON_DISK | {"epochs": 3, "batch_size": 64})
    assert on_disk
    assert not temporary()
    assert min(len(set(step.targets)) for step in steps if len(step) > 40) >= 5
    assert set(Counter(np.concatenate([step.keys for step in steps]).tolist()).values()) == {3}
    assert sum(map(len, steps)) == 3 * len(SORTED)
    on_disk.clear()
    in_memory = hk.fit(path, "device_class", **QUICK | {"epochs": 3, "batch_size": 64})
    assert not on_disk
    assert model.extractor.to_json() == in_memory.extractor.to_json()
    assert model.evaluate(NEW)["accuracy"] > in_memory.evaluate(NEW)["accuracy"] - 0.03 > 0.8


@pytest.mark.parametrize(
    ("label_of", "options"),
    [
        (lambda number: number % 7 * 1.5, {"time": "at"}),
        (lambda number: ["a", "b", "c"][: number % 7 % 4], {"group": "owner"}),
        (lambda number: number % 7 < 3, {"sample_weight": "owner", "class_weight": "balanced"}),
    ],
)
def test_each_task_and_split_learns_from_disk(label_of, options):
    documents = [
        {"kind": f"kind {number % 7}", "at": number, "owner": number % 50, "label": label_of(number)}
        for number in range(3000)
    ]
    model = hk.fit(documents, "label", **ON_DISK | options | {"memory_mb": 0.125, "epochs": 6}, drop=["at"])
    assert model.record["validation"]["documents"] > 100
    assert model.record["validation"]["score"] > 0.9


def test_a_large_validation_source_is_sampled():
    model = hk.fit(NEW, "device_class", validation=SORTED, **ON_DISK)
    assert 50 < model.record["validation"]["documents"] < len(SORTED) / 4


def test_memory_does_not_grow_with_the_documents(monkeypatch):
    monkeypatch.setattr("hmilkit.training.corpus._SAMPLED", 1000)
    monkeypatch.setattr("hmilkit.training.splitting.MOST_VALIDATED", 500)
    monkeypatch.setattr("hmilkit.training.feed._STRETCHES", 2)

    def peak(count):
        documents = ({"x": number % 5, "label": f"class {number % 5}"} for number in range(count))
        tracemalloc.start()
        try:
            hk.fit(documents, "label", **QUICK, memory_mb=0.375, batch_size=4096)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    hk.fit(NEW[:50], "device_class", **QUICK)  # imports
    assert peak(56_000) - peak(16_000) < 8 * 40_000


@pytest.mark.parametrize("error", [KeyboardInterrupt, RuntimeError])
def test_temporary_files_are_removed_when_reading_ends_early(error, temporary):
    def documents():
        for _ in range(2):
            yield from SORTED
        assert temporary()
        raise error

    with pytest.raises(error):
        hk.fit(documents(), "device_class", **ON_DISK)
    assert not temporary()


def test_steps_and_predictions_are_bounded_by_size(watch, monkeypatch):
    documents = [{"items": list(range(n, n + (400 if n % 10 == 0 else 2))), "y": n % 2} for n in range(200)]
    model = hk.fit(documents, "y", **QUICK)
    expected, items = model.predict_proba(documents), []
    monkeypatch.setattr(sizes, "MOST", 1000 * sizes.ROW)

    def run(batch):
        items.append(len(batch.arrays["level1.items"]))
        return model.run(batch)

    got = np.concatenate([outputs for _, outputs in model.stream(documents, run)])
    np.testing.assert_allclose(got, expected, atol=1e-5)
    watch(lambda examples: items.append(len(examples.batch.arrays["level1.items"])))
    hk.fit(documents, "y", **QUICK, batch_size=200)
    assert max(items) <= 1000
    assert sum(items) == 2 * sum(len(document["items"]) for document in documents)


@pytest.mark.parametrize("options", [QUICK, ON_DISK])
def test_a_cache_gives_the_same_model_without_parsing(options, jsonl, tmp_path, parsed):
    path, cache = jsonl(SORTED[::2]), tmp_path / "cache"
    plain = hk.fit(path, "device_class", seed=3, **options)
    hk.fit(path, "device_class", cache=cache, **options)
    parsed.clear()
    cached = hk.fit(path, "device_class", cache=cache, seed=3, **options)
    assert not parsed
    assert same(cached, plain)
    assert [file.read_bytes()[:6] for file in cache.iterdir()] == [b"ARROW1"]


def test_a_cache_notices_changes(jsonl, tmp_path, parsed, caplog):
    documents = [{"id": n, "x": n % 2, "y": "ab"[n % 2], "z": "cd"[n % 2]} for n in range(60)]
    path, cache, table = jsonl(documents), tmp_path / "cache", tmp_path / "labels.csv"

    def classes(*target, **options):
        return hk.fit(tmp_path / "*.jsonl", *target, cache=cache, **QUICK | options).classes

    assert classes("y") == ["a", "b"]
    before = path.stat()
    path.write_text(path.read_text().replace('"a"', '"e"'))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))  # the same size and date
    assert classes("y") == ["b", "e"]
    (file,) = cache.iterdir()
    file.write_bytes(file.read_bytes().replace(b'"e"', b'"f"'))
    with caplog.at_level(logging.WARNING):
        assert classes("y") == ["b", "e"]
    assert "is damaged" in caplog.text
    assert classes("z") == ["c", "d"]
    jsonl([{"x": 0, "y": "g"}] * 2, "more.jsonl")
    assert classes("y") == ["b", "e", "g"]
    assert classes("y", unlabelled="g") == ["b", "e"]
    for names in ("pq", "rs"):
        table.write_text("id,label\n" + "".join(f"{n},{names[n % 2]}\n" for n in range(60)))
        assert classes(labels=table, on="id") == list(names)


def test_a_source_whose_changes_cannot_be_seen_is_not_cached(tmp_path, caplog):
    hk.fit("\n".join(map(json.dumps, NEW)).encode(), "device_class", cache=tmp_path / "cache", **QUICK)
    assert "nothing is kept in the cache" in caplog.text
    assert not list((tmp_path / "cache").iterdir())
