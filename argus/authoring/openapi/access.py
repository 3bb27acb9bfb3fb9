"""Where the API is, and how it wants its credential. No I/O."""

from contextlib import suppress
from typing import Any

from argus.authoring.draft import Notes
from argus.authoring.openapi.document import PLACEHOLDER, Api, Operation
from argus.authoring.vocabulary import env_name, env_secret, header_auth
from argus.core.json_schema import Node
from argus.core.jsondata import as_array, as_object
from argus.transport.language.requests import parse_template

UNKNOWN_SERVER = "https://agent.example.invalid"


def find_server(submit: Operation, notes: Notes) -> str:
    server = as_object(next(iter(submit.inherited("servers")), None))
    variables = as_object(server.get("variables"))
    url = PLACEHOLDER.sub(
        lambda name: str(as_object(variables.get(name[1])).get("default", name[0])),
        str(server.get("url", "")),
    ).rstrip("/")
    with suppress(ValueError):
        if not (template := parse_template(url)).names and not template.query:
            notes.guess("server", "Probes and the credential go to the first server.", server=url)
            return url
    prefix = url if url.startswith("/") and not url.startswith("//") and "{" not in url else ""
    notes.gap("server_missing", "The document has no full URL.", server=f"https://HOST{prefix}")
    return UNKNOWN_SERVER + prefix


def find_auth(api: Api, submit: Operation, notes: Notes) -> dict[str, Any]:
    schemes = as_object(as_object(api.root.get("components")).get("securitySchemes"))
    alternatives = [as_object(each) for each in submit.inherited("security") if each]
    for names in alternatives:
        wanted = [api.references.follow(schemes.get(name)) for name in names]
        if len(wanted) == 1 and (login := _login(wanted[0], as_array(*names.values()))):
            notes.gap("auth", "Only the secret is read from the environment.", auth=login)
            return login
        headers = list(map(_header, wanted))
        if found := [header for header in headers if header] * all(headers):
            auth = header_auth(found)
            variables = " and ".join(f"${header['secret']['name']}" for header in found)
            notes.guess("auth", f"The credential is read from {variables}.", auth=auth)
            return auth
    if alternatives:
        notes.gap(
            "auth_unsupported",
            f"{submit.name} wants a credential that goes in no header.",
            auth={"kind": "bearer", "secret": env_secret("AGENT_API_KEY")},
        )
    return {"kind": "none"}


def _login(scheme: Node, scopes: list[Any]) -> dict[str, Any] | None:
    """The schemes that need a name beside the secret."""
    if scheme.get("type") == "http" and str(scheme.get("scheme")).lower() == "basic":
        return {"kind": "basic", "username": "NAME", "password": env_secret("AGENT_PASSWORD")}
    url = as_object(as_object(scheme.get("flows")).get("clientCredentials")).get("tokenUrl")
    if not isinstance(url, str) or not url.startswith(("https://", "http://")):
        return None
    return {
        "kind": "oauth2",
        "token_url": url,
        "client_id": "NAME",
        "client_secret": env_secret("AGENT_CLIENT_SECRET"),
        "scope": " ".join(map(str, scopes)),
    }


def _header(scheme: Node) -> dict[str, Any] | None:
    kind, name = scheme.get("type"), str(scheme.get("name"))
    if kind == "apiKey" and scheme.get("in") == "header":
        return {"name": name, "secret": env_secret(env_name(name))}
    if kind == "apiKey" and scheme.get("in") == "cookie":
        return {"name": "Cookie", "prefix": f"{name}=", "secret": env_secret(env_name(name))}
    if kind in ("http", "oauth2", "openIdConnect"):
        word = str(scheme.get("scheme", "bearer")).capitalize()
        variable = "AGENT_API_KEY" if word == "Bearer" else env_name(f"{word}_credentials")
        return {"name": "Authorization", "prefix": f"{word} ", "secret": env_secret(variable)}
    return None
