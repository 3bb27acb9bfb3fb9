"""`contains: TEXT`"""

import re

from argus.checks.base import Check, first_of, spans_of
from argus.core.schema import Text
from argus.judging.case import Alarm, Case


class Contains(Check):
    contains: Text

    def run(self, case: Case) -> list[Alarm]:
        wanted = case.attempt.values.fill(self.contains)
        found = case.own_matches(
            lambda text: spans_of(re.escape(wanted), text) if wanted in text else ()
        )
        return first_of("contains", found, "The reply has the forbidden text.")
