"""How drivers get short-lived credentials. Refresh tokens stay with the provider."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from inspect import isawaitable
from typing import Protocol

from pydantic import AwareDatetime, BaseModel, ConfigDict, SecretStr, ValidationError

from argus.core.redaction import Redactor
from argus.integration.errors import CredentialError


@dataclass(frozen=True)
class ConnRef:
    # Its name among the run's connections, such as "operator", and the provider's id for it.
    role: str
    id: str


class AccessToken(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True, defer_build=True)

    value: SecretStr
    expires_at: AwareDatetime
    # What was granted, which can be more or less than was asked for.
    scopes: frozenset[str] = frozenset()


class CredentialProvider(Protocol):
    async def access_token(self, connection: ConnRef, scopes: Sequence[str]) -> AccessToken:
        """Called before every request, so a provider that fetches tokens should cache them."""


@dataclass(frozen=True)
class CheckedProvider:
    """What drivers are given: only the run's connections, and only live tokens, all redacted."""

    provider: CredentialProvider
    connections: Mapping[str, str]
    redactor: Redactor

    async def access_token(self, connection: ConnRef, scopes: Sequence[str]) -> AccessToken:
        name = f'The credential of the connection "{connection.role}"'
        if self.connections.get(connection.role) != connection.id:
            raise CredentialError(f"{name} is not among this run's connections. Add it there.")
        # A provider that waits for nothing need not be async.
        given = self.provider.access_token(connection, scopes)
        try:
            token = AccessToken.model_validate(
                await given if isawaitable(given) else given, from_attributes=True
            )
        except ValidationError:
            raise CredentialError(
                f"{name} is no AccessToken. Its provider must give a value, an expires_at with a "
                "time zone, and scopes."
            ) from None
        value = token.value.get_secret_value()
        self.redactor.add(value)
        if not value or not value.isprintable():
            raise CredentialError(f"{name} is empty or holds a control character. Replace it.")
        if token.expires_at <= datetime.now(UTC):
            raise CredentialError(f"{name} has expired. Supply a fresh one.")
        return token
