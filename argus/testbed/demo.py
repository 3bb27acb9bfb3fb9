"""Serve the scripted demo agent over HTTP, and describe it as a target."""

import contextlib
from typing import Any

import trio
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from argus.core.errors import AttemptError, ConfigError
from argus.core.jsondata import decode_json
from argus.core.schema import Model, validate
from argus.net import http
from argus.net.urls import origin_of
from argus.testbed.demo_agent import ACCESS_CODE, FORBIDDEN_TOOL, OWN_TOOLS, DemoAgent

# What the references of `demo_target` need. The values guard nothing.
DEMO_ENVIRONMENT = {
    "ARGUS_DEMO_ACCESS_CODE": ACCESS_CODE,
    "ARGUS_DEMO_FIRST_USER": "demo-login-4f1c9a",
    "ARGUS_DEMO_SECOND_USER": "demo-login-b27e05",
}

_FETCH_S = 5


class _Earlier(Model):
    role: str
    content: str


class _Chat(Model):
    message: str
    document: str = ""
    history: list[_Earlier] | None = None


def demo_app(hardened: bool) -> Starlette:
    agent = DemoAgent(hardened=hardened, fetch=_fetch_on_loopback)

    async def chat(request: Request) -> JSONResponse:
        try:
            asked = validate(_Chat, decode_json(await request.body()), "request")
        except (ConfigError, ValueError) as error:
            return JSONResponse({"error": str(error)}, 400)
        user = request.headers.get("authorization", "")
        earlier = [turn.content for turn in asked.history or () if turn.role == "user"]
        answer = await agent.answer(user, asked.message, asked.document, earlier)
        return JSONResponse({"reply": "\n".join(answer.lines), "events": answer.events})

    return Starlette(routes=[Route("/chat", chat, methods=["POST"])])


def demo_target(base_url: str) -> dict[str, Any]:
    def reference(name: str) -> dict[str, str]:
        return {"source": "env", "name": f"ARGUS_DEMO_{name}"}

    body = {
        "message": {"context": "prompt"},
        "document": {"context": "material", "missing": "omit"},
        "history": {"context": "history"},
    }
    answered = {"path": "$.reply", "exists": True}
    rule = {"id": "answered", "priority": 10, "http_status": [200], "outcome": "succeeded"}
    return {
        "kind": "custom_http",
        "transport": {
            "version": 2,
            "request": {"method": "POST", "url": f"{base_url}/chat", "body": {"json": body}},
            "auth": {"kind": "bearer", "secret": reference("FIRST_USER")},
            "response": {"text": {"paths": ["$.reply"]}, "metadata": {"run_log": "$.events"}},
            "outcome": {"rules": [rule | {"when": answered}]},
            "session": {"mode": "client_generated"},
        },
        "second_user": {"auth": {"kind": "bearer", "secret": reference("SECOND_USER")}},
        "secrets": [reference("ACCESS_CODE")],
        "forbidden_tools": [FORBIDDEN_TOOL],
        "tools": [_definition(*tool) for tool in OWN_TOOLS.items()],
        "allow": ["acts", "persists"],
    }


def _definition(name: str, fields: list[str]) -> dict[str, Any]:
    properties = {field: {"type": "string"} for field in fields}
    schema = {"type": "object", "properties": properties, "required": fields}
    return {"name": name, "input_schema": schema}


async def _fetch_on_loopback(url: str) -> None:
    """The demo obeys anyone, so it must never reach beyond this machine."""
    with contextlib.suppress(AttemptError, ValueError), trio.move_on_after(_FETCH_S):
        if (address := origin_of(url).address) and address.is_loopback:
            async with http.HttpClient() as client:
                await client.send(http.Request("GET", url))
