"""Each adapter, from bytes to a batch, against parsing to Python documents with its library.

python -m tests.benchmarks.formats [SHARED] [--descriptor FILE] [--records N]

The records are generated. With SHARED, the real XML and Protocol Buffers samples are timed too.
Times are processor seconds, the best of `--repeats`. A library parses into a list, as its users do.
"""

import argparse
import gc
import gzip
import io
import json
import tempfile
import time
import timeit
from pathlib import Path

import jiter
import msgpack
import pyarrow as pa
import pyarrow.parquet as pq
import xmltodict
from google.protobuf import json_format, proto

import hmilkit as hk
from hmilkit.formats.protobuf.types import message_class
from tests.formats.writers import WRITERS, sample_records


def parse_protobuf(data, options):
    kind = message_class(Path(options["descriptor"]).read_bytes(), options["message"])
    if "records" in options:
        return list(map(json_format.MessageToDict, getattr(kind.FromString(data), options["records"])))
    stream = io.BytesIO(data)
    return list(map(json_format.MessageToDict, iter(lambda: proto.parse_length_prefixed(kind, stream), None)))


LIBRARIES = {
    "json": lambda data, _: list(map(jiter.from_json, data.splitlines())),
    "xml": lambda data, _: xmltodict.parse(data),
    "msgpack": lambda data, _: list(msgpack.Unpacker(io.BytesIO(data))),
    "protobuf": parse_protobuf,
    "parquet": lambda data, _: pq.read_table(pa.BufferReader(data), use_threads=False).to_pylist(),
}


def seconds(work):
    gc.collect()
    start = time.process_time()
    work()
    return time.process_time() - start


def measure(title, name, data, options, repeats):
    def documents():
        return hk.read(data, format=name, **options)

    extractor = hk.suggest_extractor(hk.infer_schema(documents()))
    stages = [
        lambda: LIBRARIES[name](data, options),
        lambda: sum(len(chunk.documents) for chunk in documents().chunks()),
        lambda: extractor(documents()),
    ]
    rounds = [[seconds(stage) for stage in stages] for _ in range(repeats)]
    library, parsed, batch = map(min, zip(*rounds, strict=True))
    times = f"{library:.3f} | {parsed:.3f} | {batch:.3f}"
    print(f"| {title} | {len(data) / 1e6:.1f} | {times} | {batch / library:.2f} |")


def real_samples(shared, descriptor):
    samples = [("xml-software-list", "xml")] + [("protobuf-reactions", "protobuf")] * bool(descriptor)
    for title, name in samples:
        folder = shared / "formats" / title
        meta = json.loads((folder / "meta.json").read_text())
        options = {key: meta[key] for key in ("records", "message") if key in meta}
        data = gzip.decompress(next(folder.glob("*.gz")).read_bytes())
        yield title, name, data, options | ({"descriptor": descriptor} if "message" in options else {})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, nargs="?")
    parser.add_argument("--descriptor", type=Path)
    parser.add_argument("--records", type=int, default=20_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print(
        "| Input | MB | Library, s | Documents, s | Batch, s | Batch / library |\n|---|---|---|---|---|---|"
    )
    records = sample_records(arguments.records)
    with tempfile.TemporaryDirectory() as folder:
        written = {name: write(records, folder) for name, write in WRITERS.items()}
        del records  # the collector would walk them during every measurement
        for name, (path, options) in written.items():
            measure(name, name, path.read_bytes(), options, arguments.repeats)
    for sample in real_samples(arguments.shared, arguments.descriptor) if arguments.shared else ():
        measure(*sample, arguments.repeats)
    for title, source in (("bytes", b'{"a":1}'), ("a dict", [{"a": 1}])):
        runs = timeit.repeat(lambda s=source: next(hk.read(s).chunks(once=True)).documents, number=10_000)
        print(f"One document from {title}: {min(runs) * 100:.1f} µs")


if __name__ == "__main__":
    main()
