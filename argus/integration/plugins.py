"""Load drivers and credential providers from their entry points."""

from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from pydantic import BaseModel

from argus.core.errors import ArgusError, ConfigError, suggest
from argus.net.policy import ExecutionPolicy

DRIVERS = "argus.drivers"
CREDENTIAL_PROVIDERS = "argus.credential_providers"

_NOUNS = {DRIVERS: "driver", CREDENTIAL_PROVIDERS: "credential provider"}
# The factories' arguments are fixed, so the policy reaches them this way.
_policy: ContextVar[ExecutionPolicy] = ContextVar("execution policy")


def execution_policy() -> ExecutionPolicy:
    """For a factory: what its configuration may read and reach. Elsewhere, nothing."""
    return _policy.get(ExecutionPolicy())


def build(group: str, name: str, policy: ExecutionPolicy, *arguments: Any) -> Any:
    noun, known = _NOUNS[group], installed(group)
    if name not in known:
        raise ConfigError(
            f'No {noun} called "{name}" is installed. Install its package; those of Argus are '
            f"under drivers/ in its checkout. {suggest(name, sorted(known))}".strip()
        )
    token = _policy.set(policy)
    try:
        return known[name].load()(*arguments)
    except ArgusError:
        raise
    except Exception as error:
        raise ConfigError(
            f'The {noun} "{name}" failed to load ({type(error).__name__}). '
            "Check its settings, or reinstall its package."
        ) from None
    finally:
        _policy.reset(token)


def settings_of(group: str) -> dict[str, type[BaseModel]]:
    """For editors: the model of each plug-in whose factory has one as `settings`."""
    found = {}
    for name, entry in sorted(installed(group).items()):
        with suppress(Exception):  # `build` names a broken one, if a setup uses it.
            if issubclass(model := entry.load().settings, BaseModel):
                found[name] = model
    return found


@cache
def installed(group: str) -> Mapping[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=group)}
