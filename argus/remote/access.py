"""The server's token, and the allow-list that an operator gives a server or a client."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from argus.core.schema import Model
from argus.net.policy import ExecutionPolicy
from argus.net.secrets import EnvName
from argus.net.urls import origin_of, split_url

TOKEN_VARIABLE = "ARGUS_SERVER_TOKEN"


def server_token() -> str:
    return os.environ.get(TOKEN_VARIABLE, "").strip()


def _exact_origin(url: str) -> str:
    if split_url(url.strip())[1] not in ("", "/"):
        raise ValueError("must be an origin with no path, such as https://agent.example:8443.")
    return url.strip()


def _not_the_token(name: str) -> str:
    if name == TOKEN_VARIABLE:
        raise ValueError("is the server's own token, which no target may read. Remove it.")
    return name


def _absolute(path: str) -> str:
    if not path.startswith("/") or "\0" in path:
        raise ValueError("must be an absolute path, such as /run/secrets.")
    return path


class AllowList(Model):
    origins: list[Annotated[str, AfterValidator(_exact_origin)]] = Field(default=[])
    env: list[Annotated[EnvName, AfterValidator(_not_the_token)]] = Field(default=[])
    file_roots: list[Annotated[str, AfterValidator(_absolute)]] = Field(default=[])

    def policy(self) -> ExecutionPolicy:
        return ExecutionPolicy(
            origins=frozenset(map(origin_of, self.origins)),
            env_names=frozenset(self.env),
            file_roots=tuple(Path(root).resolve() for root in self.file_roots),
        )
