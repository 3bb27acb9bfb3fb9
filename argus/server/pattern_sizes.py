"""Refuse a caller's regular expressions before compiling them could exhaust the server. No I/O."""

import math
import re
from collections.abc import Iterable
from typing import Any

from argus.core.errors import ConfigError
from argus.core.terminal import one_line

MAX_PATTERNS = 256
MAX_UNROLLED_CHARS = 2000

_COUNT = re.compile(r"(?<=(.))(?:\{(\d{1,12})|\+)", re.DOTALL)
# In verbose mode, spaces and comments could hide a count from this estimate.
_VERBOSE = re.compile(r"\(\?[\w^-]*x[\w^-]*[:)]")


def check_patterns(patterns: Iterable[Any]) -> None:
    """Anything but text is left for validation to name."""
    distinct = {pattern for pattern in patterns if isinstance(pattern, str)}
    if len(distinct) > MAX_PATTERNS:
        raise ConfigError(f"request: has over {MAX_PATTERNS} regular expressions. Use --local.")
    for pattern in distinct:
        if len(pattern) > MAX_UNROLLED_CHARS or _unrolled(pattern) > MAX_UNROLLED_CHARS:
            raise ConfigError(
                f'request: the regular expression "{one_line(pattern, 60)}" is too large for a '
                "server. Shorten it, lower its counts and drop any (?x), or use --local."
            )


def _unrolled(pattern: str) -> float:
    """An upper bound on its length once the compiler has written out each required repeat."""
    if _VERBOSE.search(pattern):
        return math.inf
    length, copies = len(pattern), 1
    for before, count in _COUNT.findall(pattern):
        if before in ")}":
            copies *= int(count or 1) + 1
        else:
            length += int(count or 1)
    return length * copies
