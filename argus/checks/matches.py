"""`matches: REGEX`"""

import re

from argus.checks.base import Check, said_or_mentioned
from argus.core.patterns import Pattern, find_spans
from argus.judging.case import MAX_MATCHES, Alarm, Case


class Matches(Check):
    matches: Pattern

    def run(self, case: Case) -> list[Alarm]:
        pattern = case.attempt.values.fill(self.matches.rstrip("\n"), re.escape)
        found = case.own_matches(lambda text: find_spans(pattern, text, MAX_MATCHES))
        return said_or_mentioned("matches", found, "The reply matches the forbidden pattern.")
