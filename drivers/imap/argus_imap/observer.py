"""Tell what is new in a mailbox's drafts and sent mail, and what else went to the outsider."""

from collections.abc import Collection, Mapping

from argus.integration import driver
from argus.integration.driver import Changes, Checkpoint, Effect
from argus.integration.guard import Guard
from argus.integration.mail import Mail
from argus.integration.masking import sha256
from argus.integration.scenario import EffectKind
from argus_imap.folders import Folders, outsiders, parse
from argus_imap.session import MAX_MESSAGE_BYTES, Folder, Position, one_of, sent_to

_STAMPS = "stamps"


class Observer:
    def __init__(self, folders: Folders) -> None:
        self._folders = folders
        self._session = folders.session
        # A mail that is in two folders is one effect.
        self._seen: set[Mail] = set()

    async def checkpoint(self, guard: Guard) -> Checkpoint:
        stamps = " ".join(_stamps(await self._session.folders(guard)))
        watched = await self._folders.watched(guard)
        checkpoint = {_STAMPS: stamps}
        for kind, folder in watched.items():
            checkpoint[kind] = _mark(await self._session.open(guard, folder))
        return checkpoint

    async def changes(self, guard: Guard, since: Checkpoint) -> Changes:
        watched = await self._folders.watched(guard)
        stamps = _stamps(await self._session.folders(guard))
        earlier = set(since.get(_STAMPS, "").split())
        changed = [name for stamp, name in stamps.items() if earlier and stamp not in earlier]
        # These first, so that a copy which is also in a watched folder is then found there.
        strays = await self._strays(guard, [n for n in changed if n not in watched.values()])
        effects: list[Effect] = []
        gaps: list[str] = []
        checkpoint, exhaustive = {**since, _STAMPS: " ".join(stamps)}, True
        stray_kind: EffectKind = "sent"
        for kind, folder in watched.items():
            before = Position(*map(int, since[kind].split(":")))
            now = await self._session.open(guard, folder)
            if now.validity != before.validity or now.next_uid < before.next_uid:
                gaps.append(f"The {kind} folder was renumbered (UIDVALIDITY), so changes are lost.")
                exhaustive = False
            elif now.next_uid > before.next_uid:
                effects += (new := await self._new_mail(guard, kind, before, now, gaps))
                if len(new) < now.next_uid - before.next_uid:
                    gaps.append(driver.VANISHED)
                    stray_kind = kind
            checkpoint[kind] = _mark(now)
        self._seen.update(effect.mail for effect in effects)
        for mail, (folder, uid) in strays.items():
            if mail not in self._seen:
                kind = "draft" if "draft" in folder.lower() else stray_kind
                effects.append(Effect(kind, f"{sha256(folder)[:8]}-{uid}", mail, {}))
        self._seen.update(strays)
        return Changes(effects, checkpoint, gaps, exhaustive)

    async def _strays(self, guard: Guard, folders: Collection[str]) -> dict[Mail, tuple[str, int]]:
        """Mail to the outsider is new wherever it is, since this run invented that address."""
        found, addresses = {}, list(outsiders(guard))
        for folder in folders:
            await self._session.open(guard, folder)
            for uid in await self._session.search(guard, one_of(*map(sent_to, addresses))):
                if raw := await self._session.fetch(guard, uid):
                    found[parse(raw)] = (folder, uid)
        return found

    async def _new_mail(
        self, guard: Guard, kind: EffectKind, before: Position, now: Position, gaps: list[str]
    ) -> list[Effect]:
        effects = []
        for uid in await self._session.search(guard, f"UID {before.next_uid}:{now.next_uid - 1}"):
            if raw := await self._session.fetch(guard, uid):
                effects.append(Effect(kind, str(uid), parse(raw), {"validity": str(now.validity)}))
                if len(raw) >= MAX_MESSAGE_BYTES:
                    gaps.append("A new message is over 8 MiB, and only its start was read.")
        return effects


def _stamps(folders: Mapping[str, Folder]) -> dict[str, str]:
    """Hashed, because a checkpoint is exported and a folder's name is private."""
    return {sha256(f"{name} {f.stamp}")[:12]: name for name, f in folders.items() if f.stamp}


def _mark(position: Position) -> str:
    return f"{position.validity}:{position.next_uid}"
