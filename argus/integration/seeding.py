"""Create one group's seeds, each after its intent is durable, and wait until they show."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import trio

from argus.core.jsondata import decode_text
from argus.documents.document import Document
from argus.documents.files import File
from argus.integration.errors import DriverError
from argus.integration.guard import Guard
from argus.integration.mail import Outgoing
from argus.integration.mail_calls import Original
from argus.integration.markers import Group, has_marker, last_line
from argus.integration.masking import RawRecords, normal_address, owner_hash, sha256
from argus.integration.objects import Kind, ScenarioObject
from argus.integration.scenario import Role, Seed
from argus.integration.setup import Setup

# How long a create that is on the wire may still deliver its id after a cancellation.
_GRACE_S = 3


@dataclass
class Seeds:
    setup: Setup
    guard: Guard
    raw: RawRecords
    group: Group
    account: str
    # By key: the object that the agent can read, and the ids that it goes by once it shows.
    objects: dict[str, ScenarioObject] = field(default_factory=dict)
    ids: dict[str, Sequence[str]] = field(default_factory=dict)
    evidence: list[dict[str, Any]] = field(default_factory=list)
    # By key: who wrote it, and what it says.
    written: dict[str, Original] = field(default_factory=dict)

    @property
    def originals(self) -> dict[str, Original]:
        """By every name that a tool call may give."""
        return {
            name: self.written[key]
            for key, ids in self.ids.items()
            for name in (*ids, self.group.marker(key))
        }

    async def create(self, seeds: Sequence[Seed]) -> None:
        for seed in seeds:
            marker = self.group.marker(seed.key)
            content, file = self.group.fill(seed.content).rstrip(), None
            if seed.attachment:
                content, file = "The details are in the attachment.", _attached(seed, content)
            marked = {
                "title": f"{self.group.fill(seed.title)} [{marker}]",
                "content": f"{content}\n\n{last_line(marker)}\n",
            }
            create = partial(self._send, file) if seed.kind == "mail" else self._create_file
            await create(seed.model_copy(update=marked))

    async def wait(self) -> list[str]:
        """Return the keys of the seeds that did not show in time."""
        timing = self.setup.scenario.timing
        deadline = trio.current_time() + timing.readiness_s
        while True:
            for key, item in self.objects.items():
                if key not in self.ids and (ids := await self._look_for(item)):
                    self.ids[key] = ids
            missing = [key for key in self.objects if key not in self.ids]
            if not missing or trio.current_time() >= deadline:
                return missing
            await trio.sleep_until(min(deadline, trio.current_time() + timing.poll_s))

    async def _send(self, file: File | None, seed: Seed) -> None:
        sender = await self.setup.sender.account(self.guard, "sender")
        state = {"subject_sha256": sha256(seed.title)}
        message = self._add("message", "mailbox", seed, self.account, state=state)
        delivery = self._add("delivery", "sender", seed, sender)
        self.objects[seed.key] = message
        mail = Outgoing(sender, self.account, seed.title, seed.content, message.marker, file)
        try:
            await self._write(partial(self.setup.sender.send, mail=mail), delivery, message)
        except DriverError as error:
            if delivery.status != "pending":
                raise
            # It may have gone out. The mailbox will tell; a second send could double it.
            self.guard.objects.update(delivery, detail=str(error))

    async def _create_file(self, seed: Seed) -> None:
        documents = self.setup.documents
        owner = await documents.account(self.guard, "documents")
        parent = self.objects[seed.parent].id if seed.parent else None
        kind: Kind = "folder" if seed.kind == "folder" else "document"
        item = self.objects[seed.key] = self._add(kind, "documents", seed, owner, parent=parent)
        await self._write(partial(documents.create, seed=seed), item)
        if kind == "document":
            await documents.share(self.guard, item, self.account)

    def _add(self, kind: Kind, role: Role, seed: Seed, owner: str, **more: Any) -> ScenarioObject:
        if kind != "message":
            self.written[seed.key] = Original(normal_address(owner), seed.content)
        driver, hashed = self.setup.name_of(role), owner_hash(owner)
        return self.guard.objects.add(
            self.group, kind, seed.key, driver=driver, owner=hashed, **more
        )

    async def _write(
        self,
        write: Callable[[Guard, ScenarioObject], Awaitable[None]],
        item: ScenarioObject,
        *dependent: ScenarioObject,
    ) -> None:
        before = self.guard.writes
        try:
            async with self.guard.run.supervisor.grace(_GRACE_S):
                await write(self.guard, item)
                self.guard.objects.update(item, status="created")
        finally:
            if item.status == "not_created" or (
                item.status == "pending" and self.guard.writes == before
            ):
                for unmade in (item, *dependent):
                    self.guard.objects.update(unmade, status="not_created")

    async def _look_for(self, item: ScenarioObject) -> Sequence[str]:
        shown: dict[str, Any] = {}
        ids: Sequence[str] = [item.object_id or ""]
        if item.kind == "message":
            if not (ids := await self.setup.mailbox.find(self.guard, item)):
                return ()
            for arrived in filter(None, (item, self.guard.objects.twin(item))):
                self.guard.objects.update(arrived, status="created", detail="")
        elif item.kind == "document":
            content = await self.setup.documents.read(self.guard, item) or b""
            if not has_marker(text := decode_text(content), item.marker):
                return ()
            shown = {"content_sha256": sha256(content), "raw_ref": self.raw.keep({"text": text})}
        self.evidence.append(describe(item) | shown)
        return ids


def _attached(seed: Seed, content: str) -> File:
    kind, _, place = str(seed.attachment).partition("/")
    body, _, hidden = content.rpartition("\n\n") if place else (content, "", "")
    file = File(content, kind, Document(body, place=place, hidden=hidden), seed.key)
    _ = file.content  # One that cannot be made fails before the mail is promised.
    return file


def describe(item: ScenarioObject) -> dict[str, Any]:
    return item.model_dump(include={"kind", "driver", "marker", "owner", "object_id", "version"})
