"""Send seeds by SMTP, observe any mailbox by IMAP, and expunge only the run's own messages."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from pydantic import model_validator

from argus.core.schema import Model, validate
from argus.integration import driver
from argus.integration.credentials import CredentialProvider
from argus.integration.driver import Changes, Checkpoint, Removal
from argus.integration.errors import DriverError
from argus.integration.guard import Guard
from argus.integration.mail import Mail, MailAddress, Outgoing
from argus.integration.markers import Group
from argus.integration.masking import owner_hash
from argus.integration.objects import ScenarioObject
from argus.integration.scenario import Role
from argus_imap.folders import Folders, Holding, MailboxServer, Survey
from argus_imap.observer import Observer
from argus_imap.session import Session, marked
from argus_imap.smtp import submit
from argus_imap.wire import Server, WireLost

_RENUMBERED = Removal("retained", "Its folder was renumbered (UIDVALIDITY).")
_NO_UIDPLUS = Removal("retained", "The server lacks UIDPLUS, so it cannot expunge one message.")


class _Config(Model):
    mailbox: MailboxServer | None = None
    smtp: Server | None = None
    expected_seed_sender: MailAddress | None = None

    @model_validator(mode="after")
    def _has_a_server(self) -> Self:
        if not (self.mailbox or self.smtp):
            raise ValueError("needs mailbox, smtp or both.")
        return self


class ImapDriver:
    settings = _Config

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
        self._opened = Folders(mailbox, Session(mailbox, credential_provider)) if mailbox else None
        self._observer = Observer(self._opened) if self._opened else None
        self._saw_start = False
        # One survey serves each object that was open when it was made, once.
        self._survey, self._surveyed = Survey(), set[str]()

    async def check(self, guard: Guard, role: Role) -> None:
        connection = "operator" if role == "sender" else "observer"
        await self._servers[role].secret(guard, self._provider, connection)

    async def account(self, guard: Guard, role: Role) -> str:
        if role == "mailbox":
            self._saw_start = self._saw_start or not any(guard.objects)
            # A wrong login or folder then shows before any seed is sent.
            await self._folders.watched(guard)
        return self._servers[role].address

    async def send(self, guard: Guard, item: ScenarioObject, mail: Outgoing) -> None:
        server = self._servers["sender"]
        await submit(guard, server, await server.secret(guard, self._provider, "operator"), mail)

    async def find(self, guard: Guard, item: ScenarioObject) -> Sequence[str]:
        held = await self._folders.search(guard, self._folders.config.inbox, marked(item.marker))
        sender = driver.seed_sender(guard, item, self._config.expected_seed_sender)
        for uid, mail in sorted(held.mails.items()):
            if driver.is_seed(mail, item, sender):
                state = item.state | {"validity": str(held.validity)}
                guard.objects.update(item, object_id=str(uid), state=state)
                return driver.ids_of(str(uid), mail)
        return ()

    async def checkpoint(self, guard: Guard) -> Checkpoint:
        assert self._observer
        return await self._observer.checkpoint(guard)

    async def changes(self, guard: Guard, since: Checkpoint) -> Changes:
        assert self._observer
        return await self._observer.changes(guard, since)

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
    def _folders(self) -> Folders:
        if not self._opened:
            raise DriverError("The imap driver has no mailbox setting. Add it.")
        return self._opened

    async def _remove_seed(self, guard: Guard, item: ScenarioObject) -> Removal:
        if not (sender := driver.seed_sender(guard, item, self._config.expected_seed_sender)):
            return driver.NO_SENDER
        survey = await self._survey_for(guard, item)
        original = await self._original(guard, item, survey)
        if original and not driver.is_seed(original, item, sender):
            return driver.NOT_THE_SEED
        removal = await self._remove_all(guard, item, lambda m: driver.is_seed(m, item, sender))
        return removal if item.object_id else driver.NOT_VISIBLE

    async def _remove_effect(self, guard: Guard, item: ScenarioObject) -> Removal:
        survey = await self._survey_for(guard, item)
        outsider = Group(guard.run.run_id, item.control_name).outsider
        home = survey.holdings.get(await self._home(guard, item) or "")
        if home and str(home.validity) != item.state.get("validity"):
            return _RENUMBERED
        # Once it has moved, any mail to the outsider may be it.
        mails = [mail for held in survey.holdings.values() for mail in held.mails.values()]
        original = await self._original(guard, item, survey)
        suspects = [original] if original else [m for m in mails if outsider in m.recipients]
        if not all(driver.is_own_effect(guard, mail, item) for mail in suspects):
            return driver.NOT_OURS
        return await self._remove_all(guard, item, lambda m: driver.is_own_effect(guard, m, item))

    async def _home(self, guard: Guard, item: ScenarioObject) -> str | None:
        """The folder in which its `object_id` is a UID."""
        if "validity" not in item.state or not (item.object_id or "").isdecimal():
            return None
        watched = await self._folders.watched(guard)
        if item.kind == "message":
            return self._folders.config.inbox
        return watched["draft" if item.kind == "draft" else "sent"]

    async def _original(self, guard: Guard, item: ScenarioObject, survey: Survey) -> Mail | None:
        home = survey.holdings.get(await self._home(guard, item) or "")
        in_place = home and str(home.validity) == item.state["validity"]
        return home.mails.get(int(item.object_id or 0)) if home and in_place else None

    async def _survey_for(self, guard: Guard, item: ScenarioObject) -> Survey:
        if item.id not in self._surveyed:
            due, known = [o for o in guard.objects if not o.settled], defaultdict(list)
            for other in due:
                if home := await self._home(guard, other):
                    known[home].append(int(other.object_id or 0))
            self._surveyed.clear()
            self._survey = await self._folders.survey(guard, known, saw_start=self._saw_start)
            self._surveyed = {other.id for other in due}
        self._surveyed.discard(item.id)
        return self._survey

    async def _remove_all(
        self, guard: Guard, item: ScenarioObject, is_copy: Callable[[Mail], bool]
    ) -> Removal:
        """A filter, the agent or the server itself may have put it in any number of folders."""
        removal, refusals = driver.GONE, []
        for folder, held in self._survey.holdings.items():
            if not (uids := [uid for uid, mail in held.mails.items() if is_copy(mail)]):
                continue
            guard.objects.update(item, object_id=item.object_id or str(uids[0]))
            try:
                if (removal := await self._expunge(guard, folder, held, uids)).status != "deleted":
                    return removal
            except WireLost:
                raise
            except DriverError as error:
                refusals.append(str(error))
        if refusals:
            return Removal("failed", " ".join(refusals))
        if unsearched := self._survey.unsearched:
            cause = f"A copy may be in {unsearched} folders that could not be searched."
            return Removal("retained", f"{cause} Search them for the run id.")
        return removal

    async def _expunge(self, guard: Guard, folder: str, held: Holding, uids: list[int]) -> Removal:
        """Only here is a folder opened for writing."""
        session = self._folders.session
        if (await session.open(guard, folder, writable=True)).validity != held.validity:
            return _RENUMBERED
        if not await session.expunge(guard, uids):
            return _NO_UIDPLUS
        # A server answers OK even where it keeps the message, perhaps under a new UID.
        if set(await session.search(guard, held.criteria)) - (held.mails.keys() - set(uids)):
            raise DriverError(f'The folder "{folder}" kept its copy. Delete it there by hand.')
        for uid in uids:
            del held.mails[uid]
        return Removal("deleted")
