import json
import re
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings

import hmilkit as hk
from hmilkit.report import schema_html
from hmilkit.scans import generate_scans
from tests.strategies import document_lists

HOSTILE = [
    "</script><script>alert(1)</script>",
    '<img src=x onerror="alert(1)">',
    "<!--<script>",
    "{{ 7 * 7 }}",
    "__proto__",
    "\"'&amp;",
]


def page_of(documents, **options):
    return schema_html(hk.infer_schema(documents), **options)


def entries(html):
    content = re.search(r'<script id="content"[^>]*>(.*?)</script>', html)[1]
    return {entry["path"]: entry for entry in json.loads(content)["paths"]}


def row(page, path):
    return page.get_by_role("treeitem").and_(page.get_by_title(path, exact=True))


def shown(page):
    return page.get_by_role("treeitem").evaluate_all("rows => rows.map(row => row.title)")


@pytest.fixture(scope="module")
def scans():
    documents = list(generate_scans(300))
    for number, scan in enumerate(documents):
        scan["firmware"] = "beta" if number % 3 else number % 5
        scan["packages"] = {f"package{number % 70}": "1.0"}
        scan["owner"] = [{"room": "hall"}] if number % 2 else {"room": "attic"}
        scan["signal"] = [number / 7, -number / 9, 1.5]
    documents[0]["debug"] = {"trace": "private words"}
    return page_of(documents)


def test_each_path_has_its_choice_and_flags(scans):
    found = entries(scans)
    assert {path: entry["flags"] for path, entry in found.items() if entry["flags"]} == {
        "debug": ["rare"],
        "debug.trace": ["rare"],
        "device_id": ["identifiers"],
        "firmware": ["mixed kinds"],
        "owner": ["mixed kinds"],
        "packages": ["data keys"],
    }
    assert found["owner.room"]["leaf"] == found["owner[*].room"]["leaf"] != "left out"
    assert found["signal[*]"]["leaf"] == "in a vector"
    assert found["debug"]["presence"] == 1 / 300
    assert found["firmware"]["histograms"][0]["bars"][0] == ["beta", 200]


def test_text_that_one_document_had_is_not_in_the_page(scans):
    assert "private words" not in scans
    assert next(generate_scans(1))["device_id"] not in scans


def test_copies_of_a_few_documents_show_their_plain_words_and_no_more():
    page = page_of([{"colour": "red", "mail": "ann@example.org"}, {"colour": "blue"}] * 5)
    assert entries(page)["colour"]["histograms"][0]["bars"] == [["blue", 5], ["red", 5]]
    assert "ann@" not in page


@pytest.mark.parametrize(
    "values",
    [
        list(range(1000)),
        [*range(200), 10**12],
        [number / 7 for number in range(-50, 50)] + [1.7e308, -1.7e308],
        [1e18 + 1024 * number for number in range(40)],
        [0] * 2000 + list(range(20)),
        [str(number) for number in range(100)],
        ["x" * length for length in range(400)],
        [datetime(1990 + number, 1, 1, tzinfo=UTC) for number in range(40)],
        [bytes([number]) * number for number in range(40)],
        [[0] * length for length in range(40)],
    ],
)
def test_a_histogram_counts_every_value_once(values):
    histograms = entries(page_of([{"x": value} for value in values]))["x"]["histograms"]
    (bars,) = [each["bars"] for each in histograms if each["title"] != "Commonest values"]
    assert sum(count for _, count in bars) == len(values)
    assert 1 < len(bars) <= 15


@settings(max_examples=25)
@given(document_lists(drift=0.1))
def test_any_schema_has_an_entry_for_each_path(documents):
    schema = hk.infer_schema(documents)
    found = entries(schema_html(schema))
    assert list(found) == schema.paths
    assert all(0 <= entry["presence"] <= 1 for entry in found.values())


def test_folding_searching_and_flags(show, scans):
    page = show(scans)
    page.get_by_text("Collapse all").click()
    assert "services[*]" not in shown(page)
    row(page, "services").locator(".twist").click()
    assert "services[*]" in shown(page)
    page.get_by_role("searchbox").fill("PORT serv")
    assert shown(page) == ["$", "services", "services[*]", "services[*].port"]
    assert page.locator("#details h2").inner_text() == "services[*].port"
    page.get_by_role("searchbox").fill("no such path")
    assert (shown(page), page.locator("#status").inner_text()[:4]) == ([], "0 of")
    page.get_by_role("searchbox").fill("")
    assert "upnp[*]" not in shown(page)
    page.get_by_role("button", name="Data keys").click()
    assert shown(page) == ["$", "packages"]


def test_the_keyboard_reaches_and_copies_a_path(show, scans):
    page = show(scans)
    page.keyboard.press("/")
    page.keyboard.type("ssdp")
    for key in ("Enter", "ArrowLeft"):
        page.keyboard.press(key)
    assert shown(page) == ["$", "ssdp"]
    for key in ("ArrowRight", "ArrowRight", "ArrowDown", "c"):
        page.keyboard.press(key)
    page.get_by_text("Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == "ssdp[*].location"


def test_hostile_keys_and_values_stay_text(show):
    values = [*HOSTILE, "\x1b[2J\u202e"]
    documents = [dict.fromkeys(HOSTILE, value) | {"!": n} for n, value in enumerate(values * 2)]
    page = show(page_of(documents, title=HOSTILE[0]))
    assert page.locator("h1").inner_text() == page.title() == HOSTILE[0]
    assert shown(page) == hk.infer_schema(documents).paths
    page.get_by_role("treeitem").last.click()
    assert set(page.locator(".bar span").all_inner_texts()) == {*HOSTILE, r"\x1b[2J\u202e"}
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)


def test_thousands_of_paths_draw_only_the_rows_in_view(show):
    document = {f"group{a:02}": {f"field{b:02}": b for b in range(99)} for a in range(50)}
    page = show(page_of([document] * 2))
    assert "5,001 paths" in page.locator("body > header").inner_text()
    page.get_by_text("Expand all").click()
    page.get_by_role("tree").press("End")
    assert shown(page)[-1] == "group49.field98"
    assert len(shown(page)) < 100
    page.get_by_role("searchbox").fill("group31.field07")
    assert shown(page) == ["$", "group31", "group31.field07"]


def test_a_notebook_shows_the_page_in_a_frame(show):
    inline = hk.infer_schema([{HOSTILE[0]: 1, "plain": 2}])._repr_html_()
    frame = show(f'<!doctype html><meta charset="utf-8">{inline}').frame_locator("iframe")
    frame.get_by_role("searchbox").fill("alert")
    assert frame.locator("#details h2").inner_text() == f"['{HOSTILE[0]}']"


def test_the_command_writes_the_page_and_spares_its_input(cli, jsonl, tmp_path):
    data = jsonl([{"a": 1}])
    assert json.loads(cli("schema", data, "--html", tmp_path / "s.html", "--json").stdout)["documents"] == 1
    page = (tmp_path / "s.html").read_text("utf-8")
    assert list(entries(page)) == ["$", "a"]
    assert str(tmp_path) not in page
    assert "one of the inputs" in cli("schema", data, "--html", data).stderr
