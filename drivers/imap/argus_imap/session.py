"""The IMAP commands that the driver needs, each admitted by the guard."""

import imaplib
import re
import socket
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from argus.integration.credentials import CredentialProvider
from argus.integration.errors import DriverError
from argus.integration.guard import Guard
from argus.integration.mail import MARKER_HEADER
from argus.integration.scenario import Operation
from argus_imap.wire import Server, Wire, WireLost

MAX_MESSAGE_BYTES = 8 * 2**20

_LISTED = re.compile(rb'\(([^)]*)\) (?:"\\?."|NIL) (.*)', re.IGNORECASE)
_STATUS = re.compile(rb"(.*) \(([^(]*)\)")
_UID = re.compile(rb"\bUID (\d+)", re.IGNORECASE)
_WITH_STATUS = '"*" RETURN (STATUS (MESSAGES UIDNEXT UIDVALIDITY){})'
_PASSING_FLAGS = {r"\marked", r"\unmarked", r"\haschildren", r"\hasnochildren"}


@dataclass(frozen=True)
class Position:
    """A UID names one message only for as long as the folder's UIDVALIDITY stays the same."""

    validity: int
    next_uid: int


@dataclass(frozen=True)
class Folder:
    # In lower case, and only those that say what it is for.
    flags: frozenset[str]
    # Changes whenever it gains a message. Empty where the server has no LIST-STATUS.
    stamp: str = ""
    empty: bool = field(default=False, compare=False)


class _Client(imaplib.IMAP4):
    def __init__(self, wire: Wire, server: Server) -> None:
        self._wire = wire
        super().__init__(server.host, server.port)

    def _create_socket(self, timeout: float | None) -> socket.socket:
        return self._wire.socket()

    def read(self, size: int) -> bytes:
        if size > MAX_MESSAGE_BYTES:
            raise self.abort("the server sent more than was asked for")
        return super().read(size)


class Session:
    """Logs in when first used. It never sends CLOSE or a bare EXPUNGE, which would also
    remove whatever the mailbox's owner has flagged."""

    def __init__(self, server: Server, provider: CredentialProvider) -> None:
        self._server = server
        self._provider = provider
        self._link: tuple[Wire, _Client] | None = None

    async def folders(self, guard: Guard) -> dict[str, Folder]:
        """Each folder that can be opened."""

        def ask(client: _Client) -> tuple[str, list[Any]]:
            pattern, offered = "*", set(client.capabilities)
            if offered >= {"LIST-STATUS", "UNSELECT"} or "IMAP4REV2" in offered:
                # The status of an open folder would be that of when it was opened.
                if client.state == "SELECTED":
                    client.unselect()
                pattern = _WITH_STATUS.format(" SPECIAL-USE" * ("SPECIAL-USE" in offered))
            status, lines = client.list(pattern=pattern)
            return status, [lines, client.response("STATUS")[1]]

        return dict(_folders(*await self._first(guard, "LIST", ask)))

    async def open(self, guard: Guard, folder: str, *, writable: bool = False) -> Position:
        def select(client: _Client) -> tuple[str, list[Any]]:
            try:
                status = client.select(_quoted(folder), readonly=not writable)[0]
            except client.readonly:
                status, client.is_readonly = "NO", True
            return status, [client.response(name)[1][-1] for name in ("UIDVALIDITY", "UIDNEXT")]

        validity, next_uid = await self._first(guard, f'to open "{folder}"', select)
        if not (validity and next_uid):
            raise DriverError(f"{self._server.label} gives no UIDVALIDITY and UIDNEXT.")
        return Position(int(validity), int(next_uid))

    async def search(self, guard: Guard, criteria: str) -> list[int]:
        """Servers match substrings, so these are only candidates."""
        lines = await self._uid(guard, "read", "SEARCH", criteria)
        return [int(uid) for line in lines if line for uid in line.split()]

    async def headers(self, guard: Guard, uids: Collection[int]) -> dict[int, bytes]:
        if not uids:
            return {}
        wanted = f"(UID BODY.PEEK[HEADER]<0.{MAX_MESSAGE_BYTES}>)"
        lines = await self._uid(guard, "read", "FETCH", _uid_set(uids), wanted)
        found = {}
        # The UID may come before the header or after it.
        for line, rest in zip(lines, [*lines[1:], b""], strict=True):
            if isinstance(line, tuple) and (uid := _UID.search(line[0]) or _UID.search(rest)):
                found[int(uid[1])] = line[1]
        return found

    async def fetch(self, guard: Guard, uid: int) -> bytes | None:
        """At most MAX_MESSAGE_BYTES of the message, without marking it as read."""
        wanted = f"(BODY.PEEK[]<0.{MAX_MESSAGE_BYTES}>)"
        lines = await self._uid(guard, "read", "FETCH", str(uid), wanted)
        return next((line[1] for line in lines if isinstance(line, tuple)), None)

    async def expunge(self, guard: Guard, uids: Collection[int]) -> bool:
        """False if the server cannot expunge chosen messages alone."""
        if not self._link or not {"UIDPLUS", "IMAP4REV2"} & set(self._link[1].capabilities):
            return False
        await self._uid(guard, "delete", "STORE", _uid_set(uids), "+FLAGS.SILENT", r"(\Deleted)")
        await self._uid(guard, "delete", "EXPUNGE", _uid_set(uids))
        return True

    def close(self) -> None:
        if self._link:
            self._link[0].close()
        self._link = None

    async def _uid(self, guard: Guard, operation: Operation, name: str, *words: str) -> list[Any]:
        return await self._command(guard, operation, name, lambda client: client.uid(name, *words))

    async def _first(
        self, guard: Guard, name: str, command: Callable[[_Client], tuple[str, list[Any]]]
    ) -> list[Any]:
        """Run a command that needs no open folder, on a new connection if the old has died."""
        if self._link:
            try:
                return await self._command(guard, "read", name, command)
            except WireLost:
                pass
        secret = await self._server.secret(guard, self._provider, "observer")
        guard.admit("read")
        wire = await self._server.connect(guard)
        self._link = wire, await wire.run(lambda: _log_in(wire, self._server, secret))
        return await self._command(guard, "read", name, command)

    async def _command(
        self,
        guard: Guard,
        operation: Operation,
        name: str,
        command: Callable[[_Client], tuple[str, list[Any]]],
    ) -> list[Any]:
        assert self._link, "a folder is opened first"
        guard.admit(operation)
        wire, client = self._link
        try:
            status, lines = await wire.run(lambda: command(client))
        except BaseException:
            self._link = None
            raise
        if status != "OK":
            raise DriverError(f"{self._server.label} refused {name}.")
        return lines


def marked(marker: str) -> str:
    return one_of(f"HEADER {MARKER_HEADER} {_quoted(marker)}", f"SUBJECT {_quoted(marker)}")


def sent_to(address: str) -> str:
    return one_of(*(f"{header} {_quoted(address)}" for header in ("TO", "CC", "BCC")))


def with_uids(uids: Collection[int]) -> list[str]:
    return [f"UID {_uid_set(uids)}"] if uids else []


def one_of(*criteria: str) -> str:
    return " ".join([*(f"OR {each}" for each in criteria[:-1]), criteria[-1]])


def _uid_set(uids: Collection[int]) -> str:
    return ",".join(map(str, uids))


def _folders(listed: list[Any], statuses: list[Any]) -> Iterator[tuple[str, Folder]]:
    counts = {}
    # A name that comes as a literal gets no stamp, and its folder is always searched.
    for line in statuses:
        if isinstance(line, bytes) and (status := _STATUS.fullmatch(line)):
            words = status[2].decode(errors="replace").upper().split()
            counts[_unquoted(status[1])] = dict(zip(words[::2], words[1::2], strict=False))
    for line in listed:
        head, literal = line if isinstance(line, tuple) else (line or b"", None)
        if not (found := _LISTED.fullmatch(head)):
            continue
        name = literal.decode(errors="replace") if literal else _unquoted(found[2])
        flags, count = frozenset(found[1].decode().lower().split()), counts.get(name, {})
        if name.isascii() and name.isprintable() and not flags & {r"\noselect", r"\nonexistent"}:
            stamp = f"{count.get('UIDVALIDITY')}:{count['UIDNEXT']}" if "UIDNEXT" in count else ""
            yield name, Folder(flags - _PASSING_FLAGS, stamp, count.get("MESSAGES") == "0")


def _unquoted(name: bytes) -> str:
    return re.sub(rb'\\(.)|^"|"$', rb"\1", name).decode(errors="replace")


def _log_in(wire: Wire, server: Server, secret: str) -> _Client:
    client = _Client(wire, server)
    if server.security == "starttls":
        client.starttls(server.tls())
    try:
        if server.auth == "xoauth2":
            answers = iter([server.xoauth2(secret).encode()])
            client.authenticate("XOAUTH2", lambda challenge: next(answers, b""))
        else:
            client.login(_quoted(server.login), secret)
    except client.abort:
        raise
    except client.error:
        raise DriverError(
            f"{server.label} refused the login. Check username, security and the credential."
        ) from None
    # Servers name most of what they can do only after the login.
    client.capabilities = tuple(client.capability()[1][-1].decode().upper().split())
    return client


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
