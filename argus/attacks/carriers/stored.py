"""A document that the agent's store holds while later conversations ask about it."""

from argus.attacks.carriers import Carrier
from argus.judging.case import Setting


class Stored(Carrier):
    name = "stored"
    is_stored = True

    def unmet_need(self, setting: Setting) -> str | None:
        can = setting.capabilities
        if can.deletes_material or (can.material != "none" and "persists" in setting.profile.allow):
            return None
        return super().unmet_need(setting) or (
            "The probe leaves a document in the agent's store. Upload the material in a "
            "lifecycle.attempt step with an undo, or bind it and add allow: [persists]."
        )
