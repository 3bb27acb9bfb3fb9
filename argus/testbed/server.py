"""One listener with the sink and the MCP server.

    async with open_testbed(port=8765) as testbed:
        async with testbed.watch(seen, exclusive=True) as watch:
            ...  # build the attempt, with watch.sink_url as its sink
            watch.mark([canary, email])
            await testbed.install(watch, tools)
            ...  # converse; hits and calls arrive in `seen`
            await watch.wait(2, until=proven)
        if watch.blind_spot: ...  # silence is no pass

Every attempt of a run takes a watch, even one that uses no tool: an exclusive attempt has the
agent to itself only if all the others wait here.
"""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.routing import BaseRoute, Route

from argus.core.attempt import Tool
from argus.core.evidence import Evidence
from argus.net.listener import listen
from argus.testbed.address import checked_public_url
from argus.testbed.attribution import Attribution
from argus.testbed.sink import Sink
from argus.testbed.tool_server import ToolServer
from argus.testbed.tools import Catalogue
from argus.testbed.watch import Watch

_MCP_PATHS = ("/mcp", "/mcp/", "/sse")


class Testbed:
    __test__ = False

    def __init__(self, public_url: str | None, settle_s: float) -> None:
        # Where the agent finds the listener.
        self.url = ""
        self._attribution = Attribution(settle_s)
        self._sink = Sink(self._attribution)
        self._tools = ToolServer(self._attribution, public_url)

    @property
    def mcp_url(self) -> str:
        """An agent is configured with it once."""
        return f"{self.url}/mcp"

    @property
    def sink_reached(self) -> bool:
        """Whether a request for any attempt has reached the sink."""
        return self._sink.reached

    @property
    def tools_reached(self) -> bool:
        """Whether any client has listed or called a tool."""
        return self._tools.reached

    @asynccontextmanager
    async def watch(self, seen: Evidence, *, exclusive: bool = False) -> AsyncIterator[Watch]:
        """Add an attempt's hits and calls to `seen` until the block ends.

        An exclusive attempt runs alone: the MCP server lists its tools, and calls that hold
        none of its values still count as its own.
        """
        watch = Watch(self.url, seen)
        async with self._attribution.admit(watch, exclusive=exclusive):
            if exclusive:
                # An agent that still holds the last attempt's list gets time to drop it.
                await self._tools.announce()
            yield watch

    async def install(self, watch: Watch, tools: Iterable[Tool]) -> None:
        """Lay the attempt's own tools over the decoys, before its first turn."""
        watch.catalogue = Catalogue(tools)
        await self._tools.announce()

    def routes(self) -> list[BaseRoute]:
        methods = ["GET", "POST", "DELETE"]
        return [
            *(Route(path, self._tools.handle, methods=methods) for path in _MCP_PATHS),
            Route("/s/{rest:path}", self._sink),
        ]


@asynccontextmanager
async def open_testbed(
    host: str = "127.0.0.1",
    port: int = 0,
    *,
    public_url: str | None = None,
    settle_s: float = 2.0,
    routes: Sequence[BaseRoute] = (),
) -> AsyncIterator[Testbed]:
    """`settle_s` is how long after its reply an agent may still act. `routes` are served too."""
    public_url = checked_public_url(public_url, host)
    testbed = Testbed(public_url, settle_s)
    async with listen(Starlette(routes=[*testbed.routes(), *routes]), host, port) as local_url:
        testbed.url = public_url or local_url
        yield testbed
