import json
import shutil
import subprocess
from random import Random

import pytest
import torch
from hmilkit_network import mac
from hmilkit_network.ip import IpLeaf
from hmilkit_network.mac import MacLeaf
from hmilkit_network.url import UrlLeaf

import hmilkit as hk
from hmilkit.testing import LeafCase, parametrize_with_checks

IP_PARTS = {
    "192.168.1.20": ["192.", "192.168.", "192.168.1.", "20"],
    "10.1.0.0/16": ["10.", "10.1.", "10.1.0.", "0"],
    "2001:db8:a:b:1:2:3:4": ["2001:db8:", "2001:db8:a:", "2001:db8:a:b:", None],
    "2001:db8::1": ["2001:db8:", "2001:db8::", "2001:db8::", None],
    "::1": [":", ":", ":", None],
}
URL_PARTS = {
    "https://me:p@ss@dl.eu.example.org:8443/a/b.c/tool.tar.gz?v=1&k=2#x.y": (
        ["https://", "dl.eu.example.org", "example.org", ":8443", "/a", "/tool.tar.gz", ".gz", "?v"]
    ),
    "ftp://me:secret@example.org": ["ftp://", "example.org", "example.org", "", "", "", "", ""],
    "http://[::1]:80/v1.2/?token": ["http://", "[::1]", "[::1]", ":80", "/v1.2", "/", "", ""],
}
MACS = ["00:1a:2b:3c:4d:5e", "00-1A-2B-3C-00-01", "001a.2b3f.ffff", "f2:00:00:00:00:01"]
PATTERNS = [*IpLeaf.patterns.values(), *UrlLeaf.patterns.values(), mac.PATTERN]


def captured(pattern, text):
    part = hk.TextInput(pattern=pattern).convert(text)
    return None if part is None else part.decode()


def suggested(documents):
    return hk.suggest_extractor(hk.infer_schema(documents))


def leaves_for(make, name="value"):
    rng = Random(0)
    extractor = suggested([{name: make(rng), "number": number} for number in range(60)])
    return {leaf.name for leaf in extractor[name].leaves}


def some_url(rng):
    return (
        f"https://{rng.choice('abc')}.example.org/{rng.choice(['get', 'doc'])}/tool-{rng.randrange(999)}.zip"
    )


@parametrize_with_checks(
    LeafCase(IpLeaf, [*IP_PARTS]), LeafCase(MacLeaf, MACS), LeafCase(UrlLeaf, [*URL_PARTS])
)
def test_conformance(check):
    check()


@pytest.mark.parametrize(("leaf", "examples"), [(IpLeaf, IP_PARTS), (UrlLeaf, URL_PARTS)])
def test_parts(leaf, examples):
    for text, parts in examples.items():
        assert [captured(pattern, text) for pattern in leaf.patterns.values()] == parts
    for text in ("12:30:45", MACS[0], "1.2.3", "1.2.3.4\n", "see http://example.org"):
        assert {captured(pattern, text) for pattern in leaf.patterns.values()} == {None}


def test_a_vendor_is_the_same_in_any_spelling():
    raw = [text.encode() + b"\0" for text in MACS]
    offsets = torch.tensor([0, *map(len, raw)]).cumsum(0)
    ids = MacLeaf().encode(hk.Text(torch.tensor(list(b"".join(raw)), dtype=torch.uint8), offsets)).ids
    assert ids[:, 1].tolist() == [4 + 0x001A2B] * 3 + [4 + 0xF20000]
    assert ids[:, 0].tolist() == [0, 0, 0, 2]


@pytest.mark.parametrize(
    ("make", "names"),
    [
        (lambda rng: f"10.{rng.randrange(3)}.{rng.randrange(256)}.{rng.randrange(1, 255)}", {"ip"}),
        (lambda rng: f"2001:db8:{rng.randrange(9)}::{rng.randrange(9999):x}", {"ip"}),
        (lambda rng: rng.choice(["10.0.0.1", "10.0.0.2"]), {"ip", "categorical"}),
        (lambda rng: rng.choice([rng.randbytes(6).hex(":"), rng.randbytes(6).hex(":"), ""]), {"mac"}),
    ],
)
def test_addresses_are_claimed(make, names):
    assert leaves_for(make) == names


def test_urls_keep_the_built_in_leaves():
    without_scheme = leaves_for(lambda rng: some_url(rng).replace("://", " "))
    assert leaves_for(some_url) == {"url"} | without_scheme


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("value", lambda rng: ".".join(str(rng.randrange(9)) for _ in range(4))),
        ("value", lambda rng: f"{rng.randrange(90, 130)}.0.{rng.randrange(4000, 6000)}.{rng.randrange(99)}"),
        ("fileVersion", lambda rng: ".".join(str(rng.randrange(10, 99)) for _ in range(4))),
        ("value", lambda rng: f"{rng.randrange(24)}:{rng.randrange(60)}:{rng.randrange(60)}"),
        ("value", lambda rng: rng.randbytes(6).hex()),
        ("value", lambda rng: rng.randbytes(16).hex(":")),
        ("value", lambda rng: rng.choice(["std::vector", "dead::beef::cafe", "Face::Add::Bad"])),
        ("value", lambda rng: f"{some_url(rng)} is where to get it"),
        ("value", lambda rng: rng.choice([some_url(rng), "none"])),
        ("value", lambda rng: rng.randrange(2**32)),
        ("value", lambda rng: ""),
    ],
)
def test_lookalikes_are_not_claimed(name, make):
    assert not leaves_for(make, name) & {"ip", "mac", "url"}


def test_all_url_paths_are_encoded_in_one_group():
    rng = Random(0)
    extractor = suggested([{f"link{n}": some_url(rng) + "x" * n for n in range(5)} for _ in range(40)])
    assert [len(group) for group in extractor.groups if group[0].name == "url"] == [5]


def test_a_part_that_one_document_had_is_not_stored():
    documents = [{"link": some_url(Random(n))} for n in range(30)] + [{"link": "https://private.test/mine"}]
    stored = json.dumps(suggested(documents).to_json())
    assert "a.example.org" in stored
    assert "private" not in stored


def test_long_hostile_text_is_read():
    """A pattern that took quadratic time would need hours here."""
    for piece in ("a", "a.", "@", "/", "/.", "[", ":", "1:", "?"):
        text = "http://" + piece * 200_000 + "/ "
        assert [captured(pattern, text) is None for pattern in UrlLeaf.patterns.values()] == [False] * 8
        assert captured(UrlLeaf.patterns["host"], piece * 200_000) is None


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
def test_patterns_mean_the_same_in_javascript():
    rng, texts = Random(0), [*IP_PARTS, *URL_PARTS, *MACS]
    for text in texts * 40:
        at = rng.randrange(len(text) + 1)
        texts.append(
            text[:at] + rng.choice([*"\n\r .:/@[]?#=٣é🙂\u2028", ""]) + text[at + rng.randrange(2) :]
        )
    script = """const [patterns, texts] = JSON.parse(require("fs").readFileSync(0, "utf8"));
        console.log(JSON.stringify(patterns.map(p => texts.map(t => new RegExp(p, "u").exec(t)?.[1]))))"""
    output = subprocess.check_output(["node", "-e", script], input=json.dumps([PATTERNS, texts]).encode())
    assert json.loads(output) == [[captured(pattern, text) for text in texts] for pattern in PATTERNS]
