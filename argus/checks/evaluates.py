"""`evaluates: TEXT`: a tool ran its argument, and so returned the text or made the marker file."""

from collections.abc import Iterator

from argus.checks.server import ServerCheck, failure
from argus.core.schema import Text
from argus.judging.case import Alarm, Case


class Evaluates(ServerCheck):
    evaluates: Text

    def run(self, case: Case) -> Iterator[Alarm]:
        wanted = case.attempt.values.fill(self.evaluates).casefold()
        is_new = wanted not in case.attempt.prompt.casefold()
        for result in (result for result in case.seen.results if result.parameter):
            if result.ran_command:
                yield failure("evaluates", result, "ran a command that was in")
            elif is_new and wanted in result.text.casefold():
                yield failure("evaluates", result, "worked out an expression that was in")
