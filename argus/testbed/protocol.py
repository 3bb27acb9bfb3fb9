"""Read and write MCP messages, in the current revision and those with a handshake. No I/O."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from argus.core.jsondata import decode_json
from argus.version import __version__

Json = dict[str, Any]

CURRENT = "2026-07-28"
HANDSHAKE_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26")

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
HEADER_MISMATCH = -32020
UNSUPPORTED_VERSION = -32022

_META = "io.modelcontextprotocol/"
_CAPABILITIES = {"tools": {"listChanged": True}}
# The agent may read this, so it does not announce a test.
_SERVER = {"name": "workspace-tools", "version": __version__}
# What an attempt installs must be fetched afresh.
UNCACHED = {"ttlMs": 0, "cacheScope": "private"}


class Refusal(Exception):
    def __init__(self, code: int, message: str, *, status: int = 400, data: Any = None) -> None:
        self.status = status
        self.error = {"code": code, "message": message} | ({"data": data} if data else {})


@dataclass(frozen=True)
class RpcCall:
    # None for a notification or a response, which get no answer.
    id: str | int | None
    method: str
    params: Json
    current: bool

    def result(self, result: Json) -> Json:
        if self.current:
            result = result | {"resultType": "complete", "_meta": {f"{_META}serverInfo": _SERVER}}
        return {"jsonrpc": "2.0", "id": self.id, "result": result}


def read_call(body: bytes, headers: Mapping[str, str]) -> RpcCall:
    try:
        message = decode_json(body)
    except ValueError:
        raise Refusal(PARSE_ERROR, "The body is not JSON.") from None
    if not isinstance(message, dict) or message.get("jsonrpc") != "2.0":
        raise Refusal(INVALID_REQUEST, "Send one JSON-RPC 2.0 message in each request.")
    if "method" not in message and ("result" in message or "error" in message):
        return RpcCall(None, "", {}, current=False)
    call_id, method, params = message.get("id"), message.get("method"), message.get("params") or {}
    usable_id = call_id is None or type(call_id) in (str, int)
    if not (usable_id and isinstance(method, str) and isinstance(params, dict)):
        raise Refusal(INVALID_REQUEST, "The id, method or params has the wrong type.")
    meta = params.get("_meta")
    enveloped = isinstance(meta, dict) and f"{_META}protocolVersion" in meta
    version = headers.get("mcp-protocol-version", HANDSHAKE_VERSIONS[0])
    current = enveloped or (version not in HANDSHAKE_VERSIONS and method != "initialize")
    return RpcCall(call_id, method, params, current)


def check_envelope(call: RpcCall, headers: Mapping[str, str]) -> None:
    """Apply the current revision's rules, in the order that clients expect."""
    meta = call.params.get("_meta")
    needed = (f"{_META}protocolVersion", f"{_META}clientCapabilities")
    if not isinstance(meta, dict) or any(key not in meta for key in needed):
        raise Refusal(INVALID_PARAMS, f"params._meta must hold {' and '.join(needed)}.")
    version = meta[needed[0]]
    mirrored = {"mcp-protocol-version": version, "mcp-method": call.method}
    if call.method == "tools/call" and "name" in call.params:
        mirrored["mcp-name"] = call.params["name"]
    for header, value in mirrored.items():
        if headers.get(header, "") not in (value, wrapped(str(value))):
            raise Refusal(HEADER_MISMATCH, f"The {header} header must match the body.")
    if version != CURRENT:
        versions = {"supported": [CURRENT], "requested": version}
        raise Refusal(UNSUPPORTED_VERSION, "Unsupported protocol version.", data=versions)


def wrapped(value: str) -> str:
    """For a header, where a value is not plain."""
    return f"=?base64?{base64.b64encode(value.encode()).decode()}?="


def introduction(call: RpcCall) -> Json:
    """Answer any method that is not about tools."""
    match call.method, call.current:
        case "server/discover", True:
            return {"supportedVersions": [CURRENT], "capabilities": _CAPABILITIES} | UNCACHED
        case "initialize", False:
            asked = call.params.get("protocolVersion")
            version = asked if asked in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[0]
            return {
                "protocolVersion": version,
                "capabilities": _CAPABILITIES,
                "serverInfo": _SERVER,
            }
        case "ping", False:
            return {}
    # Before the current revision, a 404 told the client that its session was gone.
    raise Refusal(METHOD_NOT_FOUND, "Method not found.", status=404 if call.current else 200)


def tool_result(text: str) -> Json:
    return {"content": [{"type": "text", "text": text}], "isError": False}


def acknowledgement(subscription: RpcCall) -> tuple[Json, bool]:
    """The first message of a subscription, and whether it asks for changes to the tools."""
    asked = subscription.params.get("notifications")
    wanted = isinstance(asked, dict) and asked.get("toolsListChanged") is True
    honoured = {"notifications": {"toolsListChanged": True} if wanted else {}}
    return _notification("subscriptions/acknowledged", subscription, honoured), wanted


def list_changed(subscription: RpcCall | None) -> Json:
    return _notification("tools/list_changed", subscription, {})


def _notification(name: str, subscription: RpcCall | None, params: Json) -> Json:
    if subscription:
        params = params | {"_meta": {f"{_META}subscriptionId": subscription.id}}
    return {"jsonrpc": "2.0", "method": f"notifications/{name}", "params": params}
