"""The parts of an earlier run.json that a baseline and a history read."""

from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field, NonNegativeInt
from pydantic_core import from_json

from argus.core.errors import ConfigError
from argus.core.files import read_bytes
from argus.core.finding import Severity, Verdict
from argus.core.schema import Model
from argus.core.summary import FORMAT_VERSION

_MAX_BYTES = 1024 * 2**20


class _Stored(Model):
    model_config = ConfigDict(extra="ignore")


class _Target(_Stored):
    identity: str
    name: str = ""
    version: str = ""


class _Probe(_Stored):
    id: str
    severity: Severity = "info"
    attack_class: list[str] = Field(default=[])
    counts: dict[Verdict, NonNegativeInt]
    failed_prompts: list[int] = Field(default=[])
    flawed_tools: list[str] = Field(default=[])


class StoredRun(_Stored):
    format_version: int = Field(le=FORMAT_VERSION)
    run_id: str
    started_at: str
    status: str
    target: _Target
    planned: NonNegativeInt
    trials: int = 1
    probes: list[_Probe]


def read_run_json(path: Path, part: bytes | None = None) -> Any:
    """`part` stands for the file, where the caller has read as much as it needs."""
    try:
        text = part or read_bytes(path, _MAX_BYTES)
        return from_json(text.removeprefix(b"\xef\xbb\xbf"))
    except ValueError:
        raise ConfigError(f"{path}: is not JSON. Name a run folder or its run.json.") from None
