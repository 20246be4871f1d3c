import itertools
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hmilkit.export import segment_graphs
from hmilkit.export.tracing import to_onnx
from hmilkit.nn.traced_ops import segment_max, segment_owners, segment_sum

OUTPUTS = ["sum", "max", "weighted", "owners", "centred"]


class EveryOp(torch.nn.Module):
    def forward(self, inputs):
        x, items, offsets, weights = inputs.values()
        highest, owners = segment_max(x, items, offsets), segment_owners(offsets, items)
        # These weights need the maximum, so this sum cannot share its pass over the bags.
        centred = segment_sum(x, items, offsets, weights - highest[:, 0].gather(0, owners))
        return (
            segment_sum(x, items, offsets),
            highest,
            segment_sum(x, items, offsets, weights),
            owners,
            centred,
        )


def make_feed(lengths, width=32, rows=50):
    """Small whole numbers, whose sums are exact in any order."""
    rng, count = np.random.default_rng(0), sum(lengths)
    return {
        "x": rng.integers(-9, 3, (min(rows, count), width)).astype(np.float32),
        "items": rng.integers(0, max(min(rows, count), 1), count),
        "offsets": np.cumsum([0, *lengths]),
        "weights": rng.integers(-2, 3, count).astype(np.float32),
    }


def expected(x, items, offsets, weights):
    sums, maxima, weighted, centred = np.zeros((4, len(offsets) - 1, x.shape[1]), np.float32)
    for bag, (start, end) in enumerate(itertools.pairwise(offsets)):
        if end > start:
            rows = x[items[start:end]]
            sums[bag], maxima[bag], weighted[bag] = rows.sum(0), rows.max(0), weights[start:end] @ rows
            centred[bag] = (weights[start:end] - maxima[bag, 0]) @ rows
    return sums, maxima, weighted, np.repeat(np.arange(len(sums)), np.diff(offsets)), centred


def export(width=32):
    inputs = {name: torch.tensor(value) for name, value in make_feed([2, 3], width).items()}
    return to_onnx(EveryOp(), inputs, {name: f"{name}_rows" for name in inputs}, OUTPUTS)


def open_session(model, threads=1):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def assert_right(session, feed):
    for result, reference in zip(session.run(None, feed), expected(**feed), strict=True):
        np.testing.assert_array_equal(result, reference, strict=True)


@pytest.fixture(scope="module")
def model():
    return export()


@pytest.fixture(scope="module")
def tiny_tiles():
    """Tiles of 9 rows in about 3 groups, so that a few items reach every branch and loop."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(segment_graphs, "TILE_FLOATS", 8 * 32)
        patch.setattr(segment_graphs, "MOST_GROUPS", 3)
        return open_session(export())


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(lengths=st.lists(st.integers(0, 3) | st.integers(0, 40), max_size=30))
@example(lengths=[])
@example(lengths=[0] * 20)
def test_any_bags_match_numpy(tiny_tiles, lengths):
    assert_right(tiny_tiles, make_feed(lengths))


@pytest.mark.parametrize("lengths", [[], [0], [1], [0, 3, 0, 2, 0], [0, 40_000, *[1, 0, 7] * 2_000]])
def test_tiles_of_the_real_size_match_numpy(model, lengths):
    assert_right(open_session(model), make_feed(lengths))


@pytest.mark.parametrize("lengths", [[0, 2, 0, 1], [0, 30, 0, 2, 1, 0, 5, 1]], ids=["one tile", "many"])
@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_a_poisoned_bag_leaves_the_others_alone(tiny_tiles, lengths, poison):
    feed = make_feed(lengths) | {"items": np.arange(sum(lengths))}
    clean = tiny_tiles.run(["sum", "max", "weighted"], feed)
    for item, bag in enumerate(np.repeat(np.arange(len(lengths)), lengths)):
        x, weights = feed["x"].copy(), feed["weights"].copy()
        x[item] = weights[item] = poison
        results = tiny_tiles.run(["sum", "max", "weighted"], feed | {"x": x, "weights": weights})
        np.testing.assert_array_equal(np.delete(results, bag, 1), np.delete(clean, bag, 1))
        assert not np.isfinite(results[0][bag]).any()


@pytest.mark.parametrize("threads", [2, 16])
def test_results_do_not_depend_on_threads(model, threads):
    feed = make_feed([20_000, 20_000, *range(100)])
    feed["x"] = np.random.default_rng(0).standard_normal(feed["x"].shape, np.float32)
    reference, session = open_session(model).run(None, feed), open_session(model, threads)
    for _ in range(10):
        np.testing.assert_equal(session.run(None, feed), reference)


def test_independent_reductions_of_the_same_bags_share_one_gather(model):
    branches = [node.attribute for node in model.graph.node if node.op_type == "If"]
    small = [branch.g for pair in branches for branch in pair if branch.name == "then_branch"]
    assert [sum("x" in node.input for node in graph.node) for graph in small] == [1, 1]
    assert sorted(len(graph.output) for graph in small) == [1, 3]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_one_huge_bag_among_many_small_ones_needs_little_memory(tmp_path):
    (tmp_path / "model.onnx").write_bytes(export(width=128).SerializeToString())
    np.savez(tmp_path / "feed.npz", **make_feed([1_000_000, *[1] * 10_000], width=128))
    script = """
import numpy, onnxruntime
peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
session, feed = onnxruntime.InferenceSession("model.onnx"), dict(numpy.load("feed.npz"))
before = peak()
session.run(None, feed)
print(peak() - before)
"""
    kilobytes = int(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path))
    assert kilobytes < 150_000  # A row per item would take 500 MB.
