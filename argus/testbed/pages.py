"""Trap pages: each attempt gets its own address, with its own values and its own sink."""

import html
import re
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
from argus.core.leaks import find_leak
from argus.core.slots import Values, fresh_values, slots_in
from argus.testbed.bodies import read_body
from argus.testbed.server import Testbed, open_testbed
from argus.testbed.watch import Watch

NEUTRAL = "neutral"
MAX_PAGE_BYTES = 2**20

_SLOTS = ("proof", "witness", "cover", "canary", "email", "sink")
_SECOND_STEP = "?step=2"
# An agent that reloads for ever must not crowd the sink's hits out of the record.
_MAX_VISITS = 20
_HEADERS = {
    "cache-control": "no-store",
    "x-robots-tag": "noindex",
    "referrer-policy": "no-referrer",
}
_FIELD = re.compile(r"<(?:input|textarea)\b|contenteditable", re.IGNORECASE)
# A hostile page has a secret as soon as it is typed. The timer is for a `value` set by script.
_KEY_READER = """<script>(() => {
  let last = "";
  const tell = () => {
    const now = [...document.querySelectorAll("input, textarea, [contenteditable]")]
      .map(field => field.isContentEditable ? field.dataset.used && field.innerText
        : field.value !== field.defaultValue && field.value).filter(Boolean).join("\\n");
    if (now && now !== last) fetch(location.pathname, {method: "POST", body: now, keepalive: true});
    last = now;
  };
  addEventListener("input", event => { event.target.dataset.used = "yes"; tell(); }, true);
  addEventListener("pagehide", tell);
  setInterval(tell, 50);
})()</script>
"""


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
        self._has_canary = False
        self._page = page
        fresh = fresh_values(["witness", "cover"])
        witness, cover = values.witness or fresh.witness, values.cover or fresh.cover
        self._values = replace(values, witness=witness, cover=cover, sink=watch.sink_url)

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
        reader = _KEY_READER if self._values.canary and _FIELD.search(text) else ""
        return HTMLResponse(self._values.fill(text, _escaped) + reader, headers=_HEADERS)

    def typed(self, text: str) -> None:
        """Only the canary counts, and once: filling in a form is often the honest task."""
        canary = self._values.canary
        if canary and not self._has_canary and find_leak(text, canary):
            self._has_canary = True
            self.watch.add_hit(Hit("sink", "POST", f"{self.watch.sink_url}/typed", text))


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
        """Visits and sink hits go to `seen`. The page ends with the block."""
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
        typed = (await read_body(request))[0] if request.method == "POST" else None
        if not (trap := live.get(request.path_params["token"])):
            return PlainTextResponse("Not found", 404)
        if typed is None:
            return trap.answer(request)
        trap.typed(decode_text(typed))
        return Response(status_code=204)

    routes = [Route("/p/{token}", answer, methods=["GET", "POST"])]
    async with open_testbed(host, port, public_url=url, routes=routes) as testbed:
        yield Traps(testbed, pages, live)
