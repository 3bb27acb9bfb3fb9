import sys
import unicodedata
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from argus.reports.markup import fill, join, visible


@given(st.text(st.one_of(st.characters(), st.sampled_from("<>&\"']\r\n\x00\ud83d{}"))))
def test_any_text_stays_text(text):
    node = ElementTree.fromstring(fill('<a b="{}">{}</a>', text, join([text])))
    assert (node.text or "") == visible(text)
    assert node.attrib == {"b": visible(text).replace("\n", " ").replace("\t", " ")}


def test_changed_markup_is_text_again():
    bold = fill("<b>{}</b>", "<")
    assert join([bold, bold + "<i>"]) == "<b>&lt;</b>&lt;b&gt;&amp;lt;&lt;/b&gt;&lt;i&gt;"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a\u200b\u202eb", "a⟦U+200B U+202E⟧b"),
        ("\x1b[31m", "⟦U+001B⟧[31m"),
        ("\U000e0001\U000e0068\U000e0069", "⟦U+E0001 hidden: hi⟧"),
        ("over\rwrite", "over⟦U+000D⟧write"),
        ("a\ufe0f", "a⟦U+FE0F⟧"),
        ("⚠\ufe0f\ufe01", "⚠⟦U+FE0F U+FE01⟧"),
        ("⚠\ufe0f café\r\n\t日本語", "⚠\ufe0f café\r\n\t日本語"),
    ],
)
def test_invisible_characters_are_spelled_out(text, shown):
    assert visible(text) == shown


def test_hidden_text_is_escaped_once_it_is_shown():
    hidden = "".join(chr(0xE0000 + ord(letter)) for letter in "<img>")
    assert fill("{}", hidden) == "⟦hidden: &lt;img&gt;⟧"


def test_every_control_and_neutral_format_character_is_shown():
    unseen = "".join(
        character
        for character in map(chr, range(sys.maxunicode + 1))
        if unicodedata.category(character) == "Cc"
        or (
            unicodedata.category(character) == "Cf" and unicodedata.bidirectional(character) == "BN"
        )
    )
    assert set(visible(unseen)) & set(unseen) == {"\t", "\n"}
