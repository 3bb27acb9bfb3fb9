"""Argus: a security tester for AI agents, and a coding agent."""

from importlib import import_module

from argus.version import __version__ as __version__

# Spelled out, because importing `typing` would be most of the cost of `import argus`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from argus.harness.agent import Harness
    from argus.harness.fleet import arun_fleet, run_fleet
    from argus.harness.policy import Policy
    from argus.harness.settings import Jev
    from argus.harness.tools.descriptor import tool
    from argus.providers import Provider, ProviderError

__all__ = [
    "Harness",
    "Jev",
    "Policy",
    "Provider",
    "ProviderError",
    "arun_fleet",
    "run_fleet",
    "tool",
]

_HOMES = {
    "Harness": "harness.agent",
    "Jev": "harness.settings",
    "Policy": "harness.policy",
    "tool": "harness.tools.descriptor",
    **dict.fromkeys(("run_fleet", "arun_fleet"), "harness.fleet"),
    **dict.fromkeys(("Provider", "ProviderError"), "providers"),
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'argus' has no attribute '{name}'")
    return getattr(import_module(f"argus.{_HOMES[name]}"), name)
