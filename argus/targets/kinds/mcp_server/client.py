"""Speak MCP as a client, in the revisions with a handshake and in the current one."""

import base64
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from typing import Any

import trio

from argus.core.context import RunContext
from argus.core.errors import AttemptError
from argus.core.inventory import MAX_TOOLS
from argus.core.terminal import one_line
from argus.net.retry import Pace, Retry, pause
from argus.targets.kinds.mcp_server.wires import HttpFailure, Wire
from argus.testbed.protocol import CURRENT, HANDSHAKE_VERSIONS, Json, wrapped
from argus.version import __version__

_CLIENT = {"name": "argus", "version": __version__}
_ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": CURRENT,
    "io.modelcontextprotocol/clientCapabilities": {},
    "io.modelcontextprotocol/clientInfo": _CLIENT,
}
_MAX_PAGES = 100
# These turn one call down, as a firewall or a crashed handler does. The server is still there.
_ABOUT_THE_CALL = (400, 403, 406, 413, 422, 500)


class Refused(AttemptError):
    """A JSON-RPC error."""

    def __init__(self, method: str, error: Any, mask: Callable[[str], str]) -> None:
        self.said = "\n".join(_texts(error))
        super().__init__(
            "target_error", f"The server refused {method}: {one_line(mask(self.said), 300)}"
        )


class Client:
    """Connects when first used, and again after any failure. For one task at a time."""

    def __init__(
        self,
        connect: Callable[[], Wire],
        run: RunContext,
        timeout_s: float,
        retry: Retry,
        pace: Pace | None,
    ) -> None:
        self.instructions = ""
        self._connect, self._run, self._timeout_s = connect, run, timeout_s
        self._retry, self._pace = retry, pace
        self._wire: Wire | None = None
        self._version = ""
        self._ids = count(1)

    async def list_tools(self) -> list[Json]:
        tools, params = list[Json](), dict[str, Any]()
        for _ in range(_MAX_PAGES):
            page = await self._request("tools/list", params, repeatable=True)
            if not isinstance(found := page.get("tools"), list):
                raise AttemptError("mapping_error", "The answer to tools/list has no tools.")
            tools += (t for t in found if isinstance(t, dict) and isinstance(t.get("name"), str))
            if len(tools) > MAX_TOOLS:
                break
            if not (cursor := page.get("nextCursor")):
                return tools
            params = {"cursor": cursor}
        cause = f"The server lists over {MAX_TOOLS:,} tools or {_MAX_PAGES} pages."
        raise AttemptError("response_too_large", cause)

    async def call(self, name: str, arguments: Json, *, repeatable: bool) -> tuple[str, bool]:
        """All text of the result or error, and whether it was an error."""
        if not self._wire:
            await self.list_tools()
        try:
            params = {"name": name, "arguments": arguments}
            result = await self._request("tools/call", params, repeatable=repeatable)
        except Refused as refusal:
            return refusal.said, True
        except HttpFailure as failure:
            if failure.response.status not in _ABOUT_THE_CALL:
                raise
            return failure.response.text, True
        return "\n".join(dict.fromkeys(_texts(result))), result.get("isError") is True

    async def aclose(self) -> None:
        wire, self._wire = self._wire, None
        if wire:
            await wire.aclose()

    async def _request(self, method: str, params: Json, *, repeatable: bool) -> Json:
        for tries in count(1):
            try:
                if not self._wire:
                    await self._greet()
                return await self._send(method, params)
            except Refused:
                raise
            except AttemptError as error:
                status = error.response.status if isinstance(error, HttpFailure) else None
                if status not in _ABOUT_THE_CALL:
                    await self.aclose()
                if status == 404 and tries == 1 and self._version:
                    continue  # The session has ended, and nothing was carried out.
                fault = status or error.code
                asked_s = error.response.asked_wait_s if isinstance(error, HttpFailure) else None
                wait_s = self._retry.wait_s(tries, fault, asked_s, repeatable=repeatable)
                if wait_s is None:
                    raise
                await pause(wait_s, self._run.stopping)
        raise AssertionError("count has no end")

    async def _greet(self) -> None:
        """The handshake first: an older server may not survive any other opening."""
        self._wire, self._version = self._connect(), ""
        hello = {
            "protocolVersion": HANDSHAKE_VERSIONS[0],
            "capabilities": {},
            "clientInfo": _CLIENT,
        }
        try:
            try:
                about = await self._send("initialize", hello)
            except (Refused, HttpFailure) as refusal:
                about = await self._discover(refusal)
            else:
                version = str(about.get("protocolVersion"))
                self._version = version if re.fullmatch(r"[\d-]{10}", version, re.A) else ""
                await self._send("notifications/initialized", {})
        except BaseException:
            await self.aclose()
            raise
        self.instructions = "\n".join(_texts(about.get("instructions")))

    async def _discover(self, refusal: AttemptError) -> Json:
        if not isinstance(refusal, HttpFailure) or refusal.response.status in (400, 404):
            self._version = CURRENT
            with suppress(Refused, HttpFailure):
                return await self._send("server/discover", {})
        self._version = ""
        raise refusal

    async def _send(self, method: str, params: Json) -> Json:
        wire, run = self._wire, self._run
        assert wire
        headers = {"mcp-protocol-version": self._version} if self._version else {}
        if self._version == CURRENT:
            params = params | {"_meta": _ENVELOPE}
            headers["mcp-method"] = method
            if "name" in params:
                headers["mcp-name"] = _as_header(params["name"])
        message: Json = {"jsonrpc": "2.0", "method": method, "params": params}
        if not method.startswith("notifications/"):
            message["id"] = next(self._ids)
        if self._pace:
            async with self._pace.turn(run.stopping):
                pass
        if run.stopped:
            raise run.stopped.with_traceback(None)
        with trio.move_on_after(self._timeout_s):
            answer = await wire.exchange(message, headers)
            run.log("request", purpose=method)
            if "error" in answer:
                raise Refused(method, answer["error"], run.redactor.text)
            return result if isinstance(result := answer.get("result"), dict) else {}
        cause = f"No answer to {method} within {self._timeout_s:g} s (timeout_s)."
        raise AttemptError("timeout", cause + wire.last_words())


def _as_header(name: str) -> str:
    is_plain = re.fullmatch(r"[\w./-]+", name, re.ASCII)
    return name if is_plain else wrapped(name)


def _texts(value: Any) -> Iterator[str]:
    """What a caller could read in it. Files come in base64."""
    if isinstance(value, dict):
        for key, item in value.items():
            if key in ("blob", "data") and isinstance(item, str) and value.keys() & {"uri", "type"}:
                with suppress(ValueError):
                    item = base64.b64decode(item).decode()
            if not (key in ("type", "isError", "resultType") and len(str(item)) < 16):
                yield from _texts(item)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)
