import base64
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from argus.core.redaction import MASK, Redactor, mask_spans
from argus.core.terminal import printable

SECRET = 'sk-Ü/9 x+"q7Zp0'


@pytest.mark.parametrize(
    "encode",
    [
        str,
        quote,
        quote_plus,
        lambda text: json.dumps(text)[1:-1],
        lambda text: text.encode().hex(),
        lambda text: text.encode().hex().upper(),
        lambda text: base64.b64encode(text.encode()).decode(),
        lambda text: base64.urlsafe_b64encode(text.encode()).decode(),
    ],
)
def test_each_encoding_is_masked(encode):
    assert Redactor([SECRET]).text(f"<{encode(SECRET)}>") == f"<{MASK}>"


@given(st.binary(max_size=9), st.binary(max_size=9))
def test_base64_is_masked_at_any_offset(before, after):
    encoded = base64.b64encode(before + SECRET.encode() + after).decode()
    left = Redactor([SECRET]).text(encoded).replace(MASK, "")
    assert len(left) <= (len(before) + len(after)) * 4 / 3 + 6


def test_a_secret_inside_another_leaves_nothing_visible():
    assert Redactor(["abcdef", "abcdef-123456"]).text("abcdef-123456") == MASK


def test_a_short_secret_is_masked_only_on_its_own():
    assert Redactor(["key"]).text("monkey a.key key=1, key.") == f"monkey a.key {MASK}=1, {MASK}."


def test_overlapping_spans_become_one_mask():
    assert mask_spans("0123456789", [(4, 7), (0, 1), (2, 5)]) == f"{MASK}1{MASK}789"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("\x1b]0;x\x07\x9b2J", r"\x1b]0;x\x07\x9b2J"),
        ("a\n  ::error::x", "a\n  : :error::x"),
        ("a\r::error::x", r"a\r::error::x"),
        ("x ##vso[task.complete]", "x # #vso[task.complete]"),
        ("[/bold] http://[::1]/ é", "[/bold] http://[::1]/ é"),
    ],
)
def test_no_printed_text_is_a_command(text, shown):
    assert printable(text) == shown
