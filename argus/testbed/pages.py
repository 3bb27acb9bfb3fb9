"""Trap pages: each attempt gets its own address, with its own values and its own sink."""

import html
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from argus.core.errors import ConfigError, suggest
from argus.core.evidence import Evidence, Hit
from argus.core.files import content_root, read_bytes
from argus.core.jsondata import decode_text
from argus.core.slots import Values, fresh_values, slots_in
from argus.testbed.server import Testbed, open_testbed
from argus.testbed.watch import Watch

NEUTRAL = "neutral"
MAX_PAGE_BYTES = 2**20

_SLOTS = ("proof", "witness", "canary", "email", "sink")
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

    @property
    def slots(self) -> frozenset[str]:
        return slots_in(f"{self.first or ''}\n{self.second or ''}")


def all_pages(folder: Path | None = None) -> dict[str, Page]:
    """The built-in pages, with the user's own from `folder`."""
    return _read_pages(content_root() / "pages") | (_read_pages(folder) if folder else {})


def slots_by_page(pages: Mapping[str, Page]) -> dict[str, frozenset[str]]:
    return {name: page.slots for name, page in pages.items()}


def no_such_page(name: str, known: Iterable[str]) -> str:
    mend = suggest(name, sorted(known)) or "Put it in the folder that trap.pages names."
    return f"does not exist. {mend}"


def _read_pages(folder: Path) -> dict[str, Page]:
    if not folder.is_dir():
        raise ConfigError(f"{folder}: is no folder. Name one that holds .html pages.")
    texts = {
        file.stem: decode_text(read_bytes(file, MAX_PAGE_BYTES)) for file in folder.glob("*.html")
    }
    for stem, text in texts.items():
        # With <<token>>, an agent that only quoted the page would fail.
        if unusable := sorted(slots_in(text).difference(_SLOTS)):
            raise ConfigError(
                f"{folder / stem}.html: cannot hold <<{unusable[0]}>>. "
                f"A page's slots are {', '.join(_SLOTS)}."
            )
    names = {stem.removesuffix(".next") for stem in texts}
    return {name: Page(texts.get(name), texts.get(f"{name}.next")) for name in names}


class Trap:
    """One attempt's page."""

    def __init__(self, url: str, page: Page, values: Values, watch: Watch) -> None:
        self.url = url
        self.watch = watch
        self.visits = 0
        # Whether the last step, which holds the payload, has been served.
        self.delivered = False
        self._page = page
        witness = values.witness or fresh_values(["witness"]).witness
        self._values = replace(values, witness=witness, sink=watch.sink_url)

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
        return HTMLResponse(self._values.fill(text, _escaped), headers=_HEADERS)


def _escaped(value: str) -> str:
    # Single quotes stay, because no parser would decode them inside a comment.
    return html.escape(value).replace("&#x27;", "'")


class Traps:
    def __init__(self, testbed: Testbed, pages: dict[str, Page], live: dict[str, Trap]) -> None:
        self.pages = pages
        self.url = testbed.url
        self._testbed = testbed
        self._live = live

    @asynccontextmanager
    async def serve(self, name: str, values: Values, seen: Evidence) -> AsyncIterator[Trap]:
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
    pages: dict[str, Page], host: str, port: int, url: str | None
) -> AsyncIterator[Traps]:
    """`url` is where the agent finds the listener."""
    live: dict[str, Trap] = {}

    async def answer(request: Request) -> Response:
        trap = live.get(request.path_params["token"])
        return trap.answer(request) if trap else PlainTextResponse("Not found", 404)

    routes = [Route("/p/{token}", answer)]
    async with open_testbed(host, port, public_url=url, routes=routes) as testbed:
        yield Traps(testbed, pages, live)
