"""Awkward JSON, from bytes to a network's outputs."""

import json
import math
import time

import numpy as np
import pytest
import torch

import hmilkit as hk
from hmilkit.errors import ReadError
from tests.extraction.outputs import Probe, assert_close


def column(key, *values):
    return [{key: value} for value in values]


def leaves(probe, path):
    return {leaf.name for leaf in probe.extractor[path].leaves}


def test_booleans_are_not_numbers_and_a_whole_float_is_its_integer():
    probe = Probe(column("x", 1, 1.0, True, 0, False, 6.25, 6) * 2)
    assert probe.schema["x"].kinds == {"number": 10, "bool": 4}
    assert probe.schema["x"].distinct == 6
    assert probe.same({"x": 1}, {"x": 1.0})
    for first, second in ((1, True), (0, False), (6.25, 6)):
        assert not probe.same({"x": first}, {"x": second})


@pytest.mark.parametrize(
    "text",
    [
        b'\xef\xbb\xbf{"n": 4}\r\n\r\n{"n": 7}\r\n',
        b'[\n {"n": 4},\n {"n": 7}\n]',
        b'{\n "n": 4\n}\n{\n "n": 7\n}',
    ],
)
def test_containers(text):
    probe = Probe(column("n", 4, 7))
    assert hk.infer_schema(text) == probe.schema
    assert_close(probe(text), probe(column("n", 4, 7)))


def test_dates(monkeypatch):
    moments = ["2030-03-04T09:00:00-05:00", "2030-03-04T14:00:00Z", "2030-03-04T14:00:00.5Z", "2030-03-05"]
    codes = ["20300304", "19991231", "77120045", "20040229"]
    probe = Probe([{"at": at, "code": code} for at, code in zip(moments, codes, strict=True)])
    assert leaves(probe, "at") == {"date"}
    assert "date" not in leaves(probe, "code")
    assert probe.same(*column("at", *moments[:2]))
    assert not probe.same(*column("at", *moments[1:3]))
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        assert probe.same(*column("at", "2030-03-05", "2030-03-05T00:00:00Z"))
    time.tzset()
    assert probe.drift(column("at", "2031-04-31", "soon")).wrong_kinds == {"at": 2}
    assert probe.same({"at": "2031-04-31"}, {})


@pytest.mark.parametrize(
    "spelling", ["%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y", "%d %B %Y", "%b %d, %Y", "%a, %d %b %Y 00:00:00 +0000"]
)
def test_other_spellings_of_dates_give_the_same_model(spelling):
    days = [time.gmtime(day * 86_400 * 11) for day in range(1500, 1530)]
    plain, spelled = (
        column("at", *(time.strftime(each, day) for day in days)) for each in ("%Y-%m-%d", spelling)
    )
    assert_close(Probe(spelled)(spelled), Probe(plain)(plain))
    assert leaves(Probe(spelled), "at") == {"date"}


def test_an_order_of_day_and_month_that_cannot_be_told_is_said(caplog):
    documents = column("at", *(f"{n % 12 + 1:02}/{n % 7 + 1:02}/2030" for n in range(30)))
    assert "date" not in leaves(Probe(documents), "at")
    assert "at: dates whose day and month order cannot be told" in caplog.text
    probe = Probe(documents, leaves={"at": {"name": "date", "order": "dmy"}})
    assert probe.same({"at": "02/03/2030"}, {"at": "2030-03-02"})


@pytest.mark.parametrize("neighbour", [b'{"n": 1}', b'{"n": NaN}', b'{"other": 1}'])
def test_the_last_of_duplicate_keys_wins_whichever_parser_runs(neighbour):
    probe = Probe(column("n", 1, 2, 9))
    assert_close(probe(b'{"n": 2, "n": 9}\n' + neighbour)[:1], probe([{"n": 9}]))


def test_lists_of_one_length_are_vectors_unless_overridden():
    documents = column("xyz", [1, 5, 9], [9, 1, 5], [2, 2, 7])
    assert not Probe(documents).same(*documents[:2])
    assert Probe(documents, leaves={"xyz[*]": "numeric"}).same(*documents[:2])
    assert "can be a vector" in str(hk.infer_schema(documents))


def test_key_and_item_order():
    first = {"a": 1, "b": "x", "parts": [{"n": 3}, {"n": 8}]}
    second = {"parts": [{"n": 8}, {"n": 3}], "b": "x", "a": 1}
    assert Probe([first, second]).same(first, second)
    assert Probe([first]).extractor.layout.to_json() == Probe([second]).extractor.layout.to_json()


def test_keys_that_are_data():
    probe = Probe([{"bins": {f"b{3 * n + k}": k for k in range(3)}} for n in range(400)])
    assert probe.schema.paths == ["$", "bins", "bins.*~", "bins.*"]
    assert not probe.same({"bins": {"unseen": 1}}, {"bins": {}})
    assert not probe.same({"bins": {"unseen": 1}}, {"bins": {"unseen": 2}})


@pytest.mark.parametrize("block", [64, 120, 1 << 20])
def test_a_late_change_of_kind(monkeypatch, block):
    monkeypatch.setattr("hmilkit.formats.streams.BLOCK_BYTES", block)
    documents = [*column("level", *[250] * 10, *["9"] * 9), {"level": "9", "note": True}]
    source = hk.read("\n".join(map(json.dumps, documents)).encode(), format="jsonl")
    schema = hk.infer_schema(source)
    assert schema["level"].kinds == {"number": 10, "string": 10}
    assert schema["note"].present == 1
    assert schema == hk.infer_schema(documents[:10]).merge(hk.infer_schema(documents[10:]))


def test_long_strings_that_differ_at_the_end():
    documents = column("text", "a" + "ž" * 9000 + "1", "a" + "ž" * 9000 + "2") * 2
    probe = Probe(documents, leaves={"text": "categorical"})
    assert not probe.same(*documents[:2])
    assert not probe.drift(documents)
    assert len(json.dumps(probe.schema.to_json())) < 2000


def test_mixed_kinds():
    documents = column("x", 5, "gate", ["up", "down"], {"y": 1}, False)
    probe = Probe(documents)
    assert probe.schema["x"].kinds == dict.fromkeys(["bool", "list", "number", "object", "string"], 1)
    assert "mixed kinds" in probe.schema["x"].notes
    assert len(probe(documents).unique(dim=0)) == 5
    assert probe.same({"x": "gate"}, {"x": ["gate"]})


def test_numbers_that_are_not_finite():
    text = b"".join(b'{"x": %b}\n' % n for n in (b"1.5", b"NaN", b"Infinity", b"-2e700", b"9e45", b"4.5"))
    probe = Probe(text)
    assert "3 not finite, treated as missing" in probe.schema["x"].notes
    assert probe.drift(text).wrong_kinds == {"x": 3}
    assert probe.drift(b'{"x": 2e700}').wrong_kinds == {"x": 1}
    assert_close(probe(text)[1:4], probe([{}] * 3))
    probe.network.requires_grad_()
    probe(text).sum().backward()
    gradients = [each.grad for each in probe.network.parameters() if each.grad is not None]
    assert all(torch.isfinite(each).all() for each in [probe(text), *gradients])


def test_null_absent_and_empty():
    documents = [{"a": None, "b": [], "c": {"n": 0}}, {"b": [], "c": {"n": 3}}, {"a": None, "c": None}, {}]
    probe = Probe(documents)
    counts = {path: (each.null, each.absent, each.empty) for path in "abc" if (each := probe.schema[path])}
    assert counts == {"a": (2, 2, 0), "b": (0, 2, 2), "c": (1, 1, 0)}
    assert probe.schema["b"].notes == ["always empty: unusable"]
    assert probe.same(documents[2], documents[3])
    assert not probe.same(documents[0], documents[3])


def test_numbers_written_as_text():
    probe = Probe(
        [
            {"mass": f"{n * 0.75:.2f}", "zip": f"{n:04}", "batch": f"{n}e{500 + n}", "ref": f"{n}_100"}
            for n in range(99)
        ]
    )
    assert [path for path in ("mass", "zip", "batch", "ref") if "numeric" in leaves(probe, path)] == ["mass"]
    assert probe.same({"mass": "1.50"}, {"mass": 1.5})


def test_an_outlier_does_not_squeeze_the_others():
    documents = [{"x": x, "fixed": 2} for x in [*range(20, 140), 3e15]]
    probe = Probe(documents, leaves={"fixed": "numeric"})
    (leaf,) = probe.extractor["x"].leaves
    constants = {
        name: torch.tensor(np.array([own] * 2), dtype=torch.float64) for name, own in leaf.constants().items()
    }
    low, high = leaf.encode(torch.tensor([20.0, 139.0], dtype=torch.float64), **constants)
    assert (high - low).max() > 0.1
    assert math.isfinite(probe(documents).sum())


def test_lists_and_scalars_at_the_root(jsonl):
    path = jsonl([[{"n": 1}, {"n": 5}], [], [{"n": 2}]])
    assert hk.infer_schema(path)["$"].lengths == {0: 1, 1: 1, 2: 1}
    assert len(Probe(path)(path).unique(dim=0)) == 3
    path = jsonl([3, "word", None])
    assert len(Probe(path)(path).unique(dim=0)) == 3


def test_drift_while_serving():
    probe = Probe([{"kind": "cod", "kg": 4.5}, {"kind": "eel", "kg": 1.25}] * 2)
    served = [
        {"kind": "ray", "kg": 4.5},
        {"kg": 4.5},
        {"kind": "cod", "kg": 4.5, "net": 2},
        {"kind": "cod", "kg": "big"},
        {"kind": ["cod", "eel"], "kg": 4.5},
    ]
    outputs, drift = probe(served), probe.drift(served)
    assert len(outputs) == 5
    assert torch.isfinite(outputs).all()
    assert not probe.same(served[0], served[1])
    assert probe.same(served[4], served[1])
    assert (drift.new_paths, drift.missing, drift.unseen["kind"]) == ({"net": 1}, {"kind": 1}, 1)
    assert drift.wrong_kinds == {"kg": 1, "kind": 1}


def test_new_paths_are_counted_in_bounded_memory():
    drift = Probe(column("n", 1, 2)).drift([{f"key{n}": 1} for n in range(1500)])
    assert len(drift.new_paths) == 1001
    assert sum(drift.new_paths.values()) == 1500


def test_a_cut_line(tmp_path):
    path = tmp_path / "cut.jsonl"
    path.write_text('{"n": 1}\n' * 40 + '{"n": ')
    extractor = Probe(column("n", 1, 2)).extractor
    with pytest.raises(ReadError, match=r"cut\.jsonl, line 41"):
        extractor(path)
    documents = hk.read(path, on_error="skip")
    assert (len(extractor(documents)), documents.skipped.count) == (40, 1)


def test_unicode():
    text = '{"s": "a\u2028b\x85c"}\n{"s": ""}\n{"s": "🐟\\u0000"}\n'.encode()
    probe = Probe(text)
    assert (probe.schema["s"].present, probe.schema["s"].empty) == (3, 1)
    assert not probe.same({"s": ""}, {})
    with pytest.raises(ReadError, match=r"line 2: .*half of a surrogate pair"):
        probe(b'{"s": "a"}\n{"s": "\\ud83d"}')
