"""The two development credential providers: `env` and `file`."""

import os
import re
import stat
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, AwareDatetime, Field, SecretStr

from argus.core.errors import ConfigError
from argus.core.jsondata import decoded_or
from argus.core.schema import FilePath, Model, field_error, validate
from argus.integration.credentials import AccessToken, ConnRef
from argus.integration.errors import CredentialError
from argus.integration.plugins import execution_policy
from argus.net.secrets import EnvName, EnvSecret, FileSecret

ENV_PREFIX = "ARGUS_TEST_CREDENTIAL_"
_PLACE = ("credential_provider", "config")


def _prefixed(name: str) -> str:
    if not name.startswith(ENV_PREFIX):
        raise ValueError(f"must be the name of a variable that starts with {ENV_PREFIX}.")
    return name


class _EnvConfig(Model):
    # By connection id.
    variables: dict[str, Annotated[EnvName, AfterValidator(_prefixed)]]


class _FileConfig(Model):
    directory: FilePath


class _Stored(Model):
    access_token: Annotated[str, Field(min_length=1)]
    expires_at: Annotated[AwareDatetime, Field(strict=False)]
    scopes: list[str] = Field(default_factory=list)


class EnvCredentials:
    settings = _EnvConfig

    def __init__(
        self, config: Mapping[str, Any], run_token: str, connections: Mapping[str, str]
    ) -> None:
        self._variables = validate(_EnvConfig, config, "", _PLACE).variables
        self._policy = execution_policy()
        for name in self._variables.values():
            self._policy.check_env(name)

    async def access_token(self, connection: ConnRef, scopes: Sequence[str]) -> AccessToken:
        if connection.id not in self._variables:
            raise CredentialError(
                f'credential_provider.config.variables has no entry "{connection.id}". Add it.'
            )
        name = self._variables[connection.id]
        if not os.environ.get(name):
            raise CredentialError(f"${name} is unset or empty. Export the credential, as JSON.")
        return _parse(EnvSecret(source="env", name=name).resolve(self._policy), f"${name}")


class FileCredentials:
    settings = _FileConfig

    def __init__(
        self, config: Mapping[str, Any], run_token: str, connections: Mapping[str, str]
    ) -> None:
        self._directory = Path(validate(_FileConfig, config, "", _PLACE).directory)
        self._policy = execution_policy()
        self._policy.check_file(Path(os.path.realpath(self._directory)))

    async def access_token(self, connection: ConnRef, scopes: Sequence[str]) -> AccessToken:
        if not re.fullmatch(r"[A-Za-z0-9_-]+", connection.id):
            raise field_error(
                "",
                ("connections", connection.role),
                "names a file, so it may hold only letters, digits, hyphens and underscores.",
            )
        path = self._directory / f"{connection.id}.json"
        text = FileSecret(source="file", path=str(path)).resolve(self._policy)
        if stat.S_IMODE(path.lstat().st_mode) != 0o600:
            raise CredentialError(f"{path} must have mode 0600. Run chmod 600 on it.")
        return _parse(text, str(path))


def _parse(text: str, source: str) -> AccessToken:
    data = decoded_or(text)
    # Checked here because validation would quote an unknown key, which may be the secret.
    if not isinstance(data, dict) or data.keys() - _Stored.model_fields:
        raise ConfigError(
            f"{source} must be a JSON object of access_token, expires_at and scopes, and nothing "
            "else. Leave out any refresh token."
        )
    stored = validate(_Stored, data, source)
    return AccessToken(
        value=SecretStr(stored.access_token),
        expires_at=stored.expires_at,
        scopes=frozenset(stored.scopes),
    )
