"""Decide the provider, model, URL and key from arguments and variables. No I/O."""

import os
import re
from collections.abc import Mapping

from argus.net.urls import split_url
from argus.providers.base import ProviderError

OPENAI_MODEL = re.compile(r"gpt|o[1345]|chatgpt", re.IGNORECASE)


def setting(given: str | None, env: Mapping[str, str] | None, *names: str) -> tuple[str, str]:
    """Return the first value that is not blank, and its variable ("" for the argument)."""
    variables = os.environ if env is None else env
    for name, value in (("", given), *((name, variables.get(name)) for name in names)):
        if value and value.strip():
            return value.strip(), name
    return "", ""


def choose_provider(
    provider: str | None, model: str | None, base_url: str | None, env: Mapping[str, str] | None
) -> str:
    if name := setting(provider, env, "ARGUS_PROVIDER")[0]:
        return name.lower()
    if setting(base_url, env, "ARGUS_BASE_URL")[0]:
        return "openai"
    model = setting(model, env, "ARGUS_MODEL")[0].lower()
    if model.startswith("claude"):
        return "anthropic"
    if OPENAI_MODEL.match(model):
        return "openai"
    return "openrouter" if "/" in model else "gemini"


def checked_url(url: str, variable: str) -> str:
    """`variable` is where the URL came from. The URL is never quoted: it may hold a secret."""
    try:
        if re.search(r"[?#\s]", split_url(url)[1]):
            raise ValueError("must not hold a query, a fragment or a space.")
    except ValueError as error:
        cause = "must not hold a user name or password." if "@" in url else error
        raise ProviderError(f"{variable or 'The base URL'} {cause}", code="bad_setting") from None
    return url.rstrip("/")
