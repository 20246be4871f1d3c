"""One model trains on generated scans in four formats, and predicts the same from each.

python examples/mixed_formats.py
"""

import json
import tempfile
from pathlib import Path

import msgpack
import pyarrow as pa
import pyarrow.parquet as pq
import xmltodict

import hmilkit as hk
from hmilkit.scans import generate_scans

WRITERS = {
    "jsonl": lambda scans, path: path.write_text("\n".join(map(json.dumps, scans))),
    "msgpack": lambda scans, path: path.write_bytes(b"".join(map(msgpack.packb, scans))),
    "parquet": lambda scans, path: pq.write_table(pa.Table.from_struct_array(pa.array(scans)), path),
    "xml": lambda scans, path: path.write_text(xmltodict.unparse({"scans": {"scan": scans}})),
}

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    test = list(generate_scans(200, seed=9))
    for seed, (suffix, write) in enumerate(WRITERS.items()):
        write(list(generate_scans(300, seed)), folder / f"train.{suffix}")
        write(test, folder / f"test.{suffix}")

    # Each file's suffix tells its format. `records` names the XML element that holds one document.
    model = hk.fit(folder / "train.*", target="device_class", records="scan")

    expected = model.predict_proba(test)
    for suffix in WRITERS:
        path = folder / f"test.{suffix}"
        gap = abs(model.predict_proba(path) - expected).max()
        print(f"{suffix:8} accuracy {model.evaluate(path)['accuracy']:.3f}, probabilities within {gap:.0e}")
