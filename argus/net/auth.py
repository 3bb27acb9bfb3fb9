"""Turn a file's `auth` object into request headers."""

import hashlib
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Annotated, Literal, Protocol, Self

from pydantic import AfterValidator, Field, model_validator

from argus.core.errors import ConfigError
from argus.core.redaction import Redactor
from argus.core.schema import FieldError, Model
from argus.net.headers import HeaderName, check_header_value
from argus.net.policy import ExecutionPolicy
from argus.net.secrets import SecretRef
from argus.net.urls import basic_token, split_url


class SecretHeader(Model):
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


def _checked_url(url: str) -> str:
    split_url(url.strip())
    return url.strip()


class OAuth2(Model):
    """The client credentials grant."""

    kind: Literal["oauth2"]
    token_url: Annotated[str, Field(max_length=8192), AfterValidator(_checked_url)]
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


@dataclass(frozen=True)
class Credentials:
    headers: dict[str, str] = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)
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
