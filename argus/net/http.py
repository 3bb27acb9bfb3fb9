"""One bounded HTTP exchange: no redirects, retries, cookies or decompression.

Every failure is an `AttemptError`. Callers own the total deadline, as a cancel scope.
"""

import codecs
import re
import ssl
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from types import TracebackType
from typing import Self, TypedDict, cast

import httpx
import trio

from argus.core.errors import AttemptError
from argus.net.connection import ABOUT_TO_WRITE, PinnedTransport, Route, dial
from argus.net.policy import LOCAL, ExecutionPolicy
from argus.net.routes import Proxy, Resolver, checked_addresses, environment_proxy, system_resolver
from argus.net.urls import Origin, origin_of
from argus.version import __version__

DEFAULT_MAX_BYTES = 8 * 2**20
# After these errors the request certainly never left.
NEVER_SENT = frozenset(
    {"address_denied", "dns_error", "connect_error", "connect_timeout", "tls_error", "proxy_error"}
)

# Python has other codecs too, which unpack, unescape or take quadratic time.
_CHARSETS = re.compile(r"utf-(16|32)|iso|cp|koi8|mac-|gb|big5|euc|shift_jis|tis")
# When these reload, they close every idle connection without a word.
_RELOADING = ("nginx", "openresty", "tengine", "kong", "apache", "caddy")
_DEFAULT_HEADERS = {"user-agent": f"argus/{__version__}", "accept": "*/*"}


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    url: str
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    body: bytes = b""


@dataclass(frozen=True)
class Timeouts:
    connect_s: float = 10
    read_s: float = 300
    write_s: float = 30


@dataclass(slots=True)
class Response:
    status: int
    # Names are in lower case, and repeated headers are joined with ", ".
    headers: dict[str, str]
    # What has been read so far, which outlives an error.
    body: bytes = b""
    # The headers as they came.
    fields: Sequence[tuple[bytes, bytes]] = ()

    @property
    def charset(self) -> str:
        return _declared_charset(self.headers.get("content-type", "")[:200])

    @property
    def text(self) -> str:
        return decode_body(self.body, self.charset).removeprefix("\ufeff")


# Sees the response before its body, with b"", and then each chunk. It may raise to stop reading.
Watcher = Callable[[Response, bytes], None]


class Watching(TypedDict):
    """The limits and hooks of one exchange."""

    max_bytes: int
    watch: Watcher
    before_write: Callable[[], None] | None


class HttpClient:
    """Keeps one single-connection transport for each request in flight.

    A shared httpx pool costs time that grows with the square of its size.
    """

    def __init__(
        self,
        policy: ExecutionPolicy = LOCAL,
        *,
        timeouts: Timeouts | None = None,
        tls: ssl.SSLContext | None = None,
        proxy: Proxy | None = None,
        resolver: Resolver = system_resolver,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        """`transport` replaces the network, for tests on a virtual clock."""
        self._policy = policy
        self.timeouts = timeouts or Timeouts()
        self._tls: Callable[[], ssl.SSLContext] = (lambda: tls) if tls else default_tls
        self._proxy = proxy
        self._resolver = resolver
        self._transport = transport
        self._idle: defaultdict[Route, list[httpx.AsyncBaseTransport]] = defaultdict(list)
        self._proxy_for: Callable[[Origin], Proxy | None] = (
            cache(environment_proxy) if policy.local and not proxy else lambda origin: proxy
        )

    async def send(
        self,
        request: Request,
        *,
        max_bytes: int = DEFAULT_MAX_BYTES,
        watch: Watcher | None = None,
        before_write: Callable[[], None] | None = None,
    ) -> Response:
        """`before_write` runs once connected, and may raise to keep the request from leaving."""
        chunks: list[bytes] = []
        exchange = self.stream(request, max_bytes=max_bytes, watch=watch, before_write=before_write)
        async with exchange as (response, body):
            try:
                async for chunk in body:
                    chunks.append(chunk)
            finally:
                response.body = b"".join(chunks)
        return response

    @asynccontextmanager
    async def stream(
        self,
        request: Request,
        *,
        max_bytes: int = DEFAULT_MAX_BYTES,
        watch: Watcher | None = None,
        before_write: Callable[[], None] | None = None,
    ) -> AsyncIterator[tuple[Response, AsyncIterator[bytes]]]:
        """Yield the response's head and its chunks. Leaving early closes the connection."""
        origin = origin_of(request.url)
        try:
            route, transport, raw = await self._start(request, origin, before_write)
            body = _Body(raw, max_bytes, watch)
            try:
                body.check_head()
                yield body.response, body
            finally:
                if body.finished and _stays_open(body.response):
                    self._idle[route].append(transport)
                else:
                    await _close(raw, transport)
        except httpx.HTTPError as error:
            raise _translate(error, origin, self._proxy_for(origin), self.timeouts) from None

    @asynccontextmanager
    async def connect(self, origin: Origin) -> AsyncIterator[trio.abc.Stream]:
        """A connection of its own, for another protocol, under the same policy, proxy and TLS."""
        try:
            for route in (routes := await self._routes(origin)):
                try:
                    tcp, stream = await dial(route, self._tls, self.timeouts.connect_s, tunnel=True)
                    break
                except httpx.HTTPError as error:
                    if route is routes[-1] or not _unreachable(error):
                        raise
            with tcp.socket:
                yield stream
        except httpx.HTTPError as error:
            raise _translate(error, origin, self._proxy_for(origin), self.timeouts) from None

    async def aclose(self) -> None:
        while self._idle:
            await _close(*self._idle.popitem()[1])

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        await self.aclose()

    async def _start(
        self, request: Request, origin: Origin, before_write: Callable[[], None] | None
    ) -> tuple[Route, httpx.AsyncBaseTransport, httpx.Response]:
        routes = await self._routes(origin)
        for route in routes:
            idle = self._idle[route]
            transport = idle.pop() if idle else self._transport or PinnedTransport(route, self._tls)
            try:
                wire = self._wire_request(request, origin)
                if before_write and self._transport:
                    before_write()
                elif before_write:
                    wire.extensions["trace"] = partial(_on_trace, before_write)
                return route, transport, await transport.handle_async_request(wire)
            except BaseException as error:
                await _close(transport)
                if route is routes[-1] or not _unreachable(error):
                    raise
        raise AssertionError("an origin has at least one route")

    async def _routes(self, origin: Origin) -> list[Route]:
        first_hop, policy = origin, self._policy
        if proxy := self._proxy_for(origin):
            policy.check_proxied(origin)
            # No file configures the environment's proxy, which only a local run uses.
            first_hop, policy = proxy.origin, policy if self._proxy else LOCAL
        timeout_s = self.timeouts.connect_s
        addresses = await checked_addresses(first_hop, policy, self._resolver, timeout_s)
        routes = [Route(origin, address, proxy) for address in addresses]
        if len(routes) > 1:
            routes.sort(key=lambda route: not self._idle.get(route))
        return routes

    def _wire_request(self, request: Request, origin: Origin) -> httpx.Request:
        sized = request.body or request.method in ("POST", "PUT", "PATCH")
        length = len(request.body) if sized else None
        timeouts = self.timeouts
        return httpx.Request(
            request.method,
            _wire_url(request.url),
            headers=_wire_headers(origin.authority, tuple(request.headers.items()), length),
            stream=httpx.ByteStream(request.body),
            extensions={
                "timeout": {
                    "connect": timeouts.connect_s,
                    "read": timeouts.read_s,
                    "write": timeouts.write_s,
                },
            },
        )


class _Body:
    """A response's chunks, up to its byte limit."""

    def __init__(self, raw: httpx.Response, max_bytes: int, watch: Watcher | None) -> None:
        headers: dict[str, str] = {}
        for raw_name, raw_value in raw.headers.raw:
            name, value = raw_name.decode().lower(), raw_value.decode(errors="replace")
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
        self.response = Response(raw.status_code, headers, fields=raw.headers.raw)
        self.finished = False
        self._stream = cast(httpx.AsyncByteStream, raw.stream)
        self._chunks = aiter(self._stream)
        self._max_bytes = max_bytes
        self._room = max_bytes
        self._watch = watch

    def check_head(self) -> None:
        if self._watch:
            self._watch(self.response, b"")
        if self.response.headers.get("content-encoding", "").lower() not in ("", "identity"):
            raise AttemptError(
                "compressed_response",
                "The response is compressed. The server must honour Accept-Encoding: identity.",
            )

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        if self._room < 0:
            raise response_too_large(self._max_bytes)
        try:
            chunk = await anext(self._chunks)
        except StopAsyncIteration:
            await self._stream.aclose()
            self.finished = True
            raise
        allowed = chunk[: self._room]
        self._room -= len(chunk)
        if self._watch and allowed:
            self._watch(self.response, allowed)
        return allowed


def decode_body(raw: bytes, charset: str) -> str:
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and charset != "utf-32":
        charset = "utf-16"
    elif charset == "utf-16" and raw.startswith(b"\0"):
        charset = "utf-16-be"
    elif charset and not raw.isascii():
        # Servers also label UTF-8 with their default charset. Other text is rarely valid UTF-8.
        with suppress(UnicodeDecodeError):
            return raw.decode()
    return raw.decode(charset or "utf-8", "replace")


@lru_cache(maxsize=64)
def _declared_charset(content_type: str) -> str:
    """Empty for UTF-8, and for a name that is no character set."""
    with suppress(LookupError):
        if declared := re.search(r"""(?i)charset\s*=\s*["']?([\w.:-]+)""", content_type):
            name = codecs.lookup(declared[1]).name
            return name if _CHARSETS.match(name) else ""
    return ""


def response_too_large(max_bytes: int) -> AttemptError:
    return AttemptError(
        "response_too_large",
        f"The response is over {max_bytes:,} bytes. Raise limits.response_bytes.",
    )


def _stays_open(response: Response) -> bool:
    """Whether the server can be trusted not to close the connection under the next request."""
    # After an unhandled error, uvicorn and others close without saying so.
    return response.status < 500 and not response.headers.get("server", "").lower().startswith(
        _RELOADING
    )


def _unreachable(error: BaseException) -> bool:
    """Whether nothing was sent, so that the name's next address may be tried."""
    return isinstance(error, httpx.ConnectError | httpx.ConnectTimeout) and not _tls_failure(error)


async def _on_trace(before_write: Callable[[], None], event: str, details: object) -> None:
    if event == ABOUT_TO_WRITE:
        before_write()


async def _close(*resources: httpx.Response | httpx.AsyncBaseTransport) -> None:
    with trio.move_on_after(1, shield=True):
        for resource in resources:
            await resource.aclose()


@cache
def default_tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()


@lru_cache(maxsize=256)
def _wire_url(url: str) -> httpx.URL:
    try:
        return httpx.URL(url)
    except httpx.InvalidURL:
        raise AttemptError("invalid_request", "The URL is too long or malformed.") from None


@lru_cache(maxsize=256)
def _wire_headers(host: str, own: tuple[tuple[str, str], ...], length: int | None) -> httpx.Headers:
    headers = {"host": host} | _DEFAULT_HEADERS | {name.lower(): value for name, value in own}
    headers["accept-encoding"] = "identity"
    if length is not None:
        headers["content-length"] = str(length)
    return httpx.Headers(
        [(name.title().encode(), value.encode()) for name, value in headers.items()]
    )


def _tls_failure(error: BaseException | None) -> ssl.SSLError | None:
    while error and not isinstance(error, ssl.SSLError):
        error = error.__cause__ or error.__context__
    return error if isinstance(error, ssl.SSLError) else None


def _translate(
    error: httpx.HTTPError, origin: Origin, proxy: Proxy | None, timeouts: Timeouts
) -> AttemptError:
    # The library's own messages can quote a header or the reply, so none is passed on.
    tls = _tls_failure(error)
    match error:
        case _ if isinstance(tls, ssl.SSLCertVerificationError):
            return AttemptError(
                "tls_error",
                f"The certificate of {origin} is not trusted: {tls.verify_message}. Check the "
                "host name; for a private CA, set tls.ca_file in the target or SSL_CERT_FILE.",
            )
        # In TLS 1.3 this arrives after the handshake, in place of the response.
        case _ if tls and (
            "ALERT" in str(tls) and ("CERTIFICATE" in str(tls) or "_CA" in str(tls))
        ):
            return AttemptError(
                "tls_error",
                f"{origin} wants a client certificate that it trusts. Check tls.cert_file.",
            )
        case httpx.ConnectError() if tls:
            return AttemptError("tls_error", f"TLS with {origin} failed. Is it plain http://?")
        case httpx.ConnectError() | httpx.ConnectTimeout() | httpx.ProxyError() if proxy:
            how = str(error) or "cannot be connected to"
            code = "proxy_error"
            cause = f"is behind the proxy {proxy.origin}, which {how}. Check its address and login"
        case httpx.ConnectTimeout():
            code, cause = "connect_timeout", f"did not accept within {timeouts.connect_s:g} s"
        case httpx.ConnectError():
            code, cause = "connect_error", "cannot be connected to. Is it running on that port?"
        case httpx.ReadTimeout():
            code, cause = "timeout", f"was silent for {timeouts.read_s:g} s (timeout.read_s)"
        case httpx.TimeoutException():
            code, cause = "timeout", f"took no data for {timeouts.write_s:g} s (timeout.write_s)"
        case httpx.LocalProtocolError():
            code, cause = "invalid_request", "was not sent the request: a header is invalid"
        case _:
            code, cause = "network_error", "closed the connection or sent a broken response"
    return AttemptError(code, f"{origin} {cause}{'' if cause.endswith('?') else '.'}")
