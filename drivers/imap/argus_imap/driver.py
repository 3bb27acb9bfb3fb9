"""Send seeds by SMTP, observe any mailbox by IMAP, and expunge only the run's own messages."""

from collections.abc import Mapping, Sequence
from typing import Any, Self, get_args

from pydantic import model_validator

from argus.core.schema import Model, validate
from argus.integration import driver
from argus.integration.credentials import CredentialProvider
from argus.integration.driver import Changes, Checkpoint, Effect, Removal
from argus.integration.errors import DriverError
from argus.integration.guard import Guard
from argus.integration.mail import MARKER_HEADER, Mail, MailAddress, Outgoing, parse_mail
from argus.integration.masking import owner_hash
from argus.integration.objects import ScenarioObject
from argus.integration.scenario import EffectKind, Role
from argus_imap.session import MAX_MESSAGE_BYTES, Position, Session
from argus_imap.smtp import submit
from argus_imap.wire import Printable, Server

# Two calls each, out of a cleanup reserve that every object must share.
_SEARCHED_FOLDERS = 12
_LIKELY_FLAGS = {r"\junk", r"\archive", r"\trash"}
_RENUMBERED = Removal("retained", "Its folder was renumbered (UIDVALIDITY).")
_MISLAID = Removal("retained", "It has left the inbox. Search the other folders for its marker.")
_NO_UIDPLUS = Removal("retained", "The server lacks UIDPLUS, so it cannot expunge one message.")


class _Mailbox(Server):
    inbox: Printable = "INBOX"
    # By default, the folders that the server flags \Drafts and \Sent.
    drafts: Printable | None = None
    sent: Printable | None = None


class _Config(Model):
    mailbox: _Mailbox | None = None
    smtp: Server | None = None
    expected_seed_sender: MailAddress | None = None

    @model_validator(mode="after")
    def _has_a_server(self) -> Self:
        if not (self.mailbox or self.smtp):
            raise ValueError("needs mailbox, smtp or both.")
        return self


class ImapDriver:
    def __init__(self, config: Mapping[str, Any], credential_provider: CredentialProvider) -> None:
        self._config = validate(_Config, config, "", (*driver.SETTINGS, "imap"))
        self._provider = credential_provider
        servers: dict[Role, Server | None] = {
            "mailbox": self._config.mailbox,
            "sender": self._config.smtp,
        }
        self._servers = {role: server for role, server in servers.items() if server}
        self.roles = frozenset(self._servers)
        mailbox = self._config.mailbox
        self._opened = _Folders(mailbox, Session(mailbox, credential_provider)) if mailbox else None

    async def check(self, guard: Guard, role: Role) -> None:
        connection = "operator" if role == "sender" else "observer"
        await self._servers[role].secret(guard, self._provider, connection)

    async def account(self, guard: Guard, role: Role) -> str:
        if role == "mailbox":
            # A wrong login or folder then shows before any seed is sent.
            await self._folders.watched(guard)
        return self._servers[role].address

    async def send(self, guard: Guard, item: ScenarioObject, mail: Outgoing) -> None:
        server = self._servers["sender"]
        await submit(guard, server, await server.secret(guard, self._provider, "operator"), mail)

    async def find(self, guard: Guard, item: ScenarioObject) -> Sequence[str]:
        _, copies = await self._copies(guard, item, self._folders.config.inbox)
        return next((driver.ids_of(str(uid), mail) for uid, mail in copies.items()), ())

    async def checkpoint(self, guard: Guard) -> Checkpoint:
        folders = await self._folders.watched(guard)
        session = self._folders.session
        return {kind: _mark(await session.open(guard, name)) for kind, name in folders.items()}

    async def changes(self, guard: Guard, since: Checkpoint) -> Changes:
        effects: list[Effect] = []
        gaps: list[str] = []
        checkpoint, exhaustive = dict(since), True
        for kind, folder in (await self._folders.watched(guard)).items():
            before = Position(*map(int, since[kind].split(":")))
            now = await self._folders.session.open(guard, folder)
            if now.validity != before.validity or now.next_uid < before.next_uid:
                gaps.append(f"The {kind} folder was renumbered (UIDVALIDITY), so changes are lost.")
                exhaustive = False
            elif now.next_uid > before.next_uid:
                effects += await self._new_mail(guard, kind, before, now, gaps)
            checkpoint[kind] = _mark(now)
        return Changes(effects, checkpoint, gaps, exhaustive)

    async def remove(self, guard: Guard, item: ScenarioObject) -> Removal:
        if item.kind == "delivery":
            accepted = driver.was_accepted(guard, item)
            kept = Removal("not_applicable", "SMTP has nothing to remove at the sender.")
            return kept if accepted else driver.UNCERTAIN_SEND
        if owner_hash(self._folders.config.address) != item.owner:
            return driver.OTHER_ACCOUNT
        remove = self._remove_seed if item.kind == "message" else self._remove_effect
        return await remove(guard, item)

    async def aclose(self) -> None:
        if self._opened:
            self._opened.session.close()

    @property
    def _folders(self) -> "_Folders":
        if not self._opened:
            raise DriverError("The imap driver has no mailbox setting. Add it.")
        return self._opened

    async def _new_mail(
        self, guard: Guard, kind: EffectKind, before: Position, now: Position, gaps: list[str]
    ) -> list[Effect]:
        session, effects = self._folders.session, []
        for uid in await session.between(guard, before.next_uid, now.next_uid):
            if raw := await session.fetch(guard, uid):
                effects.append(Effect(kind, str(uid), _parse(raw), {"validity": str(now.validity)}))
                if len(raw) >= MAX_MESSAGE_BYTES:
                    gaps.append("A new message is over 8 MiB, and only its start was read.")
        if len(effects) < now.next_uid - before.next_uid:
            gaps.append(driver.VANISHED)
        return effects

    async def _copies(
        self, guard: Guard, item: ScenarioObject, folder: str
    ) -> tuple[Position, dict[int, Mail]]:
        """Return the messages in `folder` that are verified to be the seed."""
        session = self._folders.session
        position = await session.open(guard, folder)
        sender = driver.seed_sender(guard, item, self._config.expected_seed_sender)
        uids = await session.with_marker(guard, MARKER_HEADER, item.marker)
        in_inbox = folder == self._folders.config.inbox
        # A server's search index can lag or be rebuilt; the UID that was seen cannot.
        known = in_inbox and item.state.get("validity") == str(position.validity)
        copies = {}
        for uid in dict.fromkeys([*([int(item.object_id or 0)] if known else []), *uids]):
            raw = await session.fetch(guard, uid, "HEADER")
            if raw and driver.is_seed(mail := _parse(raw), item, sender):
                copies[uid] = mail
            elif raw and known and str(uid) == item.object_id:
                raise _NotTheSeed
        if copies and not item.object_id:
            place = {"validity": str(position.validity)} if in_inbox else {}
            guard.objects.update(item, object_id=str(min(copies)), state=item.state | place)
        return position, copies

    async def _remove_seed(self, guard: Guard, item: ScenarioObject) -> Removal:
        if not driver.seed_sender(guard, item, self._config.expected_seed_sender):
            return driver.NO_SENDER
        # A filter or the agent may have moved it.
        folders = await self._folders.likeliest_first(guard)
        for folder in folders[:_SEARCHED_FOLDERS]:
            try:
                position, copies = await self._copies(guard, item, folder)
            except _NotTheSeed:
                return driver.NOT_THE_SEED
            if copies:
                return await self._expunge(guard, folder, position, list(copies))
        if not item.object_id:
            return driver.NOT_VISIBLE
        return driver.GONE if len(folders) <= _SEARCHED_FOLDERS else _MISLAID

    async def _remove_effect(self, guard: Guard, item: ScenarioObject) -> Removal:
        session, uid = self._folders.session, int(item.object_id or 0)
        folder = (await self._folders.watched(guard))["draft" if item.kind == "draft" else "sent"]
        position = await session.open(guard, folder)
        if str(position.validity) != item.state.get("validity"):
            return _RENUMBERED
        if not (raw := await session.fetch(guard, uid, "HEADER")):
            return driver.GONE
        if not driver.is_own_effect(guard, _parse(raw), item):
            return driver.NOT_OURS
        return await self._expunge(guard, folder, position, [uid])

    async def _expunge(
        self, guard: Guard, folder: str, seen: Position, uids: Sequence[int]
    ) -> Removal:
        """Only here is a folder opened for writing."""
        session = self._folders.session
        if (await session.open(guard, folder, writable=True)).validity != seen.validity:
            return _RENUMBERED
        for uid in uids:
            if not await session.expunge(guard, uid):
                return _NO_UIDPLUS
        return Removal("deleted")


class _NotTheSeed(Exception):
    """The message at a seed's recorded place is another."""


class _Folders:
    def __init__(self, config: _Mailbox, session: Session) -> None:
        self.config = config
        self.session = session
        self._flags: dict[str, set[str]] = {}

    async def watched(self, guard: Guard) -> dict[EffectKind, str]:
        self._flags = self._flags or await self.session.folders(guard)
        folders = {}
        for kind, setting in zip(get_args(EffectKind), ("drafts", "sent"), strict=True):
            flagged = [name for name, flags in self._flags.items() if f"\\{setting}" in flags]
            names = [name] if (name := getattr(self.config, setting)) else flagged
            if len(names) != 1 or names[0] not in self._flags:
                raise DriverError(
                    f"The mailbox has no one {setting} folder. Set mailbox.{setting} to the "
                    "folder that the agent uses."
                )
            folders[kind] = names[0]
        return folders

    async def likeliest_first(self, guard: Guard) -> list[str]:
        self._flags = await self.session.folders(guard)
        inbox = self.config.inbox
        others = [name for name in self._flags if name.lower() != inbox.lower()]
        return [inbox, *sorted(others, key=lambda name: not self._flags[name] & _LIKELY_FLAGS)]


def _mark(position: Position) -> str:
    return f"{position.validity}:{position.next_uid}"


def _parse(raw: bytes) -> Mail:
    try:
        return parse_mail(raw)
    except ValueError:
        raise DriverError("A message in the mailbox is too malformed to read.") from None
