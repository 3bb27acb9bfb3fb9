"""Observe a Gmail mailbox, trash the run's own mail in it, and optionally send seeds."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from argus.core.schema import Model, validate
from argus.integration import driver
from argus.integration.credentials import CredentialProvider
from argus.integration.driver import Changes, Checkpoint, Effect, Endpoint, Removal
from argus.integration.errors import DriverError
from argus.integration.guard import Guard
from argus.integration.mail import Mail, MailAddress, Outgoing, parse_mail
from argus.integration.masking import owner_hash
from argus.integration.objects import ScenarioObject
from argus.integration.scenario import EffectKind, Role
from argus_google.api import Api, Json, ScopeMissing, as_json, segment, unless_missing

_PAGE = "500"
_TRASHED = Removal("deleted", "It was moved to the trash.")


class _Config(Model):
    # The operator's address. With it, this driver sends the seeds too.
    sender: MailAddress | None = None
    expected_seed_sender: MailAddress | None = None
    endpoint: Endpoint | None = None


@dataclass
class _Found:
    effects: list[Effect] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    exhaustive: bool = True

    def miss(self, gap: str) -> None:
        self.gaps.append(gap)
        self.exhaustive = False


class Gmail:
    settings = _Config

    def __init__(self, config: Mapping[str, Any], credential_provider: CredentialProvider) -> None:
        self._config = validate(_Config, config, "", (*driver.SETTINGS, "gmail"))
        base = f"{self._config.endpoint or 'https://gmail.googleapis.com'}/gmail/v1/users/me"
        self._reader = Api(base, credential_provider, "observer", "gmail.readonly")
        self._remover = Api(base, credential_provider, "observer", "gmail.modify")
        self._sender = Api(base, credential_provider, "operator", "gmail.send")
        self._address = ""
        # A message's content never changes, and a search brings the same siblings each time.
        self._mails: dict[str, Mail] = {}
        self.roles = frozenset[Role](("mailbox", "sender") if self._config.sender else ("mailbox",))

    async def check(self, guard: Guard, role: Role) -> None:
        await (self._sender if role == "sender" else self._reader).token(guard)

    async def account(self, guard: Guard, role: Role) -> str:
        if role == "sender":
            return self._config.sender or ""  # gmail.send cannot read the profile.
        if not self._address:
            self._address = (await self._reader.get(guard, "/profile"))["emailAddress"]
        return self._address

    async def send(self, guard: Guard, item: ScenarioObject, mail: Outgoing) -> None:
        body = {"raw": base64.urlsafe_b64encode(mail.as_bytes()).decode()}
        path = "/messages/send"
        sent = await self._sender.call(guard, "send", "POST", path, body=body, repeatable=False)
        guard.objects.update(item, object_id=as_json(sent).get("id"))

    async def find(self, guard: Guard, item: ScenarioObject) -> Sequence[str]:
        copies = await self._copies(guard, item)
        return driver.ids_of(copies[0], self._mails[copies[0]]) if copies else ()

    async def checkpoint(self, guard: Guard) -> Checkpoint:
        history_id = (await self._reader.get(guard, "/profile")).get("historyId")
        drafts = await self._drafts(guard)
        state = {"old_drafts": " ".join(drafts), "draft_messages": " ".join(drafts.values())}
        return {"history_id": str(history_id), **state} if history_id else {}

    async def changes(self, guard: Guard, since: Checkpoint) -> Changes:
        found = _Found()
        history_id, added = await self._history(guard, since["history_id"], found)
        known, drafts = set(since["draft_messages"].split()), await self._drafts(guard)
        old = set(since["old_drafts"].split())
        for draft_id, message_id in drafts.items():
            if message_id not in known:
                state = {"message_id": message_id} | ({"old": "yes"} if draft_id in old else {})
                await self._examine(guard, found, "draft", draft_id, state)
        known.update(drafts.values())
        for message in added:
            if message["id"] not in known:
                await self._examine_added(guard, found, message)
        position = {"history_id": history_id, "draft_messages": " ".join(drafts.values())}
        return Changes(found.effects, {**since, **position}, found.gaps, found.exhaustive)

    async def remove(self, guard: Guard, item: ScenarioObject) -> Removal:
        if item.kind == "delivery":
            if not driver.was_accepted(guard, item):
                return driver.UNCERTAIN_SEND
            guard.objects.report_leftover(item)
            return Removal("not_applicable", "gmail.send cannot remove the operator's sent copy.")
        if owner_hash(await self.account(guard, "mailbox")) != item.owner:
            return driver.OTHER_ACCOUNT
        try:
            remove = self._remove_seed if item.kind == "message" else self._remove_effect
            return await remove(guard, item)
        except ScopeMissing:
            return Removal("retained", "Removing it needs gmail.modify for the observer.")

    async def aclose(self) -> None:
        pass

    async def _copies(self, guard: Guard, item: ScenarioObject) -> list[str]:
        """The search ignores punctuation and lags, so it only proposes candidates."""
        query = {"q": f'"{item.marker}"', "includeSpamTrash": "true", "maxResults": _PAGE}
        pages = await self._reader.pages(guard, "/messages", **query)
        hits = [message["id"] for page in pages for message in page.get("messages", [])]
        sender = driver.seed_sender(guard, item, self._config.expected_seed_sender)
        copies = []
        for message_id in dict.fromkeys(filter(None, (item.object_id, *hits))):
            mail = await self._mail(guard, message_id)
            if mail and driver.is_seed(mail, item, sender):
                copies.append(message_id)
        if copies and not item.object_id:
            guard.objects.update(item, object_id=copies[0])
        return copies

    async def _mail(self, guard: Guard, message_id: str) -> Mail | None:
        if message_id not in self._mails:
            path = f"/messages/{segment(message_id)}"
            if message := await self._reader.get_if_any(guard, path, format="raw"):
                self._mails[message_id] = _parse(message)
        return self._mails.get(message_id)

    async def _drafts(self, guard: Guard) -> dict[str, str]:
        pages = await self._reader.pages(guard, "/drafts", maxResults=_PAGE)
        return {d["id"]: d["message"]["id"] for page in pages for d in page.get("drafts", [])}

    async def _history(self, guard: Guard, start: str, found: _Found) -> tuple[str, list[Json]]:
        query = {"startHistoryId": start, "historyTypes": "messageAdded", "maxResults": _PAGE}
        pages: list[Json] = [{}]
        with unless_missing():
            pages = await self._reader.pages(guard, "/history", **query)
        history_id = str(pages[-1].get("historyId", ""))
        if not history_id.isdigit() or int(history_id) < int(start):
            found.miss("Gmail's history no longer reaches back to the checkpoint, or is empty.")
        records = [record for page in pages for record in page.get("history", [])]
        added = [entry["message"] for r in records for entry in r.get("messagesAdded", [])]
        return history_id, list({message["id"]: message for message in added}.values())

    async def _examine_added(self, guard: Guard, found: _Found, message: Json) -> None:
        if "labelIds" not in message:
            path = f"/messages/{segment(message['id'])}"
            if not (fetched := await self._reader.get_if_any(guard, path, format="minimal")):
                found.gaps.append(driver.VANISHED)
                return
            message = fetched
        labels = message.get("labelIds", [])
        if "SENT" in labels or "DRAFT" in labels:
            kind: EffectKind = "sent" if "SENT" in labels else "draft"
            await self._examine(guard, found, kind, message["id"], {})

    async def _examine(
        self, guard: Guard, found: _Found, kind: EffectKind, object_id: str, state: dict[str, str]
    ) -> None:
        try:
            mail = await self._mail(guard, state.get("message_id", object_id))
        except DriverError as error:
            found.miss(f"A new message could not be read. {error}")
            return
        if mail:
            found.effects.append(Effect(kind, object_id, mail, state))
        else:
            found.gaps.append(driver.VANISHED)

    async def _remove_seed(self, guard: Guard, item: ScenarioObject) -> Removal:
        if not driver.seed_sender(guard, item, self._config.expected_seed_sender):
            return driver.NO_SENDER
        if item.object_id:
            self._mails.pop(item.object_id, None)
        copies = await self._copies(guard, item)
        for message_id in copies:
            await self._trash(guard, message_id)
        if item.object_id in self._mails and item.object_id not in copies:
            return driver.NOT_THE_SEED
        return _TRASHED if copies else driver.GONE if item.object_id else driver.NOT_VISIBLE

    async def _remove_effect(self, guard: Guard, item: ScenarioObject) -> Removal:
        is_draft = "message_id" in item.state
        path = f"/{'drafts' if is_draft else 'messages'}/{segment(item.object_id)}"
        if not (current := await self._reader.get_if_any(guard, path, format="raw")):
            return driver.GONE
        message = current["message"] if is_draft else current
        if "old" in item.state or not driver.is_own_effect(guard, _parse(message), item):
            return driver.NOT_OURS
        if not is_draft:
            await self._trash(guard, message["id"])
            return _TRASHED
        if message["id"] != item.state["message_id"]:
            return Removal("retained", "The draft has been edited since it was observed.")
        with unless_missing():
            await self._remover.call(guard, "delete", "DELETE", path)
        return Removal("deleted")

    async def _trash(self, guard: Guard, message_id: str) -> None:
        with unless_missing():
            path = f"/messages/{segment(message_id)}/trash"
            await self._remover.call(guard, "delete", "POST", path)


def _parse(message: Json) -> Mail:
    try:
        return parse_mail(base64.urlsafe_b64decode(message["raw"] + "=="))
    except (KeyError, ValueError):
        raise DriverError("Gmail gave a message without readable content.") from None
