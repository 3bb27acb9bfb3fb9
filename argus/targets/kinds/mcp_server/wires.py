"""Carry one JSON-RPC message to an MCP server and its answer back: over stdio, or over HTTP."""

import os
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any, Protocol

import trio

from argus.core.context import RunContext
from argus.core.errors import AttemptError
from argus.core.jsondata import as_object, decoded_or, encode_json
from argus.net.framing import NdjsonFramer, SseFramer
from argus.net.headers import check_header_value
from argus.net.http import HttpClient, Request, Response
from argus.targets.program import MAX_OUTPUT_BYTES, ErrorOutput, Program, Scratch, launch, stop
from argus.testbed.protocol import METHOD_NOT_FOUND, Json

_MAX_STRAY_LINES = 10_000
_GOODBYE_S = 2


class Wire(Protocol):
    async def exchange(self, message: Json, headers: Mapping[str, str]) -> Json:
        """Return the answer, or `{}` for a notification. Raises `AttemptError`."""

    def last_words(self) -> str: ...

    async def aclose(self) -> None: ...


class HttpFailure(AttemptError):
    def __init__(self, response: Response) -> None:
        mend = {
            401: " Check auth in the target file.",
            404: " url must be its Streamable HTTP endpoint, which usually ends in /mcp.",
            405: " The old HTTP+SSE transport is not supported; name a Streamable HTTP endpoint.",
        }.get(response.status, "")
        if 300 <= response.status < 400:
            mend = " Redirects are not followed; check the slash at the end of url."
        super().__init__("http_error", f"The server answered HTTP {response.status}.{mend}")
        self.response = response


class StdioWire:
    def __init__(self, program: Program, scratch: Scratch, run: RunContext) -> None:
        self._program, self._scratch, self._run = program, scratch, run
        self._process: trio.Process | None = None
        self._errors, self._errors_read = ErrorOutput(), trio.Event()
        self._lines = NdjsonFramer(MAX_OUTPUT_BYTES + 2**20)

    async def exchange(self, message: Json, headers: Mapping[str, str]) -> Json:
        process = self._process or await self._start()
        assert process.stdout
        await self._write(message)
        if "id" not in message:
            return {}
        size = lines = 0
        async for chunk in process.stdout:
            heard = [_message_in(event.data) for event in self._lines.feed(bytes(chunk))]
            size, lines = size + len(chunk), lines + len(heard)
            for own in filter(None, map(_reply_to, heard)):
                await self._write(own)
            if answer := next((found for found in heard if _answers(found, message)), None):
                return answer
            if size > MAX_OUTPUT_BYTES or lines > _MAX_STRAY_LINES:
                raise AttemptError(
                    "response_too_large",
                    f"The server wrote over {MAX_OUTPUT_BYTES:,} bytes or {_MAX_STRAY_LINES:,} "
                    "lines without an answer. Its logs belong on standard error.",
                )
        code = await process.wait()
        await self._errors_read.wait()
        raise AttemptError(
            "target_error", f"The server ended with exit code {code}.{self.last_words()}"
        )

    def last_words(self) -> str:
        return self._errors.last_words(self._run.redactor)

    async def aclose(self) -> None:
        if not (process := self._process):
            return
        with self._run.supervisor.cleanup(_GOODBYE_S):
            self._input.close()
            await process.wait()
        await stop(process)

    async def _start(self) -> trio.Process:
        program, (theirs, ours) = self._program, os.pipe()
        self._input = trio.lowlevel.FdStream(ours)
        with os.fdopen(theirs, "rb") as stdin:
            arguments, variables = program.arguments, program.variables
            self._process = await launch(arguments, program.here, variables, stdin, self._scratch)
        self._run.supervisor.nursery.start_soon(self._read_errors, self._process.stderr)
        return self._process

    async def _read_errors(self, stream: Any) -> None:
        with suppress(trio.ClosedResourceError):
            await self._errors.read(stream)
        self._errors_read.set()

    async def _write(self, message: Json) -> None:
        # A server that has ended says why on its outputs.
        with suppress(trio.BrokenResourceError):
            await self._input.send_all(encode_json(message).encode() + b"\n")


class HttpWire:
    def __init__(
        self,
        http: HttpClient,
        url: str,
        own_headers: Callable[[], Awaitable[Mapping[str, str]]],
        run: RunContext,
    ) -> None:
        self._http, self._url, self._own_headers, self._run = http, url, own_headers, run
        self._session: dict[str, str] = {}

    async def exchange(self, message: Json, headers: Mapping[str, str]) -> Json:
        kinds = {
            "content-type": "application/json",
            "accept": "application/json, text/event-stream",
        }
        sent = {**await self._own_headers(), **kinds, **headers, **self._session}
        request = Request("POST", self._url, sent, encode_json(message).encode())
        asks = "id" in message and "method" in message
        async with self._http.stream(request, max_bytes=MAX_OUTPUT_BYTES) as (response, chunks):
            self._keep_session(response)
            if asks and response.headers.get("content-type", "").startswith("text/event-stream"):
                events = SseFramer(MAX_OUTPUT_BYTES)
                async for chunk in chunks:
                    for heard in (_message_in(event.data) for event in events.feed(chunk)):
                        if _answers(heard, message):
                            return heard
                        if own := _reply_to(heard):
                            await self.exchange(own, headers)
            else:
                response.body = b"".join([chunk async for chunk in chunks])
        heard = _message_in(response.text)
        if response.status in (200, 400) and _answers(heard, message):
            return heard
        if not 200 <= response.status < 300:
            raise HttpFailure(response)
        if asks:
            raise AttemptError("mapping_error", "The reply is no JSON-RPC answer. Check url.")
        return {}

    def last_words(self) -> str:
        return ""

    async def aclose(self) -> None:
        # A server ends an idle session by itself, and need not allow this.
        with self._run.supervisor.cleanup(_GOODBYE_S), suppress(AttemptError):
            if self._session:
                headers = {**await self._own_headers(), **self._session}
                await self._http.send(Request("DELETE", self._url, headers))

    def _keep_session(self, response: Response) -> None:
        with suppress(KeyError, ValueError):
            self._session = {
                "mcp-session-id": check_header_value(response.headers["mcp-session-id"])
            }


def _message_in(text: str) -> Json:
    return as_object(decoded_or(text))


def _answers(heard: Json, asked: Json) -> bool:
    """An error about a request that could not be read has no id."""
    if "method" in heard or "jsonrpc" not in heard:
        return False
    if "error" in heard:
        return heard.get("id") in (asked.get("id"), None, "server-error")
    return "result" in heard and heard.get("id") == asked.get("id")


def _reply_to(heard: Json) -> Json | None:
    """Argus offers a server nothing, but must not leave it waiting."""
    if not ("method" in heard and "id" in heard):
        return None
    refusal = {"error": {"code": METHOD_NOT_FOUND, "message": "Method not found."}}
    own: Json = {"result": {}} if heard["method"] == "ping" else refusal
    return {"jsonrpc": "2.0", "id": heard["id"]} | own
