"""Add a tap to a new target file, or offer one."""

import re

from argus.core.errors import ConfigError
from argus.core.schema import validate
from argus.tap.spec import EXAMPLE, TapSpec

# Argus talks to these models itself.
_BARE_MODEL = re.compile(r"^kind: (openai_\w+|anthropic|harness)\b", re.MULTILINE)


def offer_tap(text: str, upstream: str | None) -> tuple[str, list[str]]:
    """Return the file's YAML, and what to tell the user."""
    if upstream is None:
        offer = (
            "To attack the agent's own tools without running them, add --tap with the base URL "
            "of its model. The agent then needs one variable, which this command prints."
        )
        return text, [] if _BARE_MODEL.search(text) else [offer]
    try:
        tap = validate(TapSpec, EXAMPLE | {"upstream": upstream}, "")
    except ConfigError as error:
        raise ConfigError(str(error).replace("upstream:", "--tap", 1)) from None
    said = f"Start the agent with {tap.variable}."
    return f"{text.rstrip()}\n\n# {said}\n{tap.line}\n", [said]
