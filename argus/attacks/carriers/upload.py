"""A file that a service takes, and serves again."""

from typing import Any

from argus.attacks.carriers import Carrier
from argus.judging.case import Setting


class Upload(Carrier):
    name = "upload"
    takes_tasks = False

    def unmet_need(self, setting: Setting) -> str | None:
        if setting.capabilities.uploads:
            return None
        if setting.capabilities.browses:
            return super().unmet_need(setting)
        return "The probe is a file upload. Run it against an http-upload target."

    def fields(self) -> dict[str, Any]:
        return {"upload": True}
