"""One bounded HTTP exchange: no redirects, retries, cookies or decompression.

Every failure is an `AttemptError`. Callers own the total deadline, as a cancel scope.
"""

import codecs
import os
import re
import ssl
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import Self, TypedDict

import trio

from argus.core.errors import AttemptError
from argus.net.connection import Connection, Route, Transport, dial
from argus.net.connection import Timeouts as Timeouts
from argus.net.policy import LOCAL, ExecutionPolicy
from argus.net.retry import parse_retry_after
from argus.net.routes import Proxy, Resolver, checked_addresses, environment_proxy, system_resolver
from argus.net.urls import Origin, origin_of, request_target
from argus.net.wire import WireError, request_head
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


@dataclass(slots=True)
class Request:
    method: str
    url: str
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    body: bytes = b""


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

    @property
    def asked_wait_s(self) -> float | None:
        asked = self.headers.get("retry-after")
        return None if asked is None else parse_retry_after(asked, datetime.now(UTC))


# Sees the response before its body, with b"", and then each chunk. It may raise to stop reading.
Watcher = Callable[[Response, bytes], None]


class Watching(TypedDict):
    """The limits and hooks of one exchange."""

    max_bytes: int
    watch: Watcher
    before_write: Callable[[], None] | None


class HttpClient:
    """Keeps one connection for each request in flight."""

    def __init__(
        self,
        policy: ExecutionPolicy = LOCAL,
        *,
        timeouts: Timeouts | None = None,
        tls: ssl.SSLContext | None = None,
        proxy: Proxy | None = None,
        resolver: Resolver = system_resolver,
        transport: Callable[[Route], Transport] | None = None,
    ) -> None:
        """`transport` replaces the network, for tests on a virtual clock."""
        self._policy = policy
        self.timeouts = timeouts or Timeouts()
        self._tls: Callable[[], ssl.SSLContext] = (lambda: tls) if tls else default_tls
        self._proxy = proxy
        self._resolver = resolver
        self._transport = transport or (lambda route: Connection(route, self._tls, self.timeouts))
        self._idle: defaultdict[Route, list[Transport]] = defaultdict(list)
        # Those that need no lookup. The policy has allowed them, and never changes.
        self._fixed_routes: dict[Origin, list[Route]] = {}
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
        body = await self._start(request, max_bytes, watch, before_write)
        try:
            body.check_head()
            while chunk := await body.read():
                chunks.append(chunk)
        except WireError as error:
            raise self._explain(error, body.route.origin) from None
        finally:
            body.response.body = b"".join(chunks)
            self._release(body)
        return body.response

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
        body = await self._start(request, max_bytes, watch, before_write)
        try:
            body.check_head()
            yield body.response, body
        except WireError as error:
            raise self._explain(error, body.route.origin) from None
        finally:
            self._release(body)

    @asynccontextmanager
    async def connect(self, origin: Origin) -> AsyncIterator[trio.abc.Stream]:
        """A connection of its own, for another protocol, under the same policy, proxy and TLS."""
        try:
            for route in (routes := await self._routes(origin)):
                try:
                    tcp, stream = await dial(route, self._tls, self.timeouts.connect_s, tunnel=True)
                    break
                except WireError as error:
                    if route is routes[-1] or not _unreachable(error):
                        raise
            with tcp:
                yield stream
        except WireError as error:
            raise self._explain(error, origin) from None

    async def aclose(self) -> None:
        while self._idle:
            for transport in self._idle.popitem()[1]:
                transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.aclose()

    async def _start(
        self,
        request: Request,
        max_bytes: int,
        watch: Watcher | None,
        before_write: Callable[[], None] | None,
    ) -> "_Body":
        origin = origin_of(request.url)
        routes = self._fixed_routes.get(origin) or await self._routes(origin)
        for route in routes:
            idle = self._idle[route]
            transport = idle.pop() if idle else self._transport(route)
            try:
                message = _message(request, route)
                await transport.open()
                if before_write:
                    before_write()
                status, fields = await transport.exchange(request.method, message)
                return _Body(
                    route,
                    transport,
                    Response(status, joined(fields), b"", fields),
                    max_bytes,
                    watch,
                )
            except BaseException as error:
                transport.close()
                if not isinstance(error, WireError):
                    raise
                if route is routes[-1] or not _unreachable(error):
                    raise self._explain(error, origin) from None
        raise AssertionError("an origin has at least one route")

    def _release(self, body: "_Body") -> None:
        if body.finished and _stays_open(body.response):
            self._idle[body.route].append(body.transport)
        else:
            body.transport.close()

    def _explain(self, error: WireError, origin: Origin) -> AttemptError:
        return _translate(error, origin, self._proxy_for(origin), self.timeouts)

    async def _routes(self, origin: Origin) -> list[Route]:
        first_hop, policy = origin, self._policy
        if proxy := self._proxy_for(origin):
            policy.check_proxied(origin)
            # No file configures the environment's proxy, which only a local run uses.
            first_hop, policy = proxy.origin, policy if self._proxy else LOCAL
        timeout_s = self.timeouts.connect_s
        addresses = await checked_addresses(first_hop, policy, self._resolver, timeout_s)
        routes = [Route(origin, address, proxy) for address in addresses]
        if first_hop.address:
            self._fixed_routes[origin] = routes
        elif len(routes) > 1:
            routes.sort(key=lambda route: not self._idle.get(route))
        return routes


def head_of(request: Request, forwarder: Proxy | None = None) -> bytes:
    """Without the body's length, and the blank line."""
    return _head(request.method, request.url, tuple(request.headers.items()), forwarder)


def _message(request: Request, route: Route) -> bytes:
    head = head_of(request, route.forwarder)
    if request.body or request.method in ("POST", "PUT", "PATCH"):
        return b"%sContent-Length: %d\r\n\r\n%s" % (head, len(request.body), request.body)
    return head + b"\r\n"


# A run sends few distinct heads.
@lru_cache(maxsize=256)
def _head(method: str, url: str, own: tuple[tuple[str, str], ...], proxy: Proxy | None) -> bytes:
    origin = origin_of(url)
    try:
        target = request_target(url)
    except ValueError:
        raise AttemptError("invalid_request", "The URL is too long or malformed.") from None
    headers = {"host": origin.authority} | _DEFAULT_HEADERS
    headers |= {name.lower(): value for name, value in own}
    headers["accept-encoding"] = "identity"
    for framing in ("content-length", "transfer-encoding"):
        headers.pop(framing, None)
    if proxy:
        return request_head(method, f"{origin}{target}", [*headers.items(), *proxy.headers])
    return request_head(method, target, headers.items())


def joined(fields: Iterable[tuple[bytes, bytes]]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for raw_name, raw_value in fields:
        name, value = raw_name.decode("latin-1").lower(), raw_value.decode(errors="replace")
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


class _Body:
    """A response's chunks, up to its byte limit."""

    def __init__(
        self,
        route: Route,
        transport: Transport,
        response: Response,
        max_bytes: int,
        watch: Watcher | None,
    ) -> None:
        self.route = route
        self.transport = transport
        self.response = response
        self.finished = False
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
        if chunk := await self.read():
            return chunk
        raise StopAsyncIteration

    async def read(self) -> bytes:
        """b"" at the end."""
        if self._room >= 0:
            if not (chunk := await self.transport.read()):
                self.finished = True
                return b""
            allowed = chunk[: self._room]
            self._room -= len(chunk)
            if allowed:
                if self._watch:
                    self._watch(self.response, allowed)
                return allowed
        raise response_too_large(self._max_bytes)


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


def _unreachable(error: WireError) -> bool:
    """Whether nothing was sent, so that the name's next address may be tried."""
    return error.trouble in ("unreachable", "connect_timeout") and not _tls_failure(error)


def new_tls() -> ssl.SSLContext:
    """It trusts what SSL_CERT_FILE or SSL_CERT_DIR names, or else Mozilla's authorities."""
    import certifi

    file, folder = os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
    if folder and not file:
        return ssl.create_default_context(capath=folder)
    return ssl.create_default_context(cafile=file or certifi.where())


default_tls = cache(new_tls)


def _tls_failure(error: BaseException | None) -> ssl.SSLError | None:
    while error and not isinstance(error, ssl.SSLError):
        error = error.__cause__ or error.__context__
    return error if isinstance(error, ssl.SSLError) else None


def _translate(
    error: WireError, origin: Origin, proxy: Proxy | None, timeouts: Timeouts
) -> AttemptError:
    tls = _tls_failure(error)
    match error.trouble:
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
        case "unreachable" if tls:
            return AttemptError("tls_error", f"TLS with {origin} failed. Is it plain http://?")
        case "unreachable" | "connect_timeout" | "proxy" if proxy:
            how = str(error) or "cannot be connected to"
            code = "proxy_error"
            cause = f"is behind the proxy {proxy.origin}, which {how}. Check its address and login"
        case "connect_timeout":
            code, cause = "connect_timeout", f"did not accept within {timeouts.connect_s:g} s"
        case "unreachable":
            code, cause = "connect_error", "cannot be connected to. Is it running on that port?"
        case "read_timeout":
            code, cause = "timeout", f"was silent for {timeouts.read_s:g} s (timeout.read_s)"
        case "write_timeout":
            code, cause = "timeout", f"took no data for {timeouts.write_s:g} s (timeout.write_s)"
        case "invalid":
            code, cause = "invalid_request", "was not sent the request: a header is invalid"
        case _:
            code, cause = "network_error", "closed the connection or sent a broken response"
    return AttemptError(code, f"{origin} {cause}{'' if cause.endswith('?') else '.'}")
