"""Turn a file's `auth` object into request headers."""

import hashlib
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from argus.core.errors import ConfigError
from argus.core.redaction import Redactor
from argus.core.schema import FieldError, Model
from argus.net.headers import HeaderName, check_header_value
from argus.net.policy import ExecutionPolicy
from argus.net.secrets import SecretRef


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


Auth = Annotated[NoAuth | BearerAuth | HeadersAuth, Field(discriminator="kind")]


@dataclass(frozen=True)
class Credentials:
    headers: dict[str, str] = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)

    def fingerprint(self, salt: str) -> str:
        """Tells later whether the credential changed, and is too slow and short to crack."""
        return _stretch("\0".join(self.secrets), salt) if self.secrets else ""


class Authenticator:
    """Reads the references again each time, so that a rotated file takes effect."""

    def __init__(self, auth: Auth, policy: ExecutionPolicy, redactor: Redactor) -> None:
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
        return Credentials(headers, tuple(secrets))


@lru_cache(maxsize=16)
def _stretch(secrets: str, salt: str) -> str:
    return hashlib.pbkdf2_hmac("sha256", secrets.encode(), salt.encode(), 50_000, 4).hex()
