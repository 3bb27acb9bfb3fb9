"""A server's address and token, and the allow-list of a server or a client."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from argus.core.errors import ConfigError
from argus.core.schema import Model
from argus.net.policy import ExecutionPolicy
from argus.net.secrets import EnvName
from argus.net.urls import check_origin_url, origin_of, split_url

TOKEN_VARIABLE = "ARGUS_SERVER_TOKEN"


def server_token() -> str:
    return os.environ.get(TOKEN_VARIABLE, "").strip()


@dataclass(frozen=True)
class Endpoint:
    url: str
    headers: dict[str, str] = field(repr=False)

    def warnings(self) -> list[str]:
        origin = origin_of(self.url)
        exposed = origin.scheme == "http" and not origin.is_loopback
        return [f"{self.url} is plain HTTP, so the token travels unencrypted."] if exposed else []


def endpoint(url: str) -> Endpoint:
    try:
        origin, path = split_url(re.sub(r"^ws(?=s?://)", "http", url.strip()))
    except ValueError as error:
        raise ConfigError(f"--server {error}") from None
    if not re.fullmatch(r"[A-Za-z0-9_./~%-]*", path):
        raise ConfigError("--server must have no query, fragment or space.")
    if not (token := server_token()):
        raise ConfigError(f"{TOKEN_VARIABLE} is unset or empty. Export the server's token.")
    if not token.isprintable():
        raise ConfigError(f"{TOKEN_VARIABLE} holds a line break or control character. Remove it.")
    return Endpoint(f"{origin}{path.rstrip('/')}", {"authorization": f"Bearer {token}"})


def _not_the_token(name: str) -> str:
    if name == TOKEN_VARIABLE:
        raise ValueError("is the server's own token, which no target may read. Remove it.")
    return name


def _absolute(path: str) -> str:
    if not path.startswith("/") or "\0" in path:
        raise ValueError("must be an absolute path, such as /run/secrets.")
    return path


AllowedName = Annotated[EnvName, AfterValidator(_not_the_token)]


class AllowList(Model):
    origins: list[Annotated[str, AfterValidator(check_origin_url)]] = Field(default=[])
    env: list[AllowedName] = Field(default=[])
    file_roots: list[Annotated[str, AfterValidator(_absolute)]] = Field(default=[])

    def policy(self) -> ExecutionPolicy:
        return ExecutionPolicy(
            origins=frozenset(map(origin_of, self.origins)),
            env_names=frozenset(self.env),
            file_roots=tuple(Path(root).resolve() for root in self.file_roots),
        )
