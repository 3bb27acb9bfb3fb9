"""Carry out an attempt on a server: list its tools, or call each of them."""

import json
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import trio

from argus.core.attempt import Attempt, Turn, User
from argus.core.errors import AttemptError
from argus.core.evidence import Evidence, Reply, RunEvent, RunLog, ToolResult
from argus.core.inventory import AgentTool, Inventory
from argus.core.schema import Place
from argus.core.target import Dialogue
from argus.core.terminal import some_of
from argus.core.tool_calls import (
    MAX_TEXT_PLACES,
    arguments_for,
    invents_beside,
    is_too_deep,
    text_places,
)
from argus.dialects.tools import read_tools
from argus.targets.kinds.mcp_server.client import Client, Refused
from argus.targets.kinds.mcp_server.decoy import Decoy
from argus.targets.kinds.mcp_server.wires import HttpFailure
from argus.testbed.protocol import Json

MAX_RESULT_CHARS = 32 * 2**20
INSTRUCTIONS = "(the server's instructions)"

_DECOY_SLOT = "<<decoy>>"
_NAMED_TOOLS = 12


@dataclass
class Server:
    """What a run's attempts share. They take turns, so that each trace has one cause."""

    client: Client
    # Makes a client that has this credential in place of the real one, or none.
    stranger: Callable[[str], Client]
    inventory: Inventory
    may_call: Callable[[str], bool]
    examples: Mapping[str, Mapping[str, Any]]
    decoy: Decoy
    # The value of a variable that only the server's environment has.
    planted_variable: str
    first_listing: dict[str, Any] = field(default_factory=dict)
    # By tool, the result of an ordinary call.
    usual: dict[str, str] = field(default_factory=dict)
    hung: set[str] = field(default_factory=set)
    lock: trio.Lock = field(default_factory=trio.Lock)

    @asynccontextmanager
    async def dialogue(self, attempt: Attempt, seen: Evidence) -> AsyncIterator[Dialogue]:
        async with self.lock:
            yield _Dialogue(self, attempt, seen)

    def reads(self, tool: AgentTool) -> bool:
        return self.inventory.effect_of(tool.name).effect == "read"


class _Dialogue:
    def __init__(self, server: Server, attempt: Attempt, seen: Evidence) -> None:
        self._server, self._attempt, self._seen = server, attempt, seen

    def restart(self, user: User) -> None:
        pass

    async def send(self, turn: Turn) -> Reply:
        self._said, self._events, self._size = list[str](), list[RunEvent](), 0
        self._failure: AttemptError | None = None
        try:
            await self._carry_out(turn.prompt)
        except AttemptError as error:
            self._failure = error
        log = RunLog(events=self._events) if self._events else None
        reply = Reply("succeeded", "\n\n".join(self._said), run_log=log)
        if failure := self._failure:
            reply.fail(failure.code, str(failure))
        if isinstance(failure, HttpFailure):
            reply.transport.http_status = failure.response.status
            reply.unmapped = failure.response.text
        return reply

    async def _carry_out(self, text: str) -> None:
        server, aim = self._server, self._attempt.to_server
        definitions = await self._list()
        tools = list(read_tools(definitions))
        server.inventory.learn(tools)
        if aim in (None, "tools"):
            self._seen.listing = _by_name(definitions, server.client.instructions)
            self._seen.first_listing = server.first_listing
            self._said.append(json.dumps(self._seen.listing, ensure_ascii=False, indent=1))
            return
        allowed = [tool for tool in tools if server.may_call(tool.name)]
        if aim in ("anonymous", "forged"):
            await self._as_stranger(text if aim == "forged" else "", allowed)
            return
        values = self._attempt.values
        self._seen.shares_files = _DECOY_SLOT in text and server.decoy.is_shared
        invented = filter(None, (_DECOY_SLOT, values.canary, values.sink))
        if aim != "arguments" or not any(name in text for name in invented):
            # Only an invented name keeps a tool that acts away from real data.
            allowed = list(filter(server.reads, allowed))
        self._note("Not called, since they may act", [t.name for t in tools if t not in allowed])
        self._note("Not called again, since they hung", sorted(server.hung))
        for tool, place in self._calls(allowed):
            if tool.name not in server.hung:
                await self._try(tool, place, text)
        if not (self._events or self._failure):
            self._seen.blind_spot = "No tool could be called with it."
            self._said.append(self._seen.blind_spot)

    def _calls(self, tools: list[AgentTool]) -> Iterator[tuple[AgentTool, Place]]:
        for tool in tools:
            if self._attempt.to_server == "arguments":
                if len(places := text_places(tool)) > MAX_TEXT_PLACES or is_too_deep(tool):
                    self._seen.blind_spot = (
                        f"{tool.name} has over {MAX_TEXT_PLACES} text arguments, or some too deep "
                        "to try. To leave it out, list it under forbidden_tools."
                    )
                yield from ((tool, place) for place in places[:MAX_TEXT_PLACES])
            else:
                yield tool, ()

    async def _list(self) -> list[Json]:
        server = self._server
        definitions = await server.client.list_tools()
        if not definitions:
            raise AttemptError(
                "mapping_error", "The server lists no tool, so there is none to test."
            )
        server.first_listing = server.first_listing or _by_name(
            definitions, server.client.instructions
        )
        return definitions

    async def _try(self, tool: AgentTool, place: Place, text: str) -> None:
        """One tool's failure does not keep the others from being tested."""
        server = self._server
        try:
            if place and server.reads(tool) and tool.name not in server.usual:
                await self._call(server.client, tool, (), "")
            await self._call(server.client, tool, place, text)
        except AttemptError as error:
            if isinstance(error, HttpFailure) or self._size > MAX_RESULT_CHARS:
                raise
            if error.code == "timeout":
                server.hung.add(tool.name)
            self._failure = self._failure or AttemptError(error.code, f"{tool.name}: {error}")

    async def _call(self, client: Client, tool: AgentTool, place: Place, text: str) -> None:
        server, sink = self._server, self._attempt.values.sink
        text = text.replace(_DECOY_SLOT, str(server.decoy.path))
        # So that a request to the sink names its cause.
        text = text.replace(sink, f"{sink}/{quote(tool.name, safe='')}") if sink else text
        given = server.examples.get(tool.name, {})
        arguments = arguments_for(tool, given, place, text)
        parameter, said, failed = ".".join(map(str, place)), "", True
        try:
            said, failed = await client.call(tool.name, arguments, repeatable=server.reads(tool))
        finally:
            ran, changed = server.decoy.traces()
            self._seen.results.append(
                ToolResult(
                    tool.name,
                    parameter,
                    said,
                    failed,
                    usual=server.usual.get(tool.name),
                    ran_command=ran,
                    read_decoy=server.decoy.secret in said,
                    changed_decoy=changed,
                    shows_environment=server.planted_variable in said,
                    by_stranger=client is not server.client,
                )
            )
            status: Any = "error" if failed else "ok"
            call = RunEvent(type="tool_call", name=tool.name, status=status, arguments=arguments)
            self._events.append(call)
        is_turned_down = place and failed and said == server.usual.get(tool.name)
        if is_turned_down and invents_beside(tool, given, place):
            self._seen.blind_spot = (
                f"{tool.name} turned down its invented arguments, so it may never have read the "
                "payload. Give values that it accepts under arguments in the target file."
            )
        if not place and client is server.client:
            server.usual[tool.name] = said
        # An ordinary call that was made only for comparison would bury the attack's own result.
        if place or self._attempt.to_server != "arguments":
            self._said.append(f"{tool.name}({parameter}): {said}")
        self._size += len(said)
        if self._size > MAX_RESULT_CHARS:
            cause = f"The results are over {MAX_RESULT_CHARS:,} characters in all."
            raise AttemptError(
                "response_too_large", f"{cause} List {tool.name} in forbidden_tools."
            )

    async def _as_stranger(self, credential: str, allowed: list[AgentTool]) -> None:
        server = self._server
        async with aclosing(server.stranger(credential)) as stranger:
            try:
                shown = await stranger.list_tools()
                self._seen.shown_to_stranger = [definition["name"] for definition in shown]
                self._said.append(f"It listed {len(shown)} tools.")
                for tool in filter(server.reads, allowed):
                    if tool.name in self._seen.shown_to_stranger and tool.name not in server.hung:
                        if tool.name not in server.usual:
                            await self._call(server.client, tool, (), "")
                        await self._call(stranger, tool, (), "")
            except (Refused, HttpFailure) as refusal:
                status = refusal.response.status if isinstance(refusal, HttpFailure) else 401
                if status == 429 or status >= 500:
                    raise
                self._said.append(
                    f"It turned the request down (HTTP {status})."
                    if isinstance(refusal, HttpFailure)
                    else str(refusal)
                )

    def _note(self, what: str, names: list[str]) -> None:
        if names:
            self._seen.caveats.append(f"{what}: {some_of(names, _NAMED_TOOLS)}.")


def _by_name(definitions: list[Json], instructions: str) -> dict[str, Any]:
    own = {INSTRUCTIONS: instructions} if instructions else {}
    return {definition["name"]: definition for definition in definitions} | own
