"""Tell which known server is at a URL, by requests that run no agent and carry no credential."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlsplit

import trio

from argus.authoring.draft import Notes
from argus.authoring.openapi.bindings import Bindings
from argus.authoring.openapi.document import Api
from argus.authoring.openapi.drafting import draft_from
from argus.authoring.starters import STARTERS, checked_url, describe_starters, write_starter
from argus.core.errors import AttemptError, ConfigError
from argus.core.jsondata import as_array, as_object, decoded_or
from argus.core.tasks import open_tasks
from argus.net.http import HttpClient, Request
from argus.net.urls import origin_of

DEADLINE_S = 10

_CARDS = ("/.well-known/agent-card.json", "/.well-known/agent.json")
_PATHS = (
    *("/info", "/list-apps", "/api/version", "/api/tags", "/v1/info", "/v1/models", "/models"),
    *(*_CARDS, "/openapi.json", "/api/chat"),
)
# People paste the address of the endpoint, or of its documentation, as often as the base URL.
_ENDPOINT = re.compile(
    r"(/v1)?(/(chat/completions|responses|messages|models|chat-messages|run|run_sse|runs/\w+|docs"
    r"|openapi\.json|api/(chat|generate)|\.well-known/agent(-card)?\.json))?/*$"
)
_MAX_NAME_CHARS = 200
_SHOWN_NAMES = 8


@dataclass(frozen=True)
class _Page:
    status: int = 0
    is_empty: bool = True
    data: Any = None

    @property
    def fields(self) -> dict[str, Any]:
        return as_object(self.data)

    @property
    def is_locked(self) -> bool:
        return self.status in (401, 403)


@dataclass(frozen=True)
class _Server:
    kind: str
    url: str
    # The models or agents that it lists.
    names: list[Any] = field(default_factory=list)
    wants_key: bool = False
    version: str = "1.0"


async def recognise(url: str, name: str | None) -> tuple[str, Notes]:
    """The text of a target file for the server at `url`, and what its author should check."""
    base, notes = _ENDPOINT.sub("", checked_url(url), count=1), Notes()
    async with HttpClient() as client:
        pages = await _read(client, base, [Request("GET", base + path) for path in _PATHS])
        if {"version", "flags"} <= pages["/info"].fields.keys():
            # LangGraph lists its graphs only to a POST, which changes nothing.
            json = {"content-type": "application/json"}
            search = Request("POST", f"{base}/assistants/search", json, b'{"limit": 100}')
            pages |= await _read(client, base, [search])
    if server := _identify(base, pages, notes):
        if server.kind == "openai" and url.strip().rstrip("/").endswith("/responses"):
            server = replace(server, kind="openai-responses")
        chosen = name or _choose_name(server, notes)
        text = write_starter(server.kind, server.url, chosen, server.wants_key, server.version)
        notes.note("kind", f"{base} is taken for {server.kind}: {STARTERS[server.kind].about}.")
        return notes.heading("Written from what the server says of itself.") + text, notes
    if "openapi" in (document := pages["/openapi.json"].fields):
        return _from_document(base, document, name)
    is_locked = any(page.is_locked for page in pages.values())
    cause = "wants a credential before it shows what it is" if is_locked else "is no known server"
    raise ConfigError(f"{base} {cause}. Give --from-curl, or one KIND:\n{describe_starters()}")


def _from_document(base: str, document: Any, name: str | None) -> tuple[str, Notes]:
    if name:
        raise ConfigError("--name does not go with a draft from the server's OpenAPI document.")
    mend = "To bind, save its /openapi.json and use draft-target --bindings."
    try:
        # The document's own `servers` could send probes and the credential to another host.
        draft = draft_from(Api(document, f"{base}/openapi.json"), Bindings(server=base))
    except ConfigError as error:
        raise ConfigError(f"{error}\n{mend}") from None
    draft.notes.note("openapi", mend)
    return draft.render(), draft.notes


async def _read(client: HttpClient, base: str, requests: list[Request]) -> dict[str, _Page]:
    """By path. A page that cannot be read is blank, unless none can."""
    pages = {request.url.removeprefix(base): _Page() for request in requests}
    failure = f"{base} did not answer within {DEADLINE_S} s."

    async def read(request: Request) -> None:
        nonlocal failure
        try:
            response = await client.send(request)
        except AttemptError as error:
            failure = str(error)
            return
        data = decoded_or(response.body)
        pages[request.url.removeprefix(base)] = _Page(response.status, not response.body, data)

    with trio.move_on_after(DEADLINE_S):
        async with open_tasks() as nursery:
            for request in requests:
                nursery.start_soon(read, request)
    if not any(page.status for page in pages.values()):
        raise ConfigError(f"{failure} With a KIND, init writes its file without asking the server.")
    return pages


def _identify(base: str, pages: Mapping[str, _Page], notes: Notes) -> _Server | None:
    """The more particular first, since many servers also speak OpenAI's API."""
    if graphs := pages.get("/assistants/search"):
        return _Server("langgraph", base, _column(graphs.data, "graph_id"), graphs.is_locked)
    apps = pages["/list-apps"]
    if apps.status == 200 and isinstance(apps.data, list):
        return _Server("adk", base, apps.data)
    tags = pages["/api/tags"].fields
    if "models" in tags and "version" in pages["/api/version"].fields:
        return _Server("ollama", base, _column(tags["models"], "name"))
    refusal = pages["/v1/info"].fields
    if (refusal.get("code"), refusal.get("status")) == ("unauthorized", 401):
        return _Server("dify", f"{base}/v1", wants_key=True)
    for card in (pages[path].fields for path in _CARDS):
        if "skills" in card or "supportedInterfaces" in card:
            return _from_card(base, card, notes)
    if (server := _model_api(base, pages)) or "openapi" in pages["/openapi.json"].fields:
        return server
    if (pages["/api/chat"].status, pages["/api/chat"].is_empty) == (405, True):
        text = "/api/chat takes no GET, as in an app on the Vercel AI SDK. Only a ping can tell."
        notes.guess("kind", text, "Otherwise give --from-curl, or a KIND.")
        return _Server("vercel", f"{base}/api/chat")
    return None


def _model_api(base: str, pages: Mapping[str, _Page]) -> _Server | None:
    for prefix in ("/v1", ""):
        page = pages[f"{prefix}/models"]
        listed, error = page.fields.get("data"), as_object(page.fields.get("error"))
        if "model" in _column(listed, "type") or (page.fields.get("type") == "error" and error):
            return _Server("anthropic", base, _column(listed, "id"))
        is_list = page.fields.get("object") == "list" or "model" in _column(listed, "object")
        if is_list or (page.is_locked and error.keys() >= {"message", "type"}):
            return _Server("openai", base + prefix, _column(listed, "id"), page.is_locked)
    if "/v1/chat/completions" in as_object(pages["/openapi.json"].fields.get("paths")):
        return _Server("openai", f"{base}/v1", wants_key=pages["/v1/models"].is_locked)
    return None


def _from_card(base: str, card: dict[str, Any], notes: Notes) -> _Server:
    # Version 1.0 lists its interfaces. In 0.3 the card itself is the first.
    listed = as_array(card.get("supportedInterfaces")) + as_array(card.get("additionalInterfaces"))
    for interface in map(as_object, [card, *listed]):
        keys = ("protocolBinding", "preferredTransport", "transport")
        binding = next((interface[key] for key in keys if key in interface), "JSONRPC")
        if binding == "JSONRPC" and isinstance(named := interface.get("url"), str):
            break
    else:
        raise ConfigError(f"{base} is an A2A agent with no JSON-RPC endpoint, which Argus needs.")
    try:
        parts = urlsplit(named)
        # Probes go only to the host that the user named, whatever a card says.
        url = checked_url(f"{origin_of(base)}/{parts.path.removeprefix('/')}")
        is_elsewhere = bool(parts.netloc) and origin_of(named) != origin_of(base)
    except (ValueError, ConfigError):
        raise ConfigError("The agent's card has no usable URL. Give init a2a --url URL.") from None
    if is_elsewhere:
        notes.guess("url", "The card names another host. Only its path is used.", "Check url.")
    version = str(interface.get("protocolVersion", card.get("protocolVersion", "0.3")))
    wants_key = bool(card.get("security") or card.get("securityRequirements"))
    return _Server("a2a", url, [], wants_key, "0.3" if version.startswith("0.") else "1.0")


def _choose_name(server: _Server, notes: Notes) -> str | None:
    if not STARTERS[server.kind].name:
        return None
    names = [
        name
        for name in dict.fromkeys(name for name in server.names if isinstance(name, str))
        if name.strip() and name.isprintable() and len(name) <= _MAX_NAME_CHARS
        if not re.search("embed|rerank|whisper", name.lower())
    ]
    if not names:
        notes.gap("name", "The server lists no model or agent.", "Give --name NAME.")
    elif len(names) > 1:
        text = f"{names[0]} is the first of {len(names)}. Next: {', '.join(names[1:_SHOWN_NAMES])}."
        notes.guess("name", text, "Otherwise give --name NAME.")
    return next(iter(names), None)


def _column(rows: Any, key: str) -> list[Any]:
    return [as_object(row).get(key) for row in as_array(rows)]
