"""Time the exported segment ops beside ScatterElements, on one onnxruntime thread.

python tests/benchmarks/segment_ops.py
"""

import timeit

import numpy as np
import onnx
import onnxruntime
import torch

from hmilkit.export.tracing import to_onnx
from hmilkit.nn.traced_ops import segment_max, segment_sum

RNG = np.random.default_rng(0)
TABLE_ROWS = 20_000
POOLINGS = {
    "25,000 bags of 3": np.full(25_000, 3),
    "1,000 bags of 26": np.full(1_000, 26),
    "4 bags of 20,000": np.full(4, 20_000),
    "1,000 bags of about 10": RNG.poisson(10, 1_000),
    "1,000 bags of about 3": RNG.poisson(3, 1_000),
    "1 bag of 10": np.full(1, 10),
    "30 bags of about 3": RNG.poisson(3, 30),
}
LOOKUPS = {
    "1,000 strings of 5 to 400": RNG.integers(5, 400, 1_000),
    "5,000 strings of 5 to 40": RNG.integers(5, 40, 5_000),
    "10 strings of 5 to 40": RNG.integers(5, 40, 10),
}
OPS = {
    "sum": lambda x, items, offsets, weights: (segment_sum(x, items, offsets),),
    "max": lambda x, items, offsets, weights: (segment_max(x, items, offsets),),
    "both": lambda x, items, offsets, weights: (
        segment_sum(x, items, offsets),
        segment_max(x, items, offsets),
    ),
    "lookup": lambda x, items, offsets, weights: (segment_sum(x, items, offsets, weights),),
}
# The baseline gets its rows gathered and its owners computed for free.
SCATTER = """<ir_version: 8, opset_import: ["": 18]>
scatter (float[n, d] rows, int64[n, 1] owners, int64[2] size) => (float[bags, d] sums) {
    shape = Shape(rows)
    places = Expand(owners, shape)
    zeros = ConstantOfShape(size)
    sums = ScatterElements <reduction = "add"> (zeros, places, rows)
}"""


class Op(torch.nn.Module):
    def __init__(self, name):
        super().__init__()
        self.op = OPS[name]

    def forward(self, inputs):
        return self.op(**inputs)


def make_feed(lengths, rows, width):
    count = lengths.sum()
    return {
        "x": RNG.random((rows, width), np.float32),
        "items": RNG.integers(0, rows, count),
        "offsets": np.r_[0, lengths.cumsum()],
        "weights": RNG.random(count, np.float32),
    }


def export(name, width):
    example = {key: torch.tensor(value) for key, value in make_feed(np.array([2, 3]), 4, width).items()}
    outputs = ["sum", "max"] if name == "both" else [name]
    return to_onnx(Op(name), example, {key: f"{key}_rows" for key in example}, outputs)


def microseconds(model, feed):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    runs = 1 if max(value.size for value in feed.values() if value.dtype == np.int64) > 1_000 else 100
    return 1e6 * min(timeit.repeat(lambda: session.run(None, feed), number=runs, repeat=9)) / runs


def main():
    models = {name: export(name, 64) for name in ("sum", "max", "both")}
    print(f"{'pooling, 64 columns (µs)':28}{'sum':>9}{'max':>9}{'both':>9}{'scatter':>9}{'/ sum':>9}")
    for label, lengths in POOLINGS.items():
        feed = make_feed(lengths, lengths.sum(), 64)
        times = [microseconds(model, feed) for model in models.values()]
        owners = np.repeat(np.arange(len(lengths)), lengths)[:, None]
        baseline = {"rows": feed["x"], "owners": owners, "size": np.array([len(lengths), 64])}
        times.append(microseconds(onnx.parser.parse_model(SCATTER), baseline))
        print(f"{label:28}{''.join(f'{time:9.0f}' for time in times)}{times[-1] / times[0]:9.1f}")
    for width in (64, 256):
        model = export("lookup", width)
        print(f"\n{f'lookup, {width} columns':28}{'µs':>9}{'ns / id':>9}")
        for label, lengths in LOOKUPS.items():
            time = microseconds(model, make_feed(lengths, TABLE_ROWS, width))
            print(f"{label:28}{time:9.0f}{1e3 * time / lengths.sum():9.1f}")


if __name__ == "__main__":
    main()
