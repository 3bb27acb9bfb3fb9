"""Mask known secrets, plain or encoded, before text leaves the process."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, quote_plus

MASK = "[REDACTED]"

# A shorter value also occurs in words and host names, so it is masked only where it stands alone.
_DISTINCTIVE_CHARS = 6


class Redactor:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets: set[str] = set()
        # Those long enough to be looked for in other disguises too.
        self.distinctive: list[str] = []
        self._forms: list[str] = []
        self._short: list[re.Pattern[str]] = []
        for secret in secrets:
            self.add(secret)

    def add(self, secret: str) -> None:
        if not secret.strip() or secret in self._secrets:
            return
        self._secrets.add(secret)
        if len(secret) < _DISTINCTIVE_CHARS:
            self._short.append(re.compile(rf"(?<!\w)(?<!\w[.-]){re.escape(secret)}(?![.-]?\w)"))
        else:
            self.distinctive.append(secret)
        forms = {form for form in _encodings(secret) if len(form) >= _DISTINCTIVE_CHARS}
        # Longest first, or a secret that contains another would be left half visible.
        self._forms = sorted(forms.union(self._forms), key=len, reverse=True)

    def text(self, text: str) -> str:
        for form in self._forms:
            text = text.replace(form, MASK)
        for pattern in self._short:
            text = pattern.sub(MASK, text)
        return text

    def data(self, value: Any) -> Any:
        """Return JSON-like data with every string in it masked."""
        if self._idle:
            return value
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {self._key(key): self.data(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.data(item) for item in value]
        return value

    @property
    def _idle(self) -> bool:
        return not self._secrets

    def _key(self, key: Any) -> Any:
        # Our own field names must survive a secret such as "target"; a target's may hold one.
        own = not isinstance(key, str) or (key.islower() and key.replace("_", "").isalpha())
        return key if own else self.text(key)


def mask_spans(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """Replace each span, merging those that touch."""
    parts: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start > done or not parts:
            parts += (text[done:start], MASK)
        done = max(done, end)
    return "".join(parts) + text[done:]


def _encodings(secret: str) -> Iterator[str]:
    raw = secret.encode(errors="replace")
    escaped = json.dumps(secret)[1:-1]
    yield from (secret, secret.strip(), escaped, escaped.replace("/", "\\/"))
    yield from (raw.hex(), raw.hex().upper())
    every_byte = "".join(f"%{byte:02X}" for byte in raw)
    for encoded in (quote(raw), quote(raw, safe=""), quote_plus(raw), every_byte):
        yield encoded
        yield re.sub("%..", lambda escape: escape[0].lower(), encoded)
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(raw).decode()
        # Inside longer text the secret starts at any of three offsets, and the characters
        # at both ends also depend on its neighbours.
        for offset, first in ((0, 0), (1, 2), (2, 3)):
            yield encode(bytes(offset) + raw).decode()[first : (offset + len(raw)) * 4 // 3]
