import enum
from collections import OrderedDict
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pytest

import hmilkit as hk


class Colour(enum.Enum):
    RED = "red"


@pytest.mark.parametrize(
    ("value", "plain"),
    [
        (np.int64(3), 3),
        (np.float32(0.1), 0.1),
        (np.array([1, 2]), [1, 2]),
        (Decimal("2.5"), 2.5),
        (Colour.RED, "red"),
        (date(2031, 4, 5), datetime(2031, 4, 5, tzinfo=UTC)),
        (OrderedDict(a=1), {"a": 1}),
        ((1, 2), [1, 2]),
        ({1: "a", None: "b"}, {"1": "a", "null": "b"}),
    ],
    ids=repr,
)
def test_other_python_types_count_as_plain_ones(value, plain):
    assert hk.infer_schema([{"x": value}]) == hk.infer_schema([{"x": plain}])


@pytest.mark.parametrize(
    ("value", "cause"), [(object(), "holds a object"), ("\ud83c", "half of a surrogate")]
)
def test_what_is_no_document_value_is_refused_by_path(value, cause):
    with pytest.raises(hk.HmilkitError, match=rf"x\[\*\] .*{cause}"):
        hk.infer_schema([{"x": [value]}])


def test_options_cannot_be_changed_after_read():
    documents = hk.read(b'{"data": [{"a": 1}]}')
    assert hk.read(documents, on_error="fail") is documents
    for option in ({"records": "data"}, {"on_error": "skip"}, {"format": "xml"}):
        with pytest.raises(hk.HmilkitError, match=f"give {next(iter(option))} to the read that made it"):
            hk.infer_schema(documents, **option)
