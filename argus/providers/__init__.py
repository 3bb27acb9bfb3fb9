"""Talk to language models through one neutral format.

provider = select_provider(model="claude-sonnet-5-6")
redactor.add(provider.api_key)
completion = await ask(provider, system, messages, tools)
messages.append(assistant_message(completion))
"""

from collections.abc import Mapping

from argus.core.errors import suggest
from argus.dialects.messages import (
    Completion,
    Message,
    ToolCall,
    ToolSpec,
    Usage,
    assistant_message,
)
from argus.net.http import HttpClient
from argus.providers.asking import ask
from argus.providers.base import Provider, ProviderError
from argus.providers.gemini import Gemini
from argus.providers.history import strip_bound_state
from argus.providers.hosted import HostedProvider
from argus.providers.jev import Decision, Jev
from argus.providers.ollama import Ollama
from argus.providers.service import choose_provider
from argus.providers.vendors import Anthropic, Groq, OpenAI, OpenRouter

__all__ = [
    "PROVIDERS",
    "Anthropic",
    "Completion",
    "Decision",
    "Gemini",
    "Groq",
    "HostedProvider",
    "Jev",
    "Message",
    "Ollama",
    "OpenAI",
    "OpenRouter",
    "Provider",
    "ProviderError",
    "ToolCall",
    "ToolSpec",
    "Usage",
    "ask",
    "assistant_message",
    "select_provider",
    "strip_bound_state",
]

# Add a class here to select it by name. One that is no HostedProvider is built without arguments.
PROVIDERS: dict[str, type[Provider]] = {
    provider.name: provider for provider in (Gemini, Anthropic, OpenAI, OpenRouter, Groq, Ollama)
}


def select_provider(
    provider: str | Provider | None = None,
    *,
    model: str | None = None,
    base_url: str | None = None,
    api_key: str | None = None,
    env: Mapping[str, str] | None = None,
    client: HttpClient | None = None,
) -> Provider:
    """Build the provider that the arguments, and then `env` (default `os.environ`), choose.

    An instance is returned as it is. An unknown name or a bad URL raises `ProviderError`; a
    missing key does so only at `check()` or the first request. Nothing is sent, and there is
    nothing to close: each request has its own connection, unless the caller lends a `client`.
    """
    if isinstance(provider, Provider):
        return provider
    if not isinstance(provider, str | None):
        raise ProviderError(
            "provider must be a name, or an instance of a Provider subclass.", code="bad_setting"
        )
    name = choose_provider(provider, model, base_url, env)
    if name not in PROVIDERS:
        raise ProviderError(
            f'"{name}" is not a known provider. {suggest(name, PROVIDERS)}', code="bad_setting"
        )
    chosen = PROVIDERS[name]
    if not issubclass(chosen, HostedProvider):
        return chosen()
    return chosen(model, base_url=base_url, api_key=api_key, env=env, client=client)
