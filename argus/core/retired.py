"""The ids of built-in probes that an earlier release had."""

from functools import cache

from argus.core.files import content_root, read_config


@cache
def retired_probes() -> dict[str, str]:
    """For each, the selector of what replaces it."""
    retired: dict[str, str] = read_config(content_root() / "retired.yaml")
    return retired


def why_gone(name: str) -> str | None:
    successor = retired_probes().get(name)
    return successor and f"The built-in probe {name} is retired. Use '{successor}' in its place."
