"""Connect to a mail server's checked address, and run blocking clients so that they cancel."""

import os
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar

import trio
from pydantic import Field, PrivateAttr, model_validator

from argus.core.errors import AttemptError
from argus.core.schema import FieldError, Model
from argus.integration.credentials import CredentialProvider
from argus.integration.driver import check_origin
from argus.integration.errors import CredentialError, DriverError
from argus.integration.guard import REQUEST_S, Guard
from argus.integration.mail import MailAddress
from argus.integration.plugins import execution_policy
from argus.net.http import default_tls
from argus.net.policy import ExecutionPolicy
from argus.net.routes import checked_addresses
from argus.net.urls import Origin, origin_of

T = TypeVar("T")
Printable = Annotated[str, Field(pattern=r"^[ -~]+$", max_length=256)]

_CONNECT_S = 10


class Server(Model):
    host: Annotated[str, Field(pattern=r"^[\w.:-]+$")]
    port: Annotated[int, Field(ge=1, le=65535)]
    security: Literal["tls", "starttls", "none"] = "tls"
    ca_file: Printable | None = None
    address: MailAddress
    # The login name, where it is not the address.
    username: Printable | None = None
    auth: Literal["password", "xoauth2"] = "password"
    _policy: ExecutionPolicy = PrivateAttr(default_factory=execution_policy)

    @property
    def origin(self) -> Origin:
        """The policy knows only web origins, so a mail server is allowed as https://host:port."""
        return origin_of(
            f"https://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"
        )

    @property
    def label(self) -> str:
        return f"The mail server {self.host}:{self.port}"

    @property
    def login(self) -> str:
        return self.username or self.address

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_origin(self.origin)
        if self.security == "none" and not self.origin.is_loopback:
            raise FieldError(("security",), 'may be "none" only on loopback. Use tls or starttls.')
        if self.ca_file:
            self._policy.check_file(Path(os.path.realpath(self.ca_file)))
            try:
                self.tls()
            except OSError:
                raise FieldError(("ca_file",), "must be a readable PEM certificate.") from None
        return self

    def tls(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self.ca_file) if self.ca_file else default_tls()

    def xoauth2(self, secret: str) -> str:
        return f"user={self.login}\x01auth=Bearer {secret}\x01\x01"

    async def secret(self, guard: Guard, provider: CredentialProvider, connection: str) -> str:
        token = await provider.access_token(guard.connection(connection), [])
        if not (value := token.value.get_secret_value()).isascii():
            raise CredentialError(f'The credential of "{connection}" must be ASCII. Replace it.')
        return value

    async def connect(self, guard: Guard) -> "Wire":
        try:
            found = await checked_addresses(self.origin, self._policy, guard.resolver, _CONNECT_S)
        except AttemptError as error:
            raise DriverError(str(error)) from None
        for address in found:
            family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
            with suppress(OSError), trio.move_on_after(_CONNECT_S), trio.socket.socket(family) as s:
                await s.connect((str(address), self.port))
                return Wire(self, socket.socket(fileno=s.detach()))
        raise DriverError(f"{self.label} cannot be connected to. Is it running on that port?")


class WireLost(DriverError):
    pass


class Wire:
    def __init__(self, server: Server, connected: socket.socket) -> None:
        self._server = server
        connected.settimeout(REQUEST_S)
        # TLS takes a socket over, so the client gets a duplicate and this one can still end it.
        self._own = connected
        self._lent = connected.dup()

    def socket(self) -> socket.socket:
        """For the client, in its thread."""
        if self._server.security == "tls":
            self._lent = self._server.tls().wrap_socket(
                self._lent, server_hostname=self._server.host
            )
        return self._lent

    async def run(self, blocking: Callable[[], T]) -> T:
        """A server's own words can quote mail or a password, so none is passed on."""
        try:
            with trio.fail_after(REQUEST_S):
                return await trio.to_thread.run_sync(blocking, abandon_on_cancel=True)
        except BaseException as error:
            self.close()
            if isinstance(error, DriverError) or not isinstance(error, Exception):
                raise
            if isinstance(error, ssl.SSLCertVerificationError):
                cause = f"is not trusted: {error.verify_message}. For a private CA, set ca_file"
            elif isinstance(error, trio.TooSlowError | TimeoutError):
                cause = f"was silent for {REQUEST_S:g} s. Check its port and security"
            else:
                cause = "closed the connection or sent a broken answer. Check port and security"
            raise WireLost(f"{self._server.label} {cause}.") from None

    def close(self) -> None:
        with suppress(OSError):
            self._own.shutdown(socket.SHUT_RDWR)
        self._own.close()
        self._lent.close()
