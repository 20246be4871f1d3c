"""Related tables."""

import json
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hmilkit as hk
from hmilkit.runtime import Predictor

SHOP = """
file = "customers.csv"
time = "asked_at"

[many.orders]
file = "orders.parquet"
on = { own = "customer", parent = "id" }
time = "placed_at"
last = 2

[many.orders.one.shop]
file = "shops.jsonl"
on = "shop_id"
"""
QUICK = {"epochs": 2, "members": 1, "progress": False}


def order(day, shop):
    return {"placed_at": f"2031-01-0{day}T00:00:00Z", "shop_id": shop}


@pytest.fixture
def shop(tmp_path):
    folder = tmp_path / "shop"
    folder.mkdir()
    (folder / "customers.csv").write_text("id,asked_at\n2,2031-01-05\n1,2031-01-03\n3,2031-01-09\n")
    days = [4, 1, 5, 2, 3, 2]
    orders = {
        "customer": [2, 2, 2, 2, 1, 1],
        "placed_at": [date(2031, 1, day) for day in days],
        "shop_id": ["a", "a", "a", "b", "a", "gone"],
    }
    pq.write_table(pa.table(orders), folder / "orders.parquet")
    (folder / "shops.jsonl").write_text('{"shop_id": "a", "tags": ["big"]}\n{"shop_id": "b"}\n')
    (folder / "shop.tables.toml").write_text(SHOP)
    return folder / "shop.tables.toml"


NESTED = [
    {
        "id": 2,
        "asked_at": "2031-01-05",
        "orders": [order(2, "b") | {"shop": {}}, order(4, "a") | {"shop": {"tags": ["big"]}}],
    },
    {"id": 1, "asked_at": "2031-01-03", "orders": [order(2, "gone")]},
    {"id": 3, "asked_at": "2031-01-09", "orders": []},
]


def test_a_description_is_a_source(shop):
    documents = hk.read(shop)
    assert list(documents) == list(documents) == NESTED
    assert list(hk.read([shop, b'{"id": 9}', hk.Tables(shop)])) == [*NESTED, {"id": 9}, *NESTED]
    assert list(hk.read(shop.parent / "*.tables.toml")) == NESTED


def test_another_first_table(shop, tmp_path):
    (tmp_path / "new.csv").write_text("id,asked_at\n1,2031-01-03\n")
    assert list(hk.read(f"{tmp_path / 'new.csv'}::{shop}")) == [NESTED[1]]
    assert list(hk.read(hk.Tables(shop, file=[{"id": 1, "asked_at": "2031-01-03"}]))) == [NESTED[1]]


def test_a_folder_with_a_description_is_not_read_as_one_table(shop):
    with pytest.raises(hk.ReadError, match=r"name .*shop\.tables\.toml"):
        hk.read(shop.parent)


def linked(parents, children, kind="many", first=None, **link):
    child = {"file": children, "on": "k"} | link
    return list(hk.read(hk.Tables({"file": parents, kind: {"rows": child}} | (first or {}))))


@pytest.mark.parametrize("frame", [list, pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
def test_a_frame_stands_for_a_file(frame):
    children = [{"k": 1, "v": "a"}, {"k": None, "v": "b"}, {"k": 1, "v": "c"}]
    assert linked(frame([{"k": 1}, {"k": 2}]), frame(children)) == [
        {"k": 1, "rows": [{"v": "a"}, {"v": "c"}]},
        {"k": 2, "rows": []},
    ]
    assert children[0] == {"k": 1, "v": "a"}


def test_names_stay_text():
    name = "x\"'); DROP TABLE table0; --"
    tables = hk.Tables(file=[{name: "'"}], one={f"{name}\n": {"file": [{name: "'", "row": 1}], "on": name}})
    assert list(hk.read(tables)) == [{name: "'", f"{name}\n": {"row": 1}}]


def test_the_database_loads_no_extension_and_opens_no_file(tmp_path):
    import duckdb

    from hmilkit.sources.tables.joining import temporary_database

    (tmp_path / "a.csv").write_text("a\n1\n")
    with temporary_database() as database:
        for name in ("autoinstall_known_extensions", "autoload_known_extensions"):
            assert database.execute("SELECT current_setting(?)", [name]).fetchone() == (False,)
        with pytest.raises(duckdb.PermissionException):
            database.execute("FROM read_csv(?)", [str(tmp_path / "a.csv")])


def reference(table, row, cutoff):
    """Nests by loops. `cutoff` is () where no table above has a time."""
    cutoff = (row["t"],) if table["time"] else cutoff
    document = {name: value for name, value in row.items() if name not in table.get("on", {}).get("own", ())}
    for kind in ("many", "one"):
        for name, child in table.get(kind, {}).items():
            key = [row[column] for column in child["on"]["parent"]]
            found = [
                r for r in child["file"] if None not in key and [r[c] for c in child["on"]["own"]] == key
            ]
            if child["time"]:
                found = [r for r in found if r["t"] is not None]
                found = [r for r in found if all(end is not None and r["t"] < end for end in cutoff)]
                found = sorted(found, key=lambda r: r["t"])[-child.get("last", 99) :]
            nested = [reference(child, r, cutoff) for r in found]
            if kind == "many" or nested:
                document[name] = nested if kind == "many" else nested[0]
    return document


@st.composite
def related(draw, spell, depth=0):
    keys = st.sampled_from([1, 1, 2, None])
    times = st.sampled_from([*map(spell, range(6)), None])
    rows = draw(st.lists(st.fixed_dictionaries({"a": keys, "b": keys, "t": times}), max_size=6))
    rows.append({"a": 1, "b": 1, "t": spell(5 - depth)})  # so that some key always joins
    table = {
        "file": [row | {"n": n} for n, row in enumerate(rows)],
        "time": draw(st.sampled_from(["t", "t", False])),
    }
    for name in draw(st.sampled_from([["x"], ["x", "y"], []][: 2 + bool(depth)])) if depth < 3 else []:
        child = draw(related(spell, depth + 1))
        own, parent = draw(st.sampled_from([("a", "b"), ("a", "a"), ("ab", "ba")]))
        child["on"] = {"own": list(own), "parent": list(parent)}
        if child["time"] and (last := draw(st.sampled_from([None, 1, 2]))):
            child["last"] = last
        table.setdefault("one" if child.get("last") == 1 else "many", {})[name] = child
    return table


def check_times(document, table, ends):
    if table["time"]:
        assert all(document["t"] < end for end in ends)
        ends = [*ends, document["t"]]
    for name, child in (table.get("many", {}) | table.get("one", {})).items():
        found = document.get(name, [])
        for row in found if isinstance(found, list) else [found]:
            check_times(row, child, ends)


@settings(max_examples=30)
@given(st.sampled_from([int, "2031-01-01T00:00:00.00000{}".format]).flatmap(related))
def test_no_row_from_a_parents_time_or_later_is_attached(first):
    documents = list(hk.read(hk.Tables(first)))
    assert documents == [reference(first, row, ()) for row in first["file"]]
    for document in documents:
        check_times(document, first, [])


def test_order_holds_in_tables_of_many_blocks():
    random = np.random.default_rng(0)
    keys = random.permutation(20_000)
    owners = random.permutation(np.repeat(keys, 8))
    documents = linked(
        pa.table({"k": keys}),
        pa.table({"k": owners, "owner": owners, "n": range(len(owners)), "pad": ["x" * 40] * len(owners)}),
    )
    assert [document["k"] for document in documents] == keys.tolist()
    assert all([row["owner"] for row in each["rows"]] == [each["k"]] * 8 for each in documents)
    assert all(each["rows"] == sorted(each["rows"], key=lambda row: row["n"]) for each in documents)


@pytest.mark.parametrize(
    ("asked", "earlier", "same"),
    [
        ("2031-02-01T12:00:00Z", "2031-02-01T13:59:59+02:00", "2031-02-01T10:00:00-02:00"),
        ("2031-02-01", "31/01/2031", "01/02/2031"),
        ("2031-02-01", "1/31/2031", "2/1/2031"),
        ("1 Feb 2031", datetime(2031, 1, 31, 23, 59, tzinfo=UTC), datetime(2031, 2, 1, tzinfo=UTC)),
        ("2031-02-01", date(2031, 1, 31), pd.Timestamp("2031-02-01")),
        (10, "9", "10"),
    ],
)
def test_times_are_compared_as_times(asked, earlier, same):
    children = [{"k": 1, "t": same, "n": "same"}, {"k": 1, "t": earlier, "n": "earlier"}]
    (document,) = linked([{"k": 1, "t": asked}], children, first={"time": "t"}, time="t")
    assert [row["n"] for row in document["rows"]] == ["earlier"]


TIMED = {"first": {"time": "t"}, "time": "t"}


@pytest.mark.parametrize(
    ("parent", "children", "link", "message"),
    [
        ({}, [{"k": 2}], {}, r"\[many.rows\] joins nothing.* such as 2.* such as 1"),
        ({}, [{"k": "1"}], {}, "different types: 'k' of .* text such as '1', but .* numbers such as 1"),
        ({}, b"k,v\n1,a\n007,b\n", {}, "different types: .* text such as '007'"),
        ({}, [{"k": [1]}], {}, "a key must be text or a number"),
        ({}, [{"K": 1, "kk": 1}], {}, r"\[many.rows\] has no column 'k'; closest: kk"),
        ({}, [{"k": 1}] * 2, {"kind": "one"}, r"\[one.rows\] has 2 rows with k = 1"),
        ({}, [[1]], {}, "a row must be an object"),
        ({"rows": 3}, [{"k": 1}], {}, "would replace the column 'rows'"),
        ({}, [{"k": 1, "at": "2030-01-01"}], {"first": {"time": "t"}}, 'say time = "at".* or time = false'),
        ({}, [{"k": 1, "at": "2030-01-01"}], {"time": "at"}, 'the first table has no time.* time = "t"'),
        ({"t": 5}, [{"k": 1, "t": 3}], {"first": {"time": "t"}}, 'say time = "t"'),
        ({}, [{"k": 1, "t": 3}], TIMED, "holds numbers, but .* holds dates"),
        ({"t": 1.9e12}, [{"k": 1, "t": 1.9e9}], TIMED, "write both in one unit"),
        ({}, [{"k": 1, "t": "soon"}], TIMED, "'soon', which is no date"),
        ({}, [{"k": 1, "t": "01/02/2030"}], TIMED, "whose day may come first or second"),
        ({}, [{"k": 1, "t": "13/02/2030"}, {"k": 1, "t": "02/13/2030"}], TIMED, "has both"),
        ({}, [{"k": 1}], {"last": 3}, "last needs a time"),
        ({}, [{"k": 1}], {"last": 0}, "a whole number from 1"),
        ({}, [{"k": 1}], {"tiem": "t"}, "no setting 'tiem'; closest: time"),
        ({}, [{"k": 1}], {"on": {"own": "k"}}, "needs on"),
        ({}, None, {}, "needs a file"),
    ],
)
def test_a_message_names_the_cause(parent, children, link, message):
    with pytest.raises(hk.ReadError, match=message):
        linked([{"k": 1, "t": "2031-01-01"} | parent], children, **link)


def test_a_key_with_a_letter_in_a_csv_file_does_not_stop_the_others():
    assert linked([{"k": 1}], b"k,v\n1,a\nx9,b\n") == [{"k": 1, "rows": [{"v": "a"}]}]


def test_rows_that_time_keeps_out_are_told(caplog):
    linked([{"k": 1, "t": 5}], [{"k": 1, "t": 5}, {"k": 1, "t": None}], **TIMED)
    assert "no row of [many.rows] is attached" in caplog.text
    assert "missing in 1 row" in caplog.text


@pytest.fixture
def sales(tmp_path):
    customers = "".join(f"{n},{n % 2}\n" for n in range(40))
    (tmp_path / "customers.csv").write_text(f"id,y\n{customers}")
    (tmp_path / "orders.csv").write_text(
        "id,total\n" + "".join(f"{n % 40},{n % 2 + n / 8}\n" for n in range(90))
    )
    path = tmp_path / "sales.tables.toml"
    path.write_text('file = "customers.csv"\n[many.orders]\nfile = "orders.csv"\non = "id"\n')
    return path


def test_an_exported_model_predicts_the_same_for_nested_json(sales, tmp_path, caplog):
    model = hk.fit(sales, "y", aggregation="mean", **QUICK)
    model.export_onnx(tmp_path / "sales.onnx")
    predictor = Predictor(tmp_path / "sales.onnx")
    nested = [{"id": k, "orders": [{"total": n % 2 + n / 8} for n in range(k, 90, 40)]} for k in range(40)]
    expected = predictor.predict_proba("\n".join(map(json.dumps, nested)).encode())
    assert len(np.unique(expected[:, 0])) > 20
    np.testing.assert_array_equal(predictor.predict_proba(sales), expected)
    np.testing.assert_allclose(model.predict_proba(sales), expected, atol=1e-5)

    newcomer = predictor.predict_proba(hk.read(hk.Tables(sales, file=[{"id": 99}])))
    np.testing.assert_array_equal(newcomer, predictor.predict_proba({"id": 99, "orders": []}))
    assert "joins nothing" in caplog.text


@pytest.mark.parametrize("jobs", [None, 2])
def test_bad_rows_follow_on_error(sales, tmp_path, jobs):
    model = hk.fit(sales, "y", **QUICK)
    (tmp_path / "customers.csv").write_text("id,y\n1,1\noops\n2,0\n")
    with (tmp_path / "orders.csv").open("a") as orders:
        orders.write("1,2,3\n")
    with pytest.raises(hk.ReadError, match=r"customers\.csv, line 3"):
        model.predict(sales)
    documents = hk.read(sales, on_error="skip")
    assert [label is None for label in model.predict(documents, jobs=jobs)] == [False, True, False]
    assert documents.skipped.count == 2


@pytest.mark.parametrize("output", ["orders.csv", "customers.csv"])
def test_no_table_is_overwritten(sales, tmp_path, cli, output):
    hk.fit(sales, "y", output=tmp_path / "m.hmil", **QUICK)
    before = (tmp_path / output).read_text()
    assert (
        "it is one of the inputs"
        in cli("predict", tmp_path / "m.hmil", sales, "-o", tmp_path / output).stderr
    )
    assert (tmp_path / output).read_text() == before


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [("orders.csv", "total", "paid"), ("sales.tables.toml", "many.orders", "many.paid")],
)
def test_a_changed_table_is_read_again_despite_the_cache(sales, tmp_path, file, old, new):
    hk.fit(sales, "y", cache=tmp_path / "cache", **QUICK)
    assert list((tmp_path / "cache").glob("hmilkit-*"))
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    assert "paid" in str(hk.fit(sales, "y", cache=tmp_path / "cache", **QUICK).extractor)
