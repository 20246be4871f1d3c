import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hmilkit as hk
from hmilkit.errors import PathError
from hmilkit.tree.paths import Wild, format_path, matches, parse_path, resolve, select

keys = st.text() | st.text("a.'\"\\[]*~$ \n\x1b", max_size=5)
steps = keys | st.integers(-3, 3) | st.sampled_from([Wild.ITEMS, Wild.VALUES, Wild.KEYS])
paths = st.lists(st.tuples(steps) | st.tuples(st.just(Wild.DESCEND), steps), max_size=4).map(
    lambda p: sum(p, ())
)


@given(paths)
@settings(max_examples=400)
def test_any_path_reads_back(path):
    text = format_path(path)
    assert parse_path(text) == path
    assert not any(character < " " for character in text)


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("$", ()),
        ("upnp[*].model_name", ("upnp", Wild.ITEMS, "model_name")),
        ("$.upnp", ("upnp",)),
        ("['a.b']", ("a.b",)),
        ('a["b c"]', ("a", "b c")),
        ("two words", ("two words",)),
        ("deps.*", ("deps", Wild.VALUES)),
        ("..hash", (Wild.DESCEND, "hash")),
        ("outcomes[0].@unit", ("outcomes", 0, "@unit")),
        ("$ref", ("$ref",)),
    ],
)
def test_spellings(text, path):
    assert parse_path(text) == path


@pytest.mark.parametrize("text", ["", "a.", "a[", "a[x]", "a..", "a['b]", "a...b"])
def test_malformed_paths(text):
    with pytest.raises(PathError, match="cannot read the path"):
        parse_path(text)


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("..hash", "hash", True),
        ("..hash", "a[*].b.hash", True),
        ("..hash", "hash.a", False),
        ("a..b.c", "a.b.b.c", True),
        ("*.x", "a.x", True),
        ("*.x", "[*].x", False),
    ],
)
def test_matching(pattern, path, expected):
    assert matches(parse_path(pattern), parse_path(path)) is expected


def test_list_steps_can_be_left_out_and_a_miss_names_the_closest():
    known = [parse_path(text) for text in ("ports", "ports[*]", "ports[*].number", "host")]
    assert resolve("ports.number", known, "path") == [known[2]]
    assert resolve("ports", known, "path") == [known[0]]
    with pytest.raises(PathError, match="drop 'hots' matches no path; closest: host"):
        resolve("hots", known, "drop")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id", 0),
        ("gone", None),
        ("id.deeper", None),
        ("runs[0].id", 1),
        ("runs[-1].id", 3),
        ("runs[7].id", None),
        ("runs[*].id", [1, 3]),
        ("runs.id", [1, 3]),
        ("gone[*].id", None),
        ("runs[*].gone", []),
        ("..id", [0, 1, 2, 3]),
        ("deps.*", ["1.2"]),
        ("deps.*~", ["numpy"]),
    ],
)
def test_selection(text, expected):
    document = {"id": 0, "runs": [{"id": 1, "sub": {"id": 2}}, {}, {"id": 3}], "deps": {"numpy": "1.2"}}
    assert select(document, parse_path(text)) == expected


def test_selection_takes_off_the_wrapping_of_xml():
    (document,) = hk.read(b'<r k="a"><year unit="y">1990</year><tag>x</tag><tag>y</tag></r>')
    found = [select(document, parse_path(text)) for text in ("@k", "year", "year.@unit", "tag", "tag[1]")]
    assert found == ["a", "1990", "y", ["x", "y"], "y"]
