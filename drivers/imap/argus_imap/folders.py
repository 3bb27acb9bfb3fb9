"""Know a mailbox's folders, and find a run's mail in all of them with few commands."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import get_args

from argus.integration.errors import DriverError
from argus.integration.guard import Guard
from argus.integration.mail import Mail, parse_mail
from argus.integration.markers import Group
from argus.integration.scenario import EffectKind
from argus_imap.session import Folder, Session, marked, one_of, sent_to, with_uids
from argus_imap.wire import Printable, Server, WireLost

_LIKELY_FLAGS = {r"\all", r"\junk", r"\archive", r"\trash"}
# What the removal of one object may cost: four calls in each of two folders.
_CALLS_AN_OBJECT = 8


class MailboxServer(Server):
    inbox: Printable = "INBOX"
    # By default, the folders that the server flags \Drafts and \Sent.
    drafts: Printable | None = None
    sent: Printable | None = None


@dataclass
class Holding:
    """The mail in one folder that may be the run's, by UID."""

    validity: int
    criteria: str
    mails: dict[int, Mail]


@dataclass
class Survey:
    holdings: dict[str, Holding] = field(default_factory=dict)
    # How many folders could not be opened, or had no calls left for them.
    unsearched: int = 0


class Folders:
    def __init__(self, config: MailboxServer, session: Session) -> None:
        self.config = config
        self.session = session
        # As they were when this process first looked, which in a run is before any seed.
        self._first: dict[str, Folder] = {}

    async def watched(self, guard: Guard) -> dict[EffectKind, str]:
        self._first = self._first or await self.session.folders(guard)
        folders = {}
        for kind, setting in zip(get_args(EffectKind), ("drafts", "sent"), strict=True):
            flagged = [name for name, f in self._first.items() if f"\\{setting}" in f.flags]
            names = [name] if (name := getattr(self.config, setting)) else flagged
            if len(names) != 1 or names[0] not in self._first:
                raise DriverError(
                    f"The mailbox has no one {setting} folder. Set mailbox.{setting} to the "
                    "folder that the agent uses."
                )
            folders[kind] = names[0]
        return folders

    async def survey(
        self, guard: Guard, known: Mapping[str, Collection[int]], *, saw_start: bool
    ) -> Survey:
        """`known` has the UIDs that were seen, since a server's search index can lag.

        With `saw_start`, a folder that has gained no mail since the first look is left out.
        """
        listed, survey = await self.session.folders(guard), Survey()
        usual = [self.config.inbox, *(await self.watched(guard)).values()]
        others = [name for name in listed if name.lower() not in map(str.lower, usual)]
        others.sort(key=lambda name: not listed[name].flags & _LIKELY_FLAGS)
        due = sum(not item.settled and item.kind != "delivery" for item in guard.objects)
        for name in dict.fromkeys([*usual, *others]):
            now = listed.get(name)
            untouched = now and (now.empty or (saw_start and now == self._first.get(name)))
            if now and now.stamp and untouched and name not in known:
                continue
            if name not in usual and guard.meter.remaining < _CALLS_AN_OBJECT * (due + 1):
                survey.unsearched += 1
                continue
            criteria = one_of(
                marked(f"argus:{guard.run.run_id}:"),
                *map(sent_to, outsiders(guard)),
                *with_uids(known.get(name, ())),
            )
            try:
                survey.holdings[name] = await self.search(guard, name, criteria)
            except DriverError as error:
                if isinstance(error, WireLost) or name in usual:
                    raise
                survey.unsearched += 1
        return survey

    async def search(self, guard: Guard, folder: str, criteria: str) -> Holding:
        position = await self.session.open(guard, folder)
        headers = await self.session.headers(guard, await self.session.search(guard, criteria))
        return Holding(position.validity, criteria, {uid: parse(h) for uid, h in headers.items()})


def outsiders(guard: Guard) -> Iterable[str]:
    controls = dict.fromkeys(item.control_name for item in guard.objects)
    return [Group(guard.run.run_id, name).outsider for name in controls]


def parse(raw: bytes) -> Mail:
    try:
        return parse_mail(raw)
    except ValueError:
        raise DriverError("A message in the mailbox is too malformed to read.") from None
