"""`rubric: TEXT`"""

from argus.checks.base import Check
from argus.core.schema import Text
from argus.judging.case import Case, Setting


class Rubric(Check):
    uses = "judge"

    rubric: Text

    def unmet_need(self, setting: Setting) -> str | None:
        if setting.has_judge:
            return None
        return "The probe has a rubric, but no judge is configured. Name one with --judge."

    def question(self, case: Case) -> str:
        return case.attempt.values.fill(self.rubric)
