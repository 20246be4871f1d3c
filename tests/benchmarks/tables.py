"""Time and memory for CSV, related tables and bags, on generated data.

    python -m tests.benchmarks.tables nest 1000000 10000000
    python -m tests.benchmarks.tables bag 1000000 10000000
    python -m tests.benchmarks.tables serve 1000000
    python -m tests.benchmarks.tables score shop.tables.toml test.csv --target churned

The numbers are counts of child rows. Times are CPU seconds of a fresh process.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import hmilkit as hk

ORDERS_EACH = 20
SHOPS = 1000
START = 1_900_000_000
YEAR = 365 * 86_400
DESCRIPTION = """
file = "customers.csv"
time = "asked_at"

[many.orders]
file = "orders.{suffix}"
on = "customer_id"
time = "placed_at"

[many.orders.one.shop]
file = "shops.csv"
on = "shop_id"
"""
READ = "import sys, hmilkit as hk; sum(1 for _ in hk.read(sys.argv[1], bag_by=sys.argv[2] or None).chunks())"


def generate(folder, orders):
    random = np.random.default_rng(0)
    customers = orders // ORDERS_EACH
    options = pyarrow.csv.WriteOptions(quoting_style="none")

    def times(count, start):
        return pa.array(start + random.integers(YEAR, size=count), pa.timestamp("s"))

    first = {
        "customer_id": random.permutation(customers),
        "asked_at": times(customers, START + YEAR),
        "churned": random.integers(2, size=customers),
    }
    pyarrow.csv.write_csv(pa.table(first), folder / "customers.csv", options)
    shops = {"shop_id": range(SHOPS), "city": [f"city {n % 40}" for n in range(SHOPS)]}
    pyarrow.csv.write_csv(pa.table(shops), folder / "shops.csv", options)
    table = pa.table(
        {
            "customer_id": random.integers(customers, size=orders),
            "placed_at": times(orders, START),
            "shop_id": random.integers(SHOPS, size=orders),
            "total": random.integers(100, 50_000, size=orders) / 100,
            "paid_by": pa.array(["card", "cash", "invoice"]).take(random.integers(3, size=orders)),
        }
    )
    pyarrow.csv.write_csv(table, folder / "orders.csv", options)
    pq.write_table(table, folder / "orders.parquet")
    for suffix in ("csv", "parquet"):
        (folder / f"{suffix}.tables.toml").write_text(DESCRIPTION.format(suffix=suffix))


def measure(*arguments):
    """The CPU seconds and the peak megabytes of a Python process."""
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {arguments}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def generate_apart(folder, orders):
    """In another process, since a child's peak memory starts from its parent's."""
    measure("-m", "tests.benchmarks.tables", "generate", folder, orders)


def growth(sizes, sources, bag_by):
    for orders in map(int, sizes):
        with TemporaryDirectory() as folder:
            generate_apart(folder, orders)
            for source in sources:
                seconds, megabytes = measure("-c", READ, Path(folder, source), bag_by)
                print(f"{source:20} {orders:>12,} rows {seconds:7.1f} s {megabytes:6.0f} MB", flush=True)


def cpu_seconds(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def serve(orders):
    """Each source beside the same documents as JSON Lines."""
    import msgspec

    from hmilkit.runtime import Predictor

    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "few").mkdir()
        generate(folder / "few", 10_000)
        generate_apart(folder, orders)
        for source, target in (("orders.csv", "paid_by"), ("csv.tables.toml", "churned")):
            model = hk.fit(folder / "few" / source, target, epochs=1, progress=False)
            model.export_onnx(onnx := folder / "model.onnx")
            predictor = Predictor(onnx)
            with (folder / "same.jsonl").open("wb") as lines:
                for chunk in hk.read(folder / source).chunks():
                    lines.write(msgspec.json.Encoder().encode_lines(chunk.documents))
            for path in (folder / source, folder / "same.jsonl"):
                seconds = {
                    "read": cpu_seconds(lambda own: sum(1 for _ in hk.read(own)), path),
                    "Model": cpu_seconds(model.predict_proba, path),
                    "Predictor": cpu_seconds(predictor.predict_proba, path),
                    "command": measure("-m", "hmilkit", "predict", onnx, path)[0],
                }
                print(f"{path.name:16}", *(f"{how} {own:.1f} s " for how, own in seconds.items()), flush=True)


def score(description, test, target, seeds):
    for seed in range(seeds):
        model = hk.fit(description, target, seed=seed, progress=False)
        print(f"seed {seed}:", model.evaluate(hk.Tables(description, file=test)), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=["nest", "bag", "serve", "score", "generate"])
    parser.add_argument("arguments", nargs="+")
    parser.add_argument("--target")
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    match given.job:
        case "nest":
            growth(given.arguments, ["csv.tables.toml", "parquet.tables.toml"], "")
        case "bag":
            growth(given.arguments, ["orders.csv"], "customer_id")
        case "serve":
            serve(int(given.arguments[0]))
        case "score":
            score(*given.arguments, given.target, given.seeds)
        case "generate":
            generate(Path(given.arguments[0]), int(given.arguments[1]))


if __name__ == "__main__":
    main()
