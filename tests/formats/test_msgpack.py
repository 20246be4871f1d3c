from datetime import UTC, datetime

import msgpack
import pytest

from hmilkit import limits
from hmilkit.errors import LimitError, ReadError
from hmilkit.sources.reader import read

ROWS = [{"pen": n, "feed": "oats" * 100} for n in range(6000)]


def packed(*values):
    return b"".join(map(msgpack.packb, values))


def unpacked(data):
    return list(read(data, format="msgpack"))


@pytest.mark.parametrize("count", [0, 1, 20, 6000])
def test_a_stream_and_an_array_hold_the_same_records(count):
    assert unpacked(packed(*ROWS[:count])) == unpacked(packed(ROWS[:count])) == ROWS[:count]


def test_arrays_back_to_back_are_documents():
    assert unpacked(packed([1, 2], [], [3])) == [[1, 2], [], [3]]


def test_keys_become_text():
    keys = {7: 1, 2.5: 2, None: 3, False: 4, b"raw": 5, (1, 2): 6}
    assert unpacked(packed({"m": keys})) == [
        {"m": {"7": 1, "2.5": 2, "null": 3, "false": 4, "raw": 5, "[1, 2]": 6}}
    ]
    assert unpacked(packed({b"raw": b"raw"})) == [{"raw": b"raw"}]


@pytest.mark.parametrize("other", [{}, {"b": b"\xff"}, {1: 2}])
def test_times_and_extensions_on_each_route(other):
    record = {"at": [msgpack.Timestamp(86_400, 5000)], "blob": msgpack.ExtType(9, b"\1\2")}
    moment = datetime(1970, 1, 2, microsecond=5, tzinfo=UTC)
    assert unpacked(packed(record, other))[0] == {"at": [moment], "blob": b"\1\2"}


def test_a_time_out_of_range_stays_a_number():
    assert unpacked(packed({"at": msgpack.Timestamp(2**40)})) == [{"at": 2.0**40}]


@pytest.mark.parametrize("lost", [1, 3, 7])
def test_a_cut_names_the_record_and_byte(lost):
    whole = packed(*[{"pen": "abc"}] * 3)
    with pytest.raises(ReadError, match="record 3 at byte 18: the MessagePack is cut short"):
        unpacked(whole[:-lost])


def test_an_array_cut_between_items_is_noticed():
    with pytest.raises(ReadError, match="record 3 at byte 3"):
        unpacked(packed([1, 2, 3])[:-1])


def test_a_bad_string_costs_only_its_record():
    [chunk] = read(packed({"a": 1}) + b"\x81\xa1a\xa1\xff" + packed({"a": 3}), on_error="skip").chunks()
    assert chunk.documents == [{"a": 1}, {"a": 3}]
    assert chunk.errors == [(1, "<bytes>, record 2 at byte 4: a string is not UTF-8")]


@pytest.mark.parametrize("text", ['{"pen": 1}', "[\n 1\n]", "<a/>"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_is_refused(text, encoding):
    with pytest.raises(ReadError, match="not MessagePack"):
        unpacked(text.encode(encoding))


def test_limits(monkeypatch):
    with pytest.raises(LimitError, match="deeper"):
        unpacked(b"\x81\xa1a" * 5000 + b"\1")
    monkeypatch.setattr(limits, "MAX_RECORD_BYTES", 1 << 20)
    with pytest.raises(LimitError, match="larger"):
        unpacked(packed({"a": "x" * 4_000_000}))
