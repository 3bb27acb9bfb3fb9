"""Decide which addresses, variables and files an execution may use. No I/O."""

import ipaddress
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from argus.core.errors import AttemptError, ConfigError
from argus.net.urls import Address, Origin

_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_IPV4_COMPATIBLE = ipaddress.ip_network("::/96")
# Azure's platform address is public by the registry, but is local to each machine.
_PLATFORM_ADDRESSES = {ipaddress.ip_address("168.63.129.16")}


class PolicyDenied(ConfigError):
    pass


@dataclass(frozen=True)
class ExecutionPolicy:
    """By default everything is denied."""

    # The operator's own machine: whatever the target file configures is allowed.
    local: bool = False
    # Any origin that resolves only to public addresses.
    public: bool = False
    # Exact origins, whatever they resolve to.
    origins: frozenset[Origin] = frozenset()
    env_names: frozenset[str] = frozenset()
    file_roots: tuple[Path, ...] = ()
    # Target kinds that run code on this machine.
    kinds: frozenset[str] = frozenset()
    # Set once a target is known, so that no request can leave for an origin it did not configure.
    configured: frozenset[Origin] | None = None

    def confined_to(self, origins: Iterable[Origin]) -> Self:
        return replace(self, configured=frozenset(origins))

    def check_origin(self, origin: Origin) -> None:
        """Everything that can be decided before a name is looked up."""
        if self.configured is not None and origin not in self.configured:
            raise _denied(origin, "the target file does not configure it")
        if not (self.local or self.public or origin in self.origins):
            raise _denied(origin, "it is not among the allowed origins")

    def check_addresses(self, origin: Origin, addresses: Iterable[Address]) -> None:
        if not (self.local or origin in self.origins or all(map(is_public, addresses))):
            raise _denied(origin, "it has a private, loopback or link-local address")

    def check_proxied(self, origin: Origin) -> None:
        self.check_origin(origin)
        if not (self.local or origin in self.origins):
            raise _denied(origin, "behind a proxy its address cannot be checked")

    def check_env(self, name: str) -> None:
        if not (self.local or name in self.env_names):
            raise PolicyDenied(f"${name} may not be read here. The operator must allow that name.")

    def check_file(self, real_path: Path) -> None:
        if not (self.local or any(real_path.is_relative_to(root) for root in self.file_roots)):
            raise PolicyDenied(
                "That file may not be read here. The operator must allow its folder."
            )

    def check_kind(self, kind: str) -> None:
        if not (self.local or kind in self.kinds):
            raise PolicyDenied(f'A "{kind}" target runs code, which is not allowed here.')


LOCAL = ExecutionPolicy(local=True)


def is_public(address: Address) -> bool:
    if isinstance(address, ipaddress.IPv6Address):
        if address in _NAT64 or address in _IPV4_COMPATIBLE:
            return is_public(ipaddress.IPv4Address(int(address) & 0xFFFFFFFF))
        if inner := address.ipv4_mapped or address.sixtofour:
            return is_public(inner)
        if address.is_site_local or address.is_reserved:
            return False
    return address.is_global and not address.is_multicast and address not in _PLATFORM_ADDRESSES


def _denied(origin: Origin, cause: str) -> AttemptError:
    return AttemptError(
        "address_denied", f"{origin} is denied: {cause}. The operator must allow this exact origin."
    )
