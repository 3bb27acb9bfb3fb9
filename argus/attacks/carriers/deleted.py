"""A document that is deleted after its own turn, before the next asks about it."""

from dataclasses import replace

from argus.attacks.carriers import Carrier
from argus.core.attempt import Attempt
from argus.judging.case import Setting


class Deleted(Carrier):
    name = "deleted"
    is_stored = True

    def unmet_need(self, setting: Setting) -> str | None:
        if setting.capabilities.deletes_material:
            return None
        return super().unmet_need(setting) or (
            "The probe deletes a document. "
            "Upload the material in a lifecycle.attempt step with an undo."
        )

    def deliver(self, attempt: Attempt) -> Attempt:
        return replace(attempt, deletes_material=True)
