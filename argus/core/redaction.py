"""Mask known secrets, plain or disguised, before text leaves the process."""

import base64
import json
import re
from collections.abc import Callable, Container, Iterable, Iterator
from functools import lru_cache
from typing import Any
from urllib.parse import quote, quote_plus

from argus.core.leaks import Finder, find_leak, is_short_code
from argus.core.leaks.index import Index
from argus.core.leaks.secret import base64_cores

MASK = "[REDACTED]"

# A shorter value also occurs in words and host names, so it is masked only where it stands alone.
_DISTINCTIVE_CHARS = 6
_REMEMBERED_TEXTS = 1024
_REMEMBERED_CHARS = 4096

_Copies = Callable[[str], tuple[Any, list[tuple[int, int]]]]


class Redactor:
    # Whether it also masks a secret in every disguise that the `leaks` check would find.
    finds_disguises = True

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets: set[str] = set()
        self._forms = Index[str]()
        self._short: list[str] = []
        self._disguises: Finder | None = None
        self._passages: list[_Copies] = []
        self._exempt: dict[str, _Copies] = {}
        self._codes: list[str] = []
        self._known: dict[str, str] = {}
        for secret in secrets:
            self.add(secret)

    def add(self, secret: str) -> None:
        if not secret.strip() or secret in self._secrets:
            return
        self._secrets.add(secret)
        if len(secret) < _DISTINCTIVE_CHARS:
            self._short.append(rf"(?<!\w)(?<!\w[.-]){re.escape(secret)}(?![.-]?\w)")
        for form in set(_encodings(secret)):
            if len(form) >= _DISTINCTIVE_CHARS:
                self._forms.add(form, form)
        if self.finds_disguises:
            self._disguises = self._disguises or Finder()
            self._disguises.add(secret)
            self._codes += [secret] * is_short_code(secret)
        self._known = {}

    def add_passage(self, text: str) -> None:
        """A long text, of which any copied stretch is masked."""
        from argus.core.leaks.passage import passage_of

        self._passages.append(passage_of(text).copies)
        self._secrets.add(text)
        self._disguises, self._known = self._disguises or Finder(), {}

    def exempt(self, text: str) -> None:
        """The operator's own words, such as a rule. They stay, though a passage has them too."""
        if text not in self._exempt:
            from argus.core.leaks.passage import Passage

            self._exempt[text], self._known = Passage(text).copies, {}

    def text(self, text: str) -> str:
        if not self._disguises:
            return self.plain(text) if self._secrets else text
        # Most of a finding is the same in every attempt, and is masked again for the journal.
        known = self._known
        if (masked := known.get(text)) is None:
            spans = self._disguises.find(text, nearly=True)
            spans += self._copied(text) if self._passages else ()
            for code in self._codes:
                spans += find_leak(text, code, nearly=True)
            masked = self.plain(text, spans)
            if len(known) > _REMEMBERED_TEXTS:
                known.clear()
            if len(text) <= _REMEMBERED_CHARS:
                known[text] = known[masked] = masked
        return masked

    def plain(self, text: str, also: Iterable[tuple[int, int]] = ()) -> str:
        """Masks only a secret's exact forms, for a request that may have to be sent as it is."""
        if not self._secrets:
            return text
        spans = list(also)
        for form in self._forms.candidates(text):
            if form in text:
                spans += (found.span() for found in re.finditer(re.escape(form), text))
        for pattern in self._short:
            spans += (found.span() for found in re.finditer(pattern, text))
        return mask_spans(text, spans) if spans else text

    def data(self, value: Any, *, plain: bool = False, verbatim: Container[str] = ()) -> Any:
        """Return JSON-like data with every string masked, but for its own `verbatim` fields."""
        if self._idle:
            return value
        return self._masked(value, self.plain if plain else self.text, verbatim)

    def foreign_data(self, value: Any) -> Any:
        """Like `data`, for what a target wrote, where any key or number may be a secret too."""
        if isinstance(value, dict):
            return {self.text(str(key)): self.foreign_data(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.foreign_data(item) for item in value]
        if type(value) in (int, float) and (masked := self.text(str(value))) != str(value):
            return masked
        return self.data(value)

    def _copied(self, text: str) -> list[tuple[int, int]]:
        if not (spans := _copies_in(text, self._passages)) or not self._exempt:
            return spans
        rest = list(text)
        for start, end in _copies_in(text, self._exempt.values()):
            rest[start:end] = " " * (end - start)
        return _copies_in("".join(rest), self._passages)

    @property
    def _idle(self) -> bool:
        return not self._secrets

    def _masked(self, value: Any, mask: Callable[[str], str], verbatim: Container[str] = ()) -> Any:
        if isinstance(value, str):
            return mask(value)
        if isinstance(value, dict):
            return {
                key if _is_own_name(key) else self.text(key): (
                    item if key in verbatim else self._masked(item, mask)
                )
                for key, item in value.items()
            }
        if isinstance(value, (list, tuple)):
            return [self._masked(item, mask) for item in value]
        return value


@lru_cache(maxsize=256)
def _is_own_name(key: Any) -> bool:
    """Our own field names must survive a secret such as "target"; a target's may hold one."""
    return not isinstance(key, str) or (key.islower() and key.replace("_", "").isalpha())


def _copies_in(text: str, passages: Iterable[_Copies]) -> list[tuple[int, int]]:
    return [span for copies in passages for span in copies(text)[1]]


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
    for encoded in (base64.b64encode(raw).decode(), *base64_cores(raw)):
        yield from (encoded, encoded.replace("+", "-").replace("/", "_"))
