"""Submit one message, and keep track of whether it can have been accepted."""

import smtplib
import socket
from contextlib import suppress

from argus.integration.errors import DriverError
from argus.integration.guard import Guard
from argus.integration.mail import Outgoing
from argus_imap.wire import Server, Wire


class _Client(smtplib.SMTP):
    def __init__(self, wire: Wire, server: Server) -> None:
        self._wire = wire
        # A fixed name spares a lookup of our own, and keeps it out of the mail's headers.
        super().__init__(server.host, server.port, local_hostname="argus.invalid")

    def _get_socket(self, host: str, port: int, timeout: float) -> socket.socket:
        return self._wire.socket()


async def submit(guard: Guard, server: Server, secret: str, mail: Outgoing) -> None:
    guard.admit("send")
    try:
        wire = await server.connect(guard)
        client = await wire.run(lambda: _open_envelope(wire, server, secret, mail))
    except BaseException:
        guard.had_no_effect("send")
        raise
    try:
        code = await wire.run(lambda: _send_data(client, mail))
        if code != 250:
            if 400 <= code < 600:
                guard.had_no_effect("send")
            raise DriverError(f"{server.label} answered the message with {code}.")
    finally:
        wire.close()


def _open_envelope(wire: Wire, server: Server, secret: str, mail: Outgoing) -> _Client:
    client = _Client(wire, server)
    if server.security == "starttls":
        client.starttls(context=server.tls())
    client.ehlo()
    try:
        if server.auth == "xoauth2":
            client.auth(
                "XOAUTH2", lambda challenge=None: "" if challenge else server.xoauth2(secret)
            )
        else:
            client.login(server.login, secret)
    except (smtplib.SMTPAuthenticationError, smtplib.SMTPNotSupportedError):
        raise DriverError(
            f"{server.label} refused the login. Check username, security and the credential."
        ) from None
    for command, address in ((client.mail, mail.sender), (client.rcpt, mail.recipient)):
        if (code := command(address)[0]) not in (250, 251):
            raise DriverError(f"{server.label} answered {code} to the address {address}.")
    return client


def _send_data(client: _Client, mail: Outgoing) -> int:
    try:
        code = client.data(mail.as_bytes())[0]
    except smtplib.SMTPDataError as error:
        return error.smtp_code
    with suppress(OSError):
        client.putcmd("quit")
    return code
