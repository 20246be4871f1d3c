import json
import os
import tempfile
import tracemalloc
from collections import Counter
from random import Random

import numpy as np
import pytest

import hmilkit as hk
from hmilkit.batch import sizes
from hmilkit.chunks.chunk import Chunk
from hmilkit.learners.network.optimiser import Optimiser
from hmilkit.scans import generate_scans

QUICK = {"epochs": 1, "width": 8, "members": 4, "progress": False}
ON_DISK = QUICK | {"memory_mb": 2}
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
        step = Optimiser.step

        def watched(self, examples, *rest):
            function(examples)
            return step(self, examples, *rest)

        monkeypatch.setattr(Optimiser, "step", watched)

    return install


@pytest.fixture
def parsed(monkeypatch):
    """Gets an entry for each chunk that is parsed."""
    chunks, parse = [], Chunk._parse
    monkeypatch.setattr(Chunk, "_parse", lambda chunk: chunks.append(chunk) or parse(chunk))
    return chunks


def same(first, second):
    return np.array_equal(first.predict_proba(NEW), second.predict_proba(NEW))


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
        {
            "kind": f"kind {number % 7}",
            "noise": number * 0.37 % 1,
            "at": number,
            "owner": number % 50,
            "label": label_of(number),
        }
        for number in range(3000)
    ]
    model = hk.fit(documents, "label", **ON_DISK | options | {"memory_mb": 0.5, "epochs": 6}, drop=["at"])
    assert model.record["validation"]["documents"] > 100
    assert model.record["validation"]["score"] > 0.9


def test_a_large_validation_source_is_sampled():
    model = hk.fit(NEW, "device_class", validation=SORTED, **ON_DISK)
    assert 50 < model.record["validation"]["documents"] < len(SORTED) / 4


def test_memory_does_not_grow_with_the_documents(monkeypatch):
    monkeypatch.setattr("hmilkit.dataset.first_pass._MOST_SAMPLED", 1000)
    monkeypatch.setattr("hmilkit.dataset.folds.MOST_VALIDATED", 500)
    monkeypatch.setattr("hmilkit.dataset.windows._STRETCHES", 2)
    monkeypatch.setattr("hmilkit.dataset.split_keys._MOST_SPREAD", 1000)

    def peak(count):
        documents = ({"x": number % 5, "label": f"class {number % 5}"} for number in range(count))
        tracemalloc.start()
        try:
            hk.fit(documents, "label", **QUICK, memory_mb=0.375, batch_size=4096)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    hk.fit(NEW[:50], "device_class", **QUICK)  # imports
    assert peak(72_000) - peak(32_000) < 8 * 40_000


@pytest.mark.parametrize("memory_mb", [24, 64])
def test_text_that_never_repeats_stays_within_the_memory(memory_mb, jsonl):
    """NumPy holds the documents and their features, and tells tracemalloc."""
    rng = Random(0)
    path = jsonl({"text": rng.randbytes(600).hex("-", 40), "y": number % 2} for number in range(2000))
    options = {"leaves": {"text": {"name": "ngram", "trigrams": True}}, "memory_mb": memory_mb}
    hk.fit(NEW[:50], "device_class", **QUICK)  # imports
    tracemalloc.start()
    try:
        hk.fit(path, "y", batch_size=32, **QUICK | options)
        assert tracemalloc.get_traced_memory()[1] < memory_mb * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("error", [KeyboardInterrupt, RuntimeError])
def test_temporary_files_are_removed_when_a_run_ends_early(error, temporary, watch):
    def fail(examples):
        assert temporary()
        raise error

    watch(fail)
    with pytest.raises(error):
        hk.fit(SORTED, "device_class", **ON_DISK)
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
    assert {file.suffix for file in cache.glob("*/*")} == {".description", ".examples"}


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
    for suffix, damage in (("description", (b'"e"', b'"f"')), ("examples", (b"\1", b"\0"))):
        (file,) = cache.glob(f"*/*.{suffix}")
        file.write_bytes(file.read_bytes().replace(*damage))
        for is_damaged in (True, False):
            caplog.clear()
            assert classes("y") == ["b", "e"]
            assert ("is damaged" in caplog.text) == is_damaged
    assert not hk.fit(path, "y", cache=cache, drop=["z"], **QUICK).extractor["z"].used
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
