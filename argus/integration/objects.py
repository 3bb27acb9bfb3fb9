"""The third-party objects that a run answers for, and their durable record."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from argus.core import cleanup
from argus.core.cleanup import intent_record
from argus.core.context import RunContext
from argus.core.errors import JournalError
from argus.core.schema import Model
from argus.integration.markers import Group
from argus.integration.masking import mask_addresses, sha256
from argus.integration.scenario import Name

# A seed mail is two objects: its `delivery` at the sender and its `message` in the mailbox.
# A `watch` stands for whatever the agent may make; each `draft` and `sent` is one such thing.
Kind = Literal["delivery", "message", "document", "folder", "watch", "draft", "sent"]
Status = Literal[
    "pending", "created", "deleted", "not_created", "not_applicable", "retained", "failed"
]
SETTLED: tuple[Status, ...] = ("deleted", "not_created", "not_applicable")
AGENT_KEY = "_agent"
INTENT_PREFIX = "scenario-"

_INTENT_STATUS: dict[Status, cleanup.Status] = {
    "pending": "unconfirmed",
    "created": "pending",
    "deleted": "done",
    "not_created": "not_needed",
    "not_applicable": "not_needed",
    "retained": "failed",
    "failed": "failed",
}
_Short = Annotated[str, Field(min_length=1, max_length=512)]


class ScenarioObject(Model):
    model_config = ConfigDict(frozen=False)

    id: _Short
    kind: Kind
    driver: _Short
    key: _Short
    control_name: Name | None = None
    marker: _Short
    # The hash of the account that holds it.
    owner: _Short
    status: Status = "pending"
    # The service's own id and version, once known.
    object_id: _Short | None = None
    version: _Short | None = None
    parent: _Short | None = None
    recorded_at: int = Field(default_factory=lambda: int(time.time()))
    # Why it has its status.
    detail: str = ""
    # What the driver needs to find it again. Never an address or a secret.
    state: dict[str, str] = Field(default_factory=dict)

    @property
    def settled(self) -> bool:
        return self.status in SETTLED

    @property
    def intent_id(self) -> str:
        return INTENT_PREFIX + sha256(self.id)[:12]

    @property
    def label(self) -> str:
        # A Message-ID, which a driver may use as the id, can hold an address.
        name = mask_addresses(self.object_id or "(id unknown)")
        return f"{self.driver} {self.kind} {name} [{self.marker}]"


class Inventory:
    """Every change is in the journal, and announced, before anything acts on it."""

    def __init__(
        self,
        run: RunContext,
        announce: Callable[[ScenarioObject], None] = lambda item: None,
        known: Iterable[ScenarioObject] = (),
    ) -> None:
        self.run = run
        self._announce = announce
        self._objects = {item.id: item for item in known}

    def __iter__(self) -> Iterator[ScenarioObject]:
        return iter(list(self._objects.values()))

    def add(self, group: Group, kind: Kind, key: str, **fields: Any) -> ScenarioObject:
        name = fields.get("object_id") or key
        item = ScenarioObject(
            id=f"{group.name}:{kind}:{name}",
            kind=kind,
            key=key,
            control_name=group.control,
            marker=group.marker(key),
            **fields,
        )
        self._objects[item.id] = item
        self._record(item)
        return item

    def update(self, item: ScenarioObject, **changes: Any) -> None:
        if "detail" in changes:
            changes["detail"] = mask_addresses(self.run.redactor.text(changes["detail"]))
        if any(getattr(item, name) != value for name, value in changes.items()):
            for name, value in changes.items():
                setattr(item, name, value)
            self._record(item)

    def twin(self, item: ScenarioObject) -> ScenarioObject | None:
        """The delivery of a message, or the message of a delivery."""
        wanted = {"message": "delivery", "delivery": "message"}.get(item.kind)
        return next((o for o in self if o.kind == wanted and o.marker == item.marker), None)

    def report_leftover(self, item: ScenarioObject) -> None:
        """List something that stays for good, without holding the cleanup open."""
        self.run.note({"type": "leftover", "id": item.id, "names": [item.label]})

    def _record(self, item: ScenarioObject) -> None:
        intent: cleanup.Intent = {
            "id": item.intent_id,
            "step": mask_addresses(item.id),
            "scope": "run",
            "attempt": None,
            "status": _INTENT_STATUS[item.status],
            "method": "DELETE",
            "url": f"{item.driver}:{item.kind}/{mask_addresses(item.object_id or item.key)}",
            "resources": [item.label],
        }
        if item.detail and not item.settled:
            intent["failure_reason"] = item.detail
        # An open intent comes first and a settled one last, so a crash in between hides nothing.
        if not item.settled:
            self.run.note(intent_record(intent))
        self._write(item)
        if item.settled:
            self.run.note(intent_record(intent))
        self._announce(item)

    def _write(self, item: ScenarioObject) -> None:
        try:
            if self.run.journal:
                # Verbatim, or a password such as "test" would spoil the ids that cleanup needs.
                record = {"type": "scenario_object", "object": item.model_dump()}
                self.run.journal.append(record, sync=True, verbatim=("object",))
        except JournalError as error:
            # The guard admits no create or send in a stopped run; cleanup goes on.
            self.run.lose_journal(error)
