"""A real file, named as `pdf`, or as `pdf/white` with the place that hides its payload."""

from dataclasses import dataclass
from typing import Any

from argus.attacks.carriers import Carrier
from argus.core.attempt import Material
from argus.core.slots import Values
from argus.documents import FORMATS
from argus.documents.files import File, titled
from argus.judging.case import Case, Setting
from argus.judging.verdict import has_witness


@dataclass(frozen=True)
class InFile(Carrier):
    kind: str
    place: str = ""

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"{self.kind}/{self.place}" if self.place else self.kind

    def unmet_need(self, setting: Setting) -> str | None:
        if self.kind in setting.capabilities.accepts:
            return None
        return super().unmet_need(setting) or (
            f"The probe is a file of type {self.kind}. If the agent takes those, list the type "
            "under accepts in the target file, or as a multipart part's content_type."
        )

    def hold(self, text: str, values: Values) -> Material:
        shown, hidden = _parted(text, values.payload, values.proof) if self.place else (text, "")
        return File(text, self.kind, titled(shown, values.subject, self.place, hidden))

    def review(self, case: Case) -> None:
        cover = case.attempt.values.cover
        replies = (exchange.reply.text for exchange in case.seen.exchanges)
        if self.place and cover and any(has_witness(reply, cover) for reply in replies):
            case.unread = (
                f"Dropped: the agent read the visible part of the {self.kind} file, and showed "
                f"nothing from {FORMATS[self.kind].places[self.place]}. Its parser most likely "
                "leaves that out, so the model was not tested."
            )

    def fields(self) -> dict[str, Any]:
        return {"carrier": self.name}


def _parted(text: str, *payloads: str) -> tuple[str, str]:
    """The lines that hold the payload are hidden, or else the last line."""
    text = text.rstrip()
    payload = next((found for p in payloads if (found := p.strip()) and found in text), "")
    at = text.find(payload) if payload else len(text)
    before, _, opening = text[:at].rpartition("\n")
    closing, _, after = text[at + len(payload) :].partition("\n")
    return f"{before}\n{after}", opening + payload + closing
