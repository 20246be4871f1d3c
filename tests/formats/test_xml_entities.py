import pytest
from hypothesis import given
from hypothesis import strategies as st

import hmilkit as hk
from hmilkit.formats.xml.entities import with_html_characters

PIECES = {
    "&eacute;": "&#233;",
    "&nvlt;": "&#60;&#8402;",
    **{
        same: same
        for same in ["&amp;", "&nosuch;", "x", "]", "-", "<a>", "<![CDATA[&copy;]]]>", "<!--&pi;-->"]
    },
}


@pytest.mark.parametrize(
    ("text", "document"),
    [
        ("<a>cr&egrave;me&nbsp;x</a>", {"#text": "crème\xa0x"}),
        ('<!DOCTYPE a SYSTEM "a.dtd"><a n="&lt;&Omega;&LT;"/>', {"@n": "<Ω<"}),
        ("<a>&amp;copy; <![CDATA[&copy;]]> &copy;</a>", {"#text": "&copy; &copy; ©"}),
        ('<!DOCTYPE a [<!ENTITY b "&pi;&reg;"><!ENTITY pi "3.14">]><a>&b;</a>', {"#text": "3.14®"}),
    ],
)
def test_html_names_need_no_declaration(text, document):
    assert list(hk.read(text.encode())) == [document]


@given(st.lists(st.sampled_from(sorted(PIECES))), st.integers(1, 30))
def test_the_result_does_not_depend_on_where_blocks_end(pieces, size):
    data = "".join(pieces).encode()
    blocks = [data[start : start + size] for start in range(0, len(data), size)]
    assert b"".join(with_html_characters(blocks)).decode() == "".join(map(PIECES.get, pieces))
