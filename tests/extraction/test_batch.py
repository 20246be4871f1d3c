import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import hmilkit as hk
from tests.extraction.outputs import Probe, assert_close
from tests.formats.writers import sample_records
from tests.strategies import document_lists

RECORDS = sample_records(12)


@pytest.fixture(scope="module")
def probe():
    return Probe(RECORDS)


@pytest.mark.parametrize(
    "rows",
    [
        3,
        -1,
        slice(2, 9, 3),
        slice(None, None, -1),
        slice(5, 5),
        [],
        [4, 4, -2],
        np.arange(12) % 2 == 0,
        torch.tensor([7, 1]),
    ],
    ids=str,
)
def test_indexing_is_that_of_a_tensor(probe, rows):
    batch = probe.extractor(RECORDS)
    chosen = torch.arange(12).numpy()[rows].reshape(-1).tolist()
    assert len(batch[rows]) == len(chosen)
    assert_close(probe(batch[rows]), probe(batch)[chosen])


@pytest.mark.parametrize("rows", [12, [-13], [True, False], [0.5], [[0, 1]]], ids=str)
def test_bad_indices_are_refused(probe, rows):
    with pytest.raises(IndexError):
        probe.extractor(RECORDS)[rows]


@given(document_lists(drift=0.02), st.lists(st.integers(0, 39), max_size=6))
@settings(max_examples=25)
def test_views_survive_pickling_and_joining(documents, rows):
    probe = Probe(documents)
    batch = probe.extractor(documents)
    expected = probe(batch)
    copy = pickle.loads(pickle.dumps(batch[rows]))
    assert_close(probe(copy), expected[rows])
    assert_close(probe(batch[::-1][rows]), expected.flip(0)[rows])
    assert_close(probe(hk.Batch.concat([copy, batch[:3], copy])), expected[[*rows, 0, 1, 2, *rows]])


def test_a_pickled_view_carries_only_its_documents():
    records = sample_records(1000)
    batch = Probe(records).extractor(records)
    copy = pickle.loads(pickle.dumps(batch[:2]))
    assert sum(a.nbytes for a in copy.arrays.values()) < sum(a.nbytes for a in batch.arrays.values()) / 50


@pytest.mark.parametrize("workers", [0, 1])
def test_data_loader(probe, workers):
    batch = probe.extractor(RECORDS).to("cpu")
    loader = torch.utils.data.DataLoader(batch, batch_size=5, collate_fn=hk.Batch.concat, num_workers=workers)
    assert_close(torch.cat([probe(part) for part in loader]), probe(batch))


def test_batches_of_another_extractor_are_refused(probe):
    other = Probe([{"x": 1}, {"x": 2}]).extractor([{"x": 1}])
    with pytest.raises(hk.HmilkitError, match="one extractor"):
        hk.Batch.concat([probe.extractor(RECORDS), other])
    with pytest.raises(hk.HmilkitError, match="another extractor"):
        probe(other)


@given(document_lists(drift=0.02), st.lists(st.integers(0, 39), max_size=6))
@settings(max_examples=25)
def test_a_saved_view_loads_as_its_documents(documents, rows):
    probe = Probe(documents)
    batch = probe.extractor(documents)
    loaded, arrays = hk.Batch.load(batch.layout, batch[rows].save(rows=np.array(rows, np.int64)))
    assert_close(probe(loaded), probe(batch)[rows])
    assert loaded.sizes().tolist() == batch.sizes()[rows].tolist()
    assert arrays["rows"].tolist() == rows


def test_joined_batches_store_each_value_once(probe):
    once = probe.extractor(RECORDS * 30)
    joined = hk.Batch.concat([probe.extractor(RECORDS * 30), probe.extractor(RECORDS)])
    assert all(
        len(new.members) <= len(old.members) for new, old in zip(joined.groups, once.groups, strict=True)
    )
    assert all(
        len(new.cells) <= len(old.cells) for new, old in zip(joined.levels[1:], once.levels[1:], strict=True)
    )


def test_to_moves_the_arrays_once_and_refuses_what_is_no_device(probe):
    batch = probe.extractor(RECORDS)
    device = torch.device("meta")
    moved = batch.to("meta").tensors(device)
    assert {tensor.device for tensor in moved.arrays.values()} == {device}
    assert batch.tensors(device) is moved
    with pytest.raises(hk.HmilkitError, match="cannot use the device 'nonsense'"):
        batch.to("nonsense")


@pytest.mark.parametrize("distinct", [5, 5000])
@pytest.mark.parametrize("beside", [{}, {"new": 1}])
def test_a_known_word_among_numbers_is_of_no_wrong_kind(distinct, beside):
    sizes = ["n/a" if at % 3 == 0 else str(at % distinct) for at in range(300)]
    extractor = hk.suggest_extractor(
        hk.infer_schema([{"at": at, "size": own} for at, own in enumerate(sizes)])
    )
    drift = extractor([{"size": size} | beside for size in ("n/a", "4", "tall", "4x4")]).drift
    assert drift.wrong_kinds == {"size": 2}
