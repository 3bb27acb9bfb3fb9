"""How a file says that a target is reached: `auth`, `tls`, `proxy`, `rate_limit` and `retry`.

Nothing turns verification off. Apart from the client, which so needs no pydantic.
"""

import hashlib
import os
import ssl
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal, Protocol, Self

from pydantic import AfterValidator, Field, model_validator

from argus.core.errors import ConfigError
from argus.core.redaction import Redactor
from argus.core.schema import Apart, FieldError, FilePath, Model
from argus.net.headers import HeaderName, check_header_value
from argus.net.http import new_tls
from argus.net.policy import ExecutionPolicy
from argus.net.retry import Pace
from argus.net.routes import Proxy
from argus.net.secrets import SecretRef
from argus.net.urls import basic_token, check_origin_url, check_url, origin_of

# They change how an agent is reached, not which. A run that met a 429 can so resume more slowly.
OUTSIDE_IDENTITY = {"proxy", "rate_limit"}

Seconds = Annotated[float, Field(gt=0, le=86_400)]
Endpoint = Annotated[str, Field(max_length=8192), AfterValidator(check_url)]


class SecretHeader(Apart):
    name: HeaderName
    secret: SecretRef
    # Text before the secret, such as "Token ".
    prefix: Annotated[str, Field(pattern=r"^([!-~][ -~]*)?$")] = ""


class NoAuth(Model):
    kind: Literal["none"]

    @property
    def headers(self) -> list[SecretHeader]:
        return []


class BearerAuth(Model):
    kind: Literal["bearer"]
    secret: SecretRef

    @property
    def headers(self) -> list[SecretHeader]:
        return [SecretHeader(name="Authorization", secret=self.secret, prefix="Bearer ")]


class HeadersAuth(Model):
    kind: Literal["headers"]
    headers: Annotated[list[SecretHeader], Field(min_length=1, max_length=16)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len({header.name.lower() for header in self.headers}) < len(self.headers):
            raise FieldError(("headers",), "names one header twice. Keep one.")
        return self


class BasicAuth(Model):
    kind: Literal["basic"]
    username: Annotated[str, Field(pattern=r"^[^:\x00-\x1f]*$")]
    password: SecretRef

    @property
    def headers(self) -> list[SecretHeader]:
        return [SecretHeader(name="Authorization", secret=self.password)]


class OAuth2(Model):
    """The client credentials grant."""

    kind: Literal["oauth2"]
    token_url: Endpoint
    client_id: Annotated[str, Field(min_length=1)]
    client_secret: SecretRef
    scope: str = ""
    audience: str = ""
    resource: str = ""
    # Where the client's id and secret go: in the Authorization header, or in the form.
    client_auth: Literal["basic", "body"] = "basic"

    @property
    def headers(self) -> list[SecretHeader]:
        return [SecretHeader(name="Authorization", secret=self.client_secret)]


Auth = Annotated[
    NoAuth | BearerAuth | HeadersAuth | BasicAuth | OAuth2, Field(discriminator="kind")
]


@dataclass(frozen=True)
class OAuthClient:
    auth: OAuth2
    secret: str = field(repr=False)


@dataclass(slots=True, eq=False, repr=False)
class Credentials:
    headers: dict[str, str]
    secrets: tuple[str, ...]
    # Set where each request needs a live token, which may be newer than these credentials.
    client: OAuthClient | None = None

    def fingerprint(self, salt: str) -> str:
        """Tells later whether the credential changed, and is too slow and short to crack."""
        return _stretch("\0".join(self.secrets), salt) if self.secrets else ""


class CredentialSource(Protocol):
    def resolve(self) -> Credentials:
        """Raises `ConfigError`."""


class Authenticator:
    """Reads the references again each time, so that a rotated file takes effect."""

    def __init__(self, auth: Auth, policy: ExecutionPolicy, redactor: Redactor) -> None:
        self._auth = auth
        self._headers = auth.headers
        self._policy = policy
        self._redactor = redactor

    def resolve(self) -> Credentials:
        headers, secrets = {}, []
        for header in self._headers:
            secret = header.secret.resolve(self._policy)
            self._redactor.add(secret)
            try:
                secret = check_header_value(secret)
            except ValueError as error:
                raise ConfigError(
                    f"{header.secret.label} {error} For a file that ends in a newline, "
                    'add "strip_final_newline": true.'
                ) from None
            if not secret:
                raise ConfigError(f"{header.secret.label} is blank. Put the secret in it.")
            headers[header.name] = header.prefix + secret
            secrets.append(secret)
        auth = self._auth
        if auth.kind == "oauth2":
            return Credentials({}, tuple(secrets), OAuthClient(auth, secrets[0]))
        if auth.kind == "basic":
            self._redactor.add(token := basic_token(auth.username, secrets[0]))
            return Credentials({"Authorization": f"Basic {token}"}, (*secrets, token))
        return Credentials(headers, tuple(secrets))


@lru_cache(maxsize=16)
def _stretch(secrets: str, salt: str) -> str:
    return hashlib.pbkdf2_hmac("sha256", secrets.encode(), salt.encode(), 50_000, 4).hex()


class Tls(Apart):
    # Trusted as well as the public authorities, since a token endpoint often has one of those.
    ca_file: FilePath | None = None
    cert_file: FilePath | None = None
    # Defaults to `cert_file`.
    key_file: FilePath | None = None
    key_password: SecretRef | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.key_file or self.key_password) and not self.cert_file:
            raise FieldError(("cert_file",), "is required with a key. Add it.")
        return self

    def resolve(self, policy: ExecutionPolicy, redactor: Redactor) -> ssl.SSLContext:
        ca, cert, key = (_real(f, policy) for f in (self.ca_file, self.cert_file, self.key_file))
        password = self.key_password.resolve(policy) if self.key_password else ""
        redactor.add(password)
        context = new_tls()
        try:
            if ca:
                context.load_verify_locations(ca)
                # So that an intermediate, or the server's own certificate, can be the anchor.
                context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        except OSError:
            raise ConfigError(f"ca_file {self.ca_file} holds no PEM certificate.") from None
        try:
            if cert:
                # Always with a password, or OpenSSL would ask for one on the terminal.
                context.load_cert_chain(cert, key, lambda: password)
        except (OSError, ValueError):
            raise ConfigError(
                f"cert_file {self.cert_file} and its key cannot be loaded. Both must be PEM and "
                "belong together, and an encrypted key needs key_password."
            ) from None
        return context


def _real(name: str | None, policy: ExecutionPolicy) -> Path | None:
    if name is None:
        return None
    policy.check_file(path := Path(os.path.realpath(name)))
    if not (os.access(path, os.R_OK) and path.is_file()):
        raise ConfigError(f"{name} is not a readable file. Check the path.")
    return path


class ProxySpec(Apart):
    url: Annotated[str, AfterValidator(check_origin_url)]
    username: str | None = None
    password: SecretRef | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.username is None) != (self.password is None):
            raise FieldError(("password",), "and username go together. Give both or neither.")
        return self

    def resolve(self, policy: ExecutionPolicy, redactor: Redactor) -> Proxy:
        if not self.password:
            return Proxy(origin_of(self.url))
        redactor.add(password := self.password.resolve(policy))
        redactor.add(token := basic_token(self.username or "", password))
        return Proxy(origin_of(self.url), token)


class RateLimit(Apart):
    requests: Annotated[int, Field(ge=1, le=1_000_000)]
    per_s: Annotated[float, Field(gt=0, le=3600)] = 1

    def start(self) -> Pace:
        return Pace(self.per_s / self.requests)


class RetrySpec(Apart):
    attempts: Annotated[int, Field(ge=1, le=20)] = 4
    max_wait_s: Annotated[float, Field(ge=0, le=3600)] = 60
