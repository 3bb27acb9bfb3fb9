"""Find the addresses at which the policy lets an origin be reached."""

import ipaddress
import socket
from collections.abc import Awaitable, Callable, Sequence

import trio

from argus.core.errors import AttemptError
from argus.net.policy import ExecutionPolicy
from argus.net.urls import Address, Origin

Resolver = Callable[[str, int], Awaitable[Sequence[Address]]]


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
