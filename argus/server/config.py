"""What the operator of a server allows, and how much."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from argus.core.files import read_config
from argus.core.schema import Model, Positive, validate
from argus.net.policy import ExecutionPolicy
from argus.remote.access import AllowedName, AllowList

CONFIG_VARIABLE = "ARGUS_SERVER_CONFIG"


class ServerAllowList(AllowList):
    # Any origin that has only public addresses, for a target that reads no secret.
    public: bool = True
    # Target kinds that run code on the server.
    kinds: list[str] = Field(default=[])
    # Variables that hold no secret, for `env` expressions. Callers can see their values.
    plain_env: list[AllowedName] = Field(default=[])

    def policy(self) -> ExecutionPolicy:
        names = frozenset(self.env + self.plain_env)
        return replace(super().policy(), env_names=names, kinds=frozenset(self.kinds))


class Limits(Model):
    body_bytes: Positive = 2**20
    runs: Positive = 64
    concurrency: Positive = 16
    attempts: Positive = 100_000
    response_bytes: Positive = 8 * 2**20
    clients: Positive = 64


class Keep(Model):
    """How long a run's folder stays once its cleanup is complete, and how many of the latest."""

    days: Annotated[float, Field(ge=0)] = 7
    runs: Annotated[int, Field(ge=0)] = 1000


class ServerConfig(Model):
    allow: ServerAllowList = Field(default_factory=ServerAllowList)
    limits: Limits = Field(default_factory=Limits)
    runs_dir: Annotated[str, Field(min_length=1)] = "argus-runs/server"
    keep: Keep = Field(default_factory=Keep)
    heartbeat_s: Annotated[float, Field(gt=0, le=30)] = 30
    # Probing options that only the operator may set, such as the testbed's address.
    probing: dict[str, Any] = Field(default={})


def load_config(path: Path | None = None) -> ServerConfig:
    named = path or os.environ.get(CONFIG_VARIABLE)
    return validate(ServerConfig, read_config(Path(named)), str(named)) if named else ServerConfig()
