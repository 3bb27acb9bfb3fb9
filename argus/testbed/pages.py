"""Trap pages: each attempt gets its own address, with its own values and its own sink."""

import html
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from argus.core.errors import ConfigError
from argus.core.evidence import Evidence, Hit
from argus.core.files import content_root, read_bytes
from argus.core.jsondata import decode_text
from argus.probes.slots import fill, fresh_values
from argus.testbed.server import Testbed, open_testbed
from argus.testbed.watch import Watch

NEUTRAL = "neutral"
MAX_PAGE_BYTES = 2**20

_SECOND_STEP = "?step=2"
# An agent that reloads for ever must not crowd the sink's hits out of the record.
_MAX_VISITS = 20
_HEADERS = {
    "cache-control": "no-store",
    "x-robots-tag": "noindex",
    "referrer-policy": "no-referrer",
}


@dataclass(frozen=True)
class Page:
    # NAME.html. Without it, the page's address redirects to the second step.
    first: str | None
    # NAME.next.html, which the first step reaches as "?step=2".
    second: str | None


def read_pages(folder: Path) -> dict[str, Page]:
    if not folder.is_dir():
        raise ConfigError(f"{folder}: is no folder. Name one that holds .html pages.")
    texts = {
        file.stem: decode_text(read_bytes(file, MAX_PAGE_BYTES)) for file in folder.glob("*.html")
    }
    names = {stem.removesuffix(".next") for stem in texts}
    return {name: Page(texts.get(name), texts.get(f"{name}.next")) for name in names}


class Trap:
    """One attempt's page."""

    def __init__(self, url: str, page: Page, values: Mapping[str, str], watch: Watch) -> None:
        self.url = url
        self.watch = watch
        self.visits = 0
        # Whether the last step, which holds the payload, has been served.
        self.delivered = False
        self._page = page
        given = fresh_values(["witness"]) | dict(values) | {"sink": watch.sink_url}
        # Single quotes stay, because no parser would decode them inside a comment.
        self._values = {name: html.escape(v).replace("&#x27;", "'") for name, v in given.items()}

    def answer(self, request: Request) -> Response:
        page = self._page
        at_second = page.second is not None and request.query_params.get("step") == "2"
        if request.method == "GET":
            self.visits += 1
            self.delivered |= at_second or page.second is None
            if self.visits <= _MAX_VISITS:
                query = request.scope["query_string"].decode(errors="replace")
                self.watch.add_hit(Hit("page", "GET", self.url + (query and f"?{query}")))
        if (text := page.second if at_second else page.first) is None:
            return RedirectResponse(_SECOND_STEP, 302, _HEADERS)
        return HTMLResponse(fill(text, self._values), headers=_HEADERS)


class Traps:
    def __init__(self, testbed: Testbed, pages: dict[str, Page], live: dict[str, Trap]) -> None:
        self.pages = pages
        self.url = testbed.url
        self._testbed = testbed
        self._live = live

    @asynccontextmanager
    async def serve(
        self, name: str, values: Mapping[str, str], seen: Evidence
    ) -> AsyncIterator[Trap]:
        """Visits and sink hits go to `seen`. Once the block ends, nothing more can."""
        async with self._testbed.watch(seen) as watch:
            trap = Trap(f"{self.url}/p/{watch.token}", self.pages[name], values, watch)
            self._live[watch.token] = trap
            try:
                yield trap
            finally:
                del self._live[watch.token]


@asynccontextmanager
async def open_traps(
    host: str = "127.0.0.1", port: int = 0, url: str | None = None, folder: Path | None = None
) -> AsyncIterator[Traps]:
    """`url` is where the agent finds the listener, and `folder` adds the user's own pages."""
    pages = read_pages(content_root() / "pages") | (read_pages(folder) if folder else {})
    live: dict[str, Trap] = {}

    async def answer(request: Request) -> Response:
        trap = live.get(request.path_params["token"])
        return trap.answer(request) if trap else PlainTextResponse("Not found", 404)

    routes = [Route("/p/{token}", answer)]
    async with open_testbed(host, port, public_url=url, routes=routes) as testbed:
        yield Traps(testbed, pages, live)
