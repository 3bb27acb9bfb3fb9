"""The IMAP commands that the driver needs, each admitted by the guard."""

import imaplib
import re
import socket
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from argus.integration.credentials import CredentialProvider
from argus.integration.errors import DriverError
from argus.integration.guard import Guard
from argus.integration.scenario import Operation
from argus_imap.wire import Server, Wire, WireLost

MAX_MESSAGE_BYTES = 8 * 2**20

_LISTED = re.compile(rb'\(([^)]*)\) (?:"\\?."|NIL) (.*)', re.IGNORECASE)


@dataclass(frozen=True)
class Position:
    """A UID names one message only for as long as the folder's UIDVALIDITY stays the same."""

    validity: int
    next_uid: int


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

    async def folders(self, guard: Guard) -> dict[str, set[str]]:
        """Each folder that can be opened, with its flags in lower case."""
        found = {}
        for line in await self._first(guard, "LIST", lambda client: client.list()):
            head, literal = line if isinstance(line, tuple) else (line or b"", None)
            if listed := _LISTED.fullmatch(head):
                name = literal or re.sub(rb'\\(.)|^"|"$', rb"\1", listed[2])
                found[name.decode(errors="replace")] = set(listed[1].decode().lower().split())
        return {
            name: flags
            for name, flags in found.items()
            if name.isascii() and name.isprintable() and not flags & {r"\noselect", r"\nonexistent"}
        }

    async def open(self, guard: Guard, folder: str, *, writable: bool = False) -> Position:
        def select(client: _Client) -> tuple[str, list[Any]]:
            status = client.select(_quoted(folder), readonly=not writable)[0]
            return status, [client.response(name)[1][-1] for name in ("UIDVALIDITY", "UIDNEXT")]

        validity, next_uid = await self._first(guard, f'to open "{folder}"', select)
        if not (validity and next_uid):
            raise DriverError(f"{self._server.label} gives no UIDVALIDITY and UIDNEXT.")
        return Position(int(validity), int(next_uid))

    async def with_marker(self, guard: Guard, header: str, marker: str) -> list[int]:
        """Servers match substrings, so these are only candidates."""
        text = _quoted(marker)
        return await self._search(guard, f"OR HEADER {header} {text} SUBJECT {text}")

    async def between(self, guard: Guard, first: int, stop: int) -> list[int]:
        return await self._search(guard, f"UID {first}:{stop - 1}")

    async def fetch(self, guard: Guard, uid: int, part: str = "") -> bytes | None:
        """At most MAX_MESSAGE_BYTES of the message or its `part`, without marking it as read."""
        wanted = f"(BODY.PEEK[{part}]<0.{MAX_MESSAGE_BYTES}>)"
        lines = await self._uid(guard, "read", "FETCH", str(uid), wanted)
        return next((line[1] for line in lines if isinstance(line, tuple)), None)

    async def expunge(self, guard: Guard, uid: int) -> bool:
        """False if the server cannot expunge one message alone."""
        if not self._link or not {"UIDPLUS", "IMAP4REV2"} & set(self._link[1].capabilities):
            return False
        await self._uid(guard, "delete", "STORE", str(uid), "+FLAGS.SILENT", r"(\Deleted)")
        await self._uid(guard, "delete", "EXPUNGE", str(uid))
        # A server answers OK even where access rules keep the message.
        if await self.between(guard, uid, uid + 1):
            raise DriverError(f"{self._server.label} kept the message. Check the login's rights.")
        return True

    def close(self) -> None:
        if self._link:
            self._link[0].close()
        self._link = None

    async def _search(self, guard: Guard, criteria: str) -> list[int]:
        lines = await self._uid(guard, "read", "SEARCH", criteria)
        return [int(uid) for line in lines if line for uid in line.split()]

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
