"""Find the way to an origin: its proxy, and the addresses that the policy allows."""

import ipaddress
import re
import socket
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote

import trio

from argus.core.errors import AttemptError
from argus.net.policy import ExecutionPolicy
from argus.net.urls import Address, Origin, basic_token, origin_of

Resolver = Callable[[str, int], Awaitable[Sequence[Address]]]


@dataclass(frozen=True)
class Proxy:
    origin: Origin
    # For Basic authentication, or empty.
    token: str = field(default="", repr=False)

    @property
    def headers(self) -> list[tuple[str, str]]:
        return [("proxy-authorization", f"Basic {self.token}")] if self.token else []


def environment_proxy(origin: Origin) -> Proxy | None:
    """The proxy that the standard variables name for `origin`. Loopback never has one."""
    if origin.is_loopback:
        return None
    from urllib.request import getproxies_environment

    proxies = getproxies_environment()
    url = proxies.get(origin.scheme) or proxies.get("all")
    if not url or any(
        _exempts(entry, origin) for entry in proxies.get("no", "").replace(",", " ").split()
    ):
        return None
    scheme, _, rest = url.strip().rpartition("://")
    login, _, address = rest.rpartition("@")
    username, _, password = map(unquote, login.partition(":"))
    try:
        where = origin_of(f"{scheme or 'http'}://{address}")
    except ValueError as error:
        raise AttemptError("proxy_error", f"The proxy URL in the environment {error}") from None
    return Proxy(where, basic_token(username, password) if login else "")


def _exempts(entry: str, origin: Origin) -> bool:
    """An entry of `no_proxy` is *, a domain, an address or a range, and may have a port."""
    host, port = entry.lower(), ""
    if parts := re.fullmatch(r"(\[.*\]|[^:]*):([0-9]+)", host):
        host, port = parts.groups()
    if port not in ("", str(origin.port)):
        return False
    try:
        network = ipaddress.ip_network(re.sub(r"[\[\]]", "", host), strict=False)
    except ValueError:
        return host == "*" or f".{origin.host.rstrip('.')}".endswith(f".{host.strip('*.')}")
    return origin.address is not None and origin.address in network


async def system_resolver(host: str, port: int) -> Sequence[Address]:
    found = await trio.socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(ipaddress.ip_address(entry[4][0]) for entry in found))


async def checked_addresses(
    origin: Origin, policy: ExecutionPolicy, resolver: Resolver, timeout_s: float
) -> Sequence[Address]:
    """Look `origin` up and apply the policy. Connect only to these, never to the name again."""
    policy.check_origin(origin)
    addresses: Sequence[Address] = ()
    if origin.address:
        addresses = (origin.address,)
    else:
        try:
            with trio.fail_after(timeout_s):
                addresses = await resolver(origin.host, origin.port)
        except (OSError, UnicodeError, trio.TooSlowError):
            addresses = ()
    if not addresses:
        raise AttemptError(
            "dns_error",
            f"The name {origin.host} does not resolve. Check its spelling and your DNS.",
        )
    policy.check_addresses(origin, addresses)
    return addresses
