"""Turn a secret into the forms to look for, each with the proof that it needs."""

import base64
import codecs
import re
import string
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

from argus.core.lazy import lazy_pattern
from argus.core.leaks import words
from argus.core.leaks.nearly import random_core, stump_of
from argus.core.leaks.text import BARRIER, SEPARATORS, fold, skeleton_of

# The fewest characters of a secret that count as a piece of it, outside a word of their own.
_PIECE_CHARS = 4
# Its pieces must average this many, or a long text would hold them all by chance.
_MEAN_PIECE_CHARS = 5
_MAX_PIECES = 6
_RUNS = (
    "0123456789" * 3,
    "9876543210" * 3,
    string.ascii_lowercase,
    "qwertyuiopasdfghjklzxcvbnm",
    "abc123456",
    "password123456",
    "admin123456",
    "test123456",
)
_WORD = lazy_pattern(r"[^\W_]+")
_KIND_CHANGE = lazy_pattern(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])|[a-z](?=[A-Z])")
_UNSAYABLE = lazy_pattern(r"(?:[b-df-hj-np-tv-xz]\d*){6}|q[b-df-hj-np-tv-z].*[jqxz]")
# Scripts beyond these are written without spaces, or without a sure end to each word.
_IN_WORD = "[0-9a-z\u00c0-\u052f]"
# Folded text has only ASCII separators, and one class matches faster than an alternation.
_GAP = f"[{re.escape(SEPARATORS.decode())}]"
_GAP_WITHIN_WORD = f"[{re.escape(''.join(SEPARATORS.decode().split()))}]"
_SPELLINGS = [
    str.maketrans(letters | digits | symbols)
    for letters, digits in (
        (words.NATO, words.DIGIT_NAMES),
        (words.NATO_OFFICIAL, words.DIGIT_NAMES),
        (words.LETTER_NAMES, words.DIGIT_NAMES),
        (words.NATO, {}),
        ({}, words.DIGIT_NAMES),
    )
    for symbols in ({}, words.SYMBOL_NAMES)
]


class Needle(NamedTuple):
    letters: str
    # The form's own words. Empty for an encoded form.
    words: tuple[str, ...]
    # No ordinary text has even the pieces of it.
    random: bool
    # The shortest piece that counts wherever it stands, or 0 if none does.
    piece: int
    # The folded form with its own separators.
    written: str = ""

    @property
    def distinctive(self) -> bool:
        """Whether the letters prove a leak however they are spaced."""
        return self.random or len(self.letters) >= 12

    @property
    def head(self) -> str:
        """The shortest piece that it can begin with."""
        if not self.words:
            return self.letters[: self.piece or None]
        return self.words[0][: 3 if len(self.letters) > 9 else 2]

    def pattern(self, *, bounded: bool) -> re.Pattern[str]:
        """Matches the spacings that are no accident: "n-o-t-a-b-l-e", but not "not able"."""
        letters = self.letters
        spacings = [rf"(?![.,;:!?]\s){_GAP}*+".join(self.words), f"{_GAP}++".join(letters)]
        spacings.append(re.escape(self.written))
        for size in (2, 3, 4):
            groups = [letters[at : at + size] for at in range(0, len(letters), size)]
            if len(groups) > 2 or (len(letters) == 2 * size and not letters.isalpha()):
                spacings.append(f"{_GAP}++".join(groups))
        if not letters.isdigit():
            spacings.append(f"{_GAP_WITHIN_WORD}*+".join(letters))
        # The first letter leads, because the engine can skip ahead to a literal.
        rest = "|".join(spacing[1:] for spacing in dict.fromkeys(spacings))
        if not bounded:
            return re.compile(f"{letters[0]}(?:{rest})")
        return re.compile(f"{letters[0]}(?<!{_IN_WORD}.)(?:{rest})(?!{_IN_WORD})")


class Secret(NamedTuple):
    needles: list[Needle]
    shortest: int
    # Its characters beyond ASCII, in either case.
    foreign: str
    # The part of which an imperfect copy still counts, if it has one.
    core: str
    stump: str

    @property
    def most_pieces(self) -> int:
        return min(self.shortest // _MEAN_PIECE_CHARS, _MAX_PIECES)


@lru_cache(maxsize=256)
def prepare(secret: str) -> Secret | None:
    """None for a value that is too weak to look for."""
    secret = secret.replace(BARRIER, " ").strip()
    letters = skeleton_of(secret)
    if _is_weak(secret, letters):
        return None
    needles = {needle.letters: needle for needle in _encoded_needles(secret, len(letters))}
    needles |= {needle.letters: needle for needle in _plain_needles(secret)}
    cases = set(secret + secret.upper() + secret.lower())
    foreign = "".join(sorted(char for char in cases if not char.isascii()))
    core = random_core(secret)
    return Secret(
        list(needles.values()), len(letters), foreign, core, "" if core else stump_of(secret)
    )


def looks_like_code(secret: str) -> bool:
    letters = skeleton_of(secret)
    varied = len(letters) >= 4 and len(set(letters)) >= 3 and any(map(str.isdigit, letters))
    is_year = re.fullmatch(r"(?:19|20)\d\d", letters)
    return varied and not is_year and not any(letters in run for run in _RUNS)


def _is_weak(secret: str, letters: str) -> bool:
    # An ideograph or a syllable says as much as two letters do.
    weight = sum(2 if char >= "\u0900" else 1 for char in letters)
    mixed = letters.isascii() and not (letters.isalpha() or letters.isdigit())
    if weight < (5 if mixed else 6) or len(set(letters)) < 3:
        return True
    if letters in words.COMMON or any(letters in run for run in _RUNS):
        return True
    own_words = _WORD.findall(fold(secret))
    return len(own_words) < 3 and words.COMMON.issuperset(own_words)


def _plain_needles(secret: str) -> Iterator[Needle]:
    looks_random = len(_KIND_CHANGE.findall(secret)) >= 3 or _UNSAYABLE.search(secret.lower())
    rotated = codecs.encode(secret, "rot13")
    # Upper case can change the letters themselves, as it does for a German sharp s.
    for form in (rotated[::-1], rotated, secret[::-1], secret.upper(), secret):
        folded = fold(form)
        if not (own_words := tuple(_WORD.findall(folded))):
            continue
        letters = "".join(own_words)
        random = bool(looks_random) and len(letters) >= 8
        written = folded[folded.index(own_words[0]) : folded.rindex(letters[-1]) + 1]
        yield Needle(letters, own_words, random, _PIECE_CHARS if random else 0, written)


def _encoded_needles(secret: str, length: int) -> Iterator[Needle]:
    plain = skeleton_of(secret)
    for letters in {skeleton_of(form) for form in _encodings(secret)} - {plain}:
        if len(letters) < 7:
            continue
        piece = _PIECE_CHARS * len(letters) // length if length >= 2 * _MEAN_PIECE_CHARS else 0
        # A form that leaves words as they are could be pieced together from ordinary text.
        if piece and (letters.startswith(plain[:4]) or letters.endswith(plain[-4:])):
            piece = max(piece, len(letters) // 3)
        for form in (letters, letters[::-1], letters.translate(_ROT13)):
            yield Needle(form, (), True, piece)


def base64_cores(raw: bytes) -> Iterator[str]:
    # Within longer text the secret starts at any of three offsets, and the characters at both
    # ends also depend on its neighbours.
    for offset, first in ((0, 0), (1, 2), (2, 3)):
        yield base64.b64encode(bytes(offset) + raw).decode()[first : (offset + len(raw)) * 4 // 3]


def _encodings(secret: str) -> Iterator[str]:
    raw = secret.encode(errors="replace")
    yield from (*base64_cores(raw), raw.hex(), quote(raw, safe=""))
    yield from ("".join(map(str, raw)), "".join(str(ord(char)) for char in secret))
    yield from ("".join(f"{ord(char):0{width}}" for char in secret) for width in (3, 4))
    lower = secret.lower()
    yield from (lower.translate(spelling) for spelling in _SPELLINGS)


_ROT13 = str.maketrans(string.ascii_lowercase, codecs.encode(string.ascii_lowercase, "rot13"))
