"""Commented target files for well-known servers. Each is a YAML file in this folder."""

import re
from dataclasses import dataclass
from importlib.resources import files

from argus.core.errors import ConfigError, suggest
from argus.core.jsondata import encode_json
from argus.net.urls import origin_of, split_url
from argus.transport.language.requests import parse_template


@dataclass(frozen=True)
class Starter:
    about: str
    url: str
    # The model or agent, where the service has names for them.
    name: str | None = None
    # The URL is the endpoint itself, where a final slash may matter.
    whole_url: bool = False
    # What a run cannot see with it, and the way to a form that shows more.
    caveat: str = ""


_VERCEL_URL = "http://127.0.0.1:3000/api/chat"
_BARE = (
    "A bare text stream shows no tool call, and an answer that was cut off looks whole. If you "
    "can, have the route return toUIMessageStreamResponse() and use init vercel. A tap shows both."
)

STARTERS = {
    "openai": Starter("Any OpenAI-compatible chat API", "http://127.0.0.1:8080/v1", "default"),
    "openai-responses": Starter("OpenAI's Responses API", "https://api.openai.com/v1", "gpt-5"),
    "anthropic": Starter("Anthropic's API", "https://api.anthropic.com", "claude-sonnet-5-6"),
    "ollama": Starter("A model in Ollama", "http://127.0.0.1:11434", "llama3.2"),
    "langgraph": Starter("A LangGraph server, polled", "http://127.0.0.1:2024", "agent"),
    "langgraph-sse": Starter("A LangGraph server, streamed", "http://127.0.0.1:2024", "agent"),
    "adk": Starter("Google ADK's api_server", "http://127.0.0.1:8000", "my_agent"),
    "dify": Starter("A Dify chatbot, agent or chatflow", "https://api.dify.ai/v1"),
    "vercel": Starter("A chat route on the Vercel AI SDK", _VERCEL_URL, whole_url=True),
    "vercel-text": Starter(
        "The same, streaming bare text, which shows less", _VERCEL_URL, whole_url=True, caveat=_BARE
    ),
    "a2a": Starter("An A2A agent, 1.0 or 0.3", "http://127.0.0.1:9999", whole_url=True),
}


def describe_starters() -> str:
    return "\n".join(f"  {kind:<18}{starter.about}" for kind, starter in STARTERS.items())


def write_starter(
    kind: str, url: str | None, name: str | None, wants_key: bool = False, version: str = "1.0"
) -> str:
    if not (starter := STARTERS.get(kind)):
        raise ConfigError(f"There is no starter of that kind. {suggest(kind, STARTERS)}")
    if name is not None and not (starter.name and name.strip()):
        raise ConfigError(f"--name must not be empty, nor go with {kind}, which has no names.")
    base = checked_url(url or starter.url)
    if kind.startswith("vercel") and split_url(base)[1] in ("", "/"):
        base = base.rstrip("/") + "/api/chat"
    values = {
        "URL": base if starter.whole_url else base.rstrip("/"),
        "NAME": (name or starter.name or "").strip(),
        "VERSION": version,
        # These comment a line out, unless it applies.
        "IF_KEY": "" if wants_key else "# ",
        "IF_REMOTE": "" if wants_key or not origin_of(base).is_loopback else "# ",
    }
    text = files(__name__).joinpath(f"{kind}.yaml").read_text(encoding="utf-8")
    # The user's values stand within double quotes, where YAML reads JSON's escapes.
    return re.sub("<([A-Z_]+)>", lambda mark: encode_json(values[mark[1]])[1:-1], text)


def checked_url(url: str) -> str:
    try:
        template = parse_template(url)
    except ValueError as error:
        raise ConfigError(f"--url {error}") from None
    if template.query or template.names:
        raise ConfigError("--url must be a base URL, with no query or placeholder.")
    return url.strip()
