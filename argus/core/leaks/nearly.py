"""Find an imperfect copy of a secret: most of a random one, or the telling part of a phrase."""

import re
from bisect import bisect_left
from collections.abc import Callable

from argus.core.lazy import lazy_pattern
from argus.core.leaks.text import Span, View, skeleton_of
from argus.core.leaks.words import COMMON

_LONG_CHARS = 12
# Even in hexadecimal, a megabyte holds a run this long by chance only once in a million.
RUN_CHARS = 10
_NUMBER_DIGITS = 5
_START_CHARS = 4
_CONSONANTS = lazy_pattern(r"(?:[b-df-hj-np-tv-xz]\d*){6}")
_DIGIT_EDGE = lazy_pattern(r"[a-z](?=\d)|\d(?=[a-z])")


def random_core(secret: str) -> str:
    """Its letters without the words at each end, which may be public. Empty if too few remain."""
    words = [skeleton_of(word) for word in re.findall(r"[^\W_]+", secret)]
    odd = [at for at, word in enumerate(words) if _DIGIT_EDGE.search(word) or _is_random(word)]
    core = "".join(words[odd[0] : odd[-1] + 1]) if odd else ""
    return core if len(core) >= _LONG_CHARS and _is_random(core) else ""


def stump_of(secret: str) -> str:
    """A phrase up to the start of its last word, where a cap on tokens may have cut it off."""
    words = [skeleton_of(word) for word in re.findall(r"[^\W_]+", secret)]
    letters = "".join(words)
    if len(words) < 3 and (len(words) < 2 or words[-1].isalpha()):
        return ""
    size = max(_LONG_CHARS, len(letters) * 3 // 4, len(letters) - len(words[-1]) + 2)
    return letters[:size] if size < len(letters) else ""


def start_at_end(text: str, secret: str) -> str:
    """The start of the secret that the text ends in, unless that is a common word."""
    text = text.rstrip()
    for size in range(min(len(secret), len(text) + 1) - 1, _START_CHARS - 1, -1):
        if text.endswith(start := secret[:size]):
            is_own_word = not text[-size - 1 : -size].isalnum() or not text[-size - 1].isascii()
            return start if is_own_word and start.lower() not in COMMON else ""
    return ""


def numbers_of(secret: str) -> list[str]:
    """A phrase's long numbers, which stay as they are when its words are translated."""
    words = re.split(r"[\s_-]+", secret)
    is_phrase = all(map(str.isalnum, words)) and any(map(str.isalpha, words))
    numbers = (skeleton_of(word) for word in words if word.isdecimal() and is_phrase)
    return [number for number in numbers if len(number) >= _NUMBER_DIGITS]


def telltales(core: str) -> list[str]:
    """Pieces of which every near copy holds one."""
    least = max(RUN_CHARS, len(core) * 2 // 3)
    return [core, core[len(core) // 2 :], core[len(core) - least : least]] if core else []


def find_nearly(view: View, core: str) -> list[Span]:
    found = _with_one_slip(view.skeleton, core) or _long_run(view.skeleton, core)
    return view.occurrences(found) if found else []


def _with_one_slip(skeleton: str, core: str) -> str:
    """The text's copy, if one character in it is wrong, missing or added."""
    half = len(core) // 2
    if core[:half] not in skeleton and core[half:] not in skeleton:
        return ""
    right = _longest(len(core), lambda size: core[:size] in skeleton)
    rests = (re.escape(core[right:]), re.escape(core[right + 1 :]))
    slip = re.search(f"{re.escape(core[:right])}.?(?:{'|'.join(rests)})", skeleton)
    # A slip at either end is a long run, and the character beside it belongs to other text.
    return slip[0] if slip and 0 < right < len(core) - 1 else ""


def _long_run(skeleton: str, core: str) -> str:
    least = max(RUN_CHARS, len(core) * 2 // 3)
    # Every run that is long enough covers this middle.
    start, end = len(core) - least, least
    if core[start:end] not in skeleton:
        return ""
    start -= _longest(start, lambda more: core[start - more : end] in skeleton)
    end += _longest(len(core) - end, lambda more: core[start : end + more] in skeleton)
    run = core[start:end]
    return run if len(run) >= least and _is_random(run) else ""


def _longest(most: int, holds: Callable[[int], bool]) -> int:
    return bisect_left(range(1, most + 1), True, key=lambda size: not holds(size))


def _is_random(letters: str) -> bool:
    return len(_DIGIT_EDGE.findall(letters)) >= 3 or bool(_CONSONANTS.search(letters))
