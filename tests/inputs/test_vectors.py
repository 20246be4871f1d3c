"""Runs the test vectors of docs/manifest.md. examples/node runs the same file."""

import json
from datetime import datetime
from math import isnan
from pathlib import Path

import numpy as np
import pytest

import hmilkit as hk
from hmilkit.batch.layout import Layout
from hmilkit.extraction.batcher import Batcher
from hmilkit.plugin.registry import default_registry

VECTORS = json.loads((Path(__file__).parents[2] / "docs" / "manifest-vectors.json").read_bytes())
LAYOUT = Layout.from_json(VECTORS["layout"])


def raw(value):
    if not isinstance(value, dict):
        return value
    return bytes.fromhex(value["bytes"]) if "bytes" in value else datetime.fromisoformat(value["time"])


def written(result):
    if isinstance(result, np.ndarray):
        return [None if isnan(number) else number for number in result.tolist()]
    return result.hex() if isinstance(result, bytes) else result


@pytest.mark.parametrize("rule", VECTORS["inputs"], ids=lambda rule: rule["rule"])
def test_inputs(rule):
    source = default_registry().find("input", rule["input"])(**rule["input"]["settings"])
    assert source.tensor == rule["input"]["tensor"]
    for value, expected in rule["cases"]:
        assert (value, written(source.convert(raw(value)))) == (value, expected)


def resolved(arrays, level=0, rows=None):
    """Rows with their values and items in place, which is the same however a client shares or orders them."""

    def value(group, cell):
        parts = [int(arrays[f"group{group}.members"][cell - 1])]
        for position in range(len(LAYOUT.groups[group][0].inputs)):
            name = f"group{group}.input{position}"
            ends = arrays.get(f"{name}.offsets")
            own = arrays[name][cell - 1] if ends is None else arrays[name][ends[cell - 1] : ends[cell]]
            parts.append(np.array(own, float).tolist())
        return parts

    def bag(child, row):
        start, end = arrays[f"level{child}.offsets"][row : row + 2]
        return sorted(map(str, resolved(arrays, child, arrays[f"level{child}.items"][start:end])))

    cells, groups = arrays[f"level{level}.cells"], LAYOUT.levels[level].groups
    return [
        [value(group, cell) if cell else None for group, cell in zip(groups, cells[row], strict=True)]
        + [bag(child, row) for child in LAYOUT.child_levels[level]]
        for row in (range(len(cells)) if rows is None else rows)
    ]


def extracted(documents):
    lines = "".join(json.dumps(document) + "\n" for document in [*documents, {}]).encode()
    return resolved(Batcher(LAYOUT)(hk.read(lines, format="jsonl").chunks()).arrays)[:-1]


def test_the_layout_is_in_the_form_that_an_export_writes():
    assert LAYOUT.to_json() == VECTORS["layout"]


def test_documents_become_the_listed_tensors():
    assert extracted(VECTORS["documents"]) == resolved(VECTORS["tensors"])


@pytest.mark.parametrize("bend", VECTORS["bends"], ids=lambda bend: bend["rule"])
def test_bends(bend):
    assert extracted([bend["document"]]) == extracted([bend["same_as"]])
