import json
from math import inf

import pytest
from hmilkit_yaml.stream import YamlFormat

import hmilkit as hk
from hmilkit.testing import FormatCase, parametrize_with_checks

STREAM = b"%YAML 1.2\n---\nname: ash\nsizes: [1, 2.5]\n...\n# next\n---\nname: yew\n1: 2031-04-05\n---\n"
DOCUMENTS = [{"name": "ash", "sizes": [1, 2.5]}, {"name": "yew", "1": "2031-04-05"}]


def read(text, **options):
    return list(hk.read(text if isinstance(text, bytes) else text.encode(), format="yaml", **options))


@parametrize_with_checks(FormatCase(YamlFormat, STREAM, DOCUMENTS, b"a: 1\n---\nb: 2\n c: 3\n", "line 4"))
def test_conformance(check):
    check()


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *(
            (text, text)
            for text in ("NO", "on", "22:22", "10:20:30:40:50:59", "1_000", "1.2.3", "2031-04-05")
        ),
        *[("~", None), ("", None), ("True", True), ("010", 10), ("0x1F", 31), ("0o17", 15), ("-7", -7)],
        *[("1e3", 1000.0), ("-.inf", -inf), (".5", 0.5), ("'7'", "7"), ("!!str 7", "7"), ("!!float 7", 7.0)],
        *[("!!binary AP8=", b"\0\xff"), ("|\n  ---\n  x", "---\nx\n"), (str(2**80), 2**80)],
    ],
)
def test_scalars(text, value):
    [document] = read(f"key: {text}\n")
    assert (document["key"], type(document["key"])) == (value, type(value))


@pytest.mark.parametrize(
    ("text", "documents"),
    [
        ("- a: 1\n- a: 2\n", [{"a": 1}, {"a": 2}]),
        ("- 1\n---\n- 2\n", [[1], [2]]),
        ("--- {a: 1}\r\n--- {a: 2}\r\n...\r\n...\r\na: 3", [{"a": 1}, {"a": 2}, {"a": 3}]),
        ("\ufeff# note\n%YAML 1.2\n---\na: 1\n---\n---\n# nothing\n", [{"a": 1}]),
        ("a: 1\n---\na: 2\n".encode("utf-16"), [{"a": 1}, {"a": 2}]),
        ("# nothing\n", []),
        ("b: &b {x: 1, y: 1}\nc: {y: 2, <<: [{x: 0}, *b]}", [{"b": {"x": 1, "y": 1}, "c": {"x": 0, "y": 2}}]),
    ],
)
def test_streams(text, documents):
    assert read(text) == documents


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
DEEP_BY_ALIAS = f"a: &a {'[' * 150}{']' * 150}\nb: {'[' * 150}*a{']' * 150}"


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("x: !!python/object/apply:os.getcwd []", "line 3: the tag !!python/object/apply"),
        ("x: !Ref y", "line 3: the tag !Ref"),
        ("x: !!int y", "not a valid int"),
        ("x: &x [*x]", "no finished anchor"),
        ("? [1]\n: 2", "a key is a list"),
        ("<<: 3", "needs a mapping"),
        ("x: [1, 2", "invalid YAML"),
        ("x: 1\ny: \0", "line 4: invalid YAML"),
        ("{x: 1} more", "line 3: invalid YAML"),
        (BOMB, "aliases make"),
        ("[" * 100_000, "line 3: .*nest"),
        (DEEP_BY_ALIAS, "nested deeper"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_document_is_located_and_spares_the_others(bad, cause):
    text = f"a: 1\n---\n{bad}\n---\na: 2\n"
    with pytest.raises(hk.ReadError, match=cause):
        read(text)
    assert read(text, on_error="skip") == [{"a": 1}, {"a": 2}]


def test_it_is_found_by_suffix_and_by_marker_and_agrees_with_json(tmp_path):
    (tmp_path / "trees.yml").write_bytes(STREAM)
    assert list(hk.read(tmp_path)) == list(hk.read(STREAM)) == read(json.dumps(DOCUMENTS)) == DOCUMENTS
    assert read("items:\n- a: 1\n- a: 2\n", records="items[*]") == [{"a": 1}, {"a": 2}]
