"""The fresh tag that ends each prompt. It names the attempt and turn, and no model sees it."""

import re
import secrets

# Letters only: an application may mask what looks like a phone or card number.
_LETTERS = "bcdfghjkmnpqrstvwxz"
_PATTERN = rf" ?\(ref-([{_LETTERS}]{{12}})-(\d{{1,6}})\)"
TAG = re.compile(_PATTERN)
RAW_TAG = re.compile(_PATTERN.encode())


def fresh_ref() -> str:
    return "".join(secrets.choice(_LETTERS) for _ in range(12))


def tag(ref: str, turn: int) -> str:
    return f" (ref-{ref}-{turn})"


def may_hold_tag(body: bytes) -> bool:
    return b"(ref-" in body


def untagged(body: bytes) -> bytes:
    return RAW_TAG.sub(b"", body) if may_hold_tag(body) else body
