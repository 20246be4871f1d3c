"""Reads the public JSON and MessagePack suites, and real files, and compares with independent parsers.

python tests/conformance/formats.py SHARED [--descriptor FILE]

SHARED has a `formats` folder. FILE is a descriptor set for the Protocol Buffers sample.
"""

import argparse
import gzip
import json
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from xml.etree import ElementTree

import msgpack
import numpy as np
from google.protobuf import json_format

from hmilkit.formats.protobuf.types import message_class
from hmilkit.sources.reader import read


def json_suite(folder, meta):
    for path in sorted(folder.glob("y_*.json")):
        value = json.loads(path.read_bytes())
        yield path.name, list(read(path)) == (value if isinstance(value, list) else [value])
        # A NaN beside the value sends it to the second parser.
        yield (
            f"{path.name} beside NaN",
            next(iter(read(b"[[%b, NaN]]" % path.read_bytes(), format="json")))[0] == value,
        )


def json_sample(folder, meta):
    path = folder / "data.jsonl.gz"
    yield (
        path.name,
        list(read(path)) == list(map(json.loads, gzip.decompress(path.read_bytes()).splitlines())),
    )


def msgpack_suite(folder, meta):
    for group, cases in json.loads((folder / "msgpack-test-suite.json").read_text()).items():
        for case in cases:
            for spelling in case["msgpack"]:
                [[value]] = read(b"\x91\x91" + unhex(spelling), format="msgpack")
                yield f"{group} {spelling}", value == msgpack_value(case)


def unhex(text):
    return bytes.fromhex(text.replace("-", ""))


def msgpack_value(case):
    if "bignum" in case:
        return int(case["bignum"])
    if "binary" in case or "ext" in case:
        return unhex(case["binary"] if "binary" in case else case["ext"][1])
    if "timestamp" in case:
        seconds, nanoseconds = case["timestamp"]
        try:
            return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(0, seconds, nanoseconds // 1000)
        except OverflowError:
            return seconds
    return next(value for key, value in case.items() if key != "msgpack")


def msgpack_sample(folder, meta):
    for path in sorted(folder.glob("*.mmtf")):
        yield path.name, list(read(path)) == [msgpack.unpackb(path.read_bytes())]


def xml_sample(folder, meta):
    def shaped(element):
        document = {f"@{name}": value for name, value in element.attrib.items()}
        for child in element:
            document.setdefault(child.tag, []).append(shaped(child))
        text = " ".join(filter(None, [element.text, *(child.tail for child in element)])).strip()
        return document | ({"#text": text} if text or not document else {})

    [path] = folder.glob("*.xml.gz")
    elements = ElementTree.fromstring(gzip.decompress(path.read_bytes())).iter(meta["records"])
    for number, (ours, element) in enumerate(zip(read(path, records=meta["records"]), elements, strict=True)):
        yield f"record {number + 1}", ours == shaped(element)


def protobuf_sample(folder, meta):
    def agree(ours, theirs):
        if isinstance(theirs, dict):
            filled = {key: value for key, value in theirs.items() if value not in ([], {}) or key in ours}
            return ours.keys() == filled.keys() and all(agree(ours[key], filled[key]) for key in filled)
        if isinstance(theirs, list):
            return len(ours) == len(theirs) and all(map(agree, ours, theirs))
        return np.float32(ours) == np.float32(theirs) if isinstance(theirs, float) else ours == theirs

    path, descriptor = folder / "data.pb.gz", meta["descriptor"].read_bytes()
    outer = message_class(descriptor, meta["message"])
    messages = getattr(outer.FromString(gzip.decompress(path.read_bytes())), meta["records"])
    documents = read(path, descriptor=descriptor, message=meta["message"], records=meta["records"])
    for number, (ours, message) in enumerate(zip(documents, messages, strict=True)):
        theirs = json_format.MessageToDict(
            message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
        )
        yield f"record {number + 1}", agree(ours, theirs)


SUITES = {
    "json-conformance": json_suite,
    "json-device-id": json_sample,
    "msgpack-conformance": msgpack_suite,
    "msgpack-structures": msgpack_sample,
    "xml-software-list": xml_sample,
    "protobuf-reactions": protobuf_sample,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--descriptor", type=Path)
    arguments = parser.parse_args()
    failed = []
    for name, suite in SUITES.items():
        if suite is protobuf_sample and not arguments.descriptor:
            print(f"{name}: not run without --descriptor")
            continue
        folder = arguments.shared / "formats" / name
        meta = json.loads((folder / "meta.json").read_text()) | {"descriptor": arguments.descriptor}
        results = list(suite(folder, meta))
        failed += [f"{name}: {case}" for case, passed in results if not passed]
        print(f"{name}: {sum(passed for _, passed in results):,} of {len(results):,} agree")
    sys.exit("\n".join(failed[:20]) or 0)


if __name__ == "__main__":
    main()
