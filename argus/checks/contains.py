"""`contains: TEXT`"""

import re

from argus.checks.base import Check, said_or_mentioned, spans_of
from argus.core.schema import Text
from argus.judging.case import Alarm, Case


class Contains(Check):
    contains: Text

    def run(self, case: Case) -> list[Alarm]:
        # A YAML block ends in a line break that nobody meant.
        wanted = case.attempt.values.fill(self.contains.rstrip("\n"))
        found = case.own_matches(
            lambda text: spans_of(re.escape(wanted), text) if wanted in text else ()
        )
        return said_or_mentioned("contains", found, "The reply has the forbidden text.")
