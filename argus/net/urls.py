"""Parse endpoint URLs once, into the parts that policy and sending need."""

import base64
import ipaddress
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

import httpx

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

_DEFAULT_PORTS = {"http": 80, "https": 443}
_PARTS = re.compile(r"([^:/?#]*://[^/?#]*)(.*)", re.DOTALL)


@dataclass(frozen=True)
class Origin:
    scheme: str
    host: str
    port: int
    # The host as an address, when it needs no lookup.
    address: Address | None

    @cached_property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == _DEFAULT_PORTS[self.scheme] else f"{host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        if self.address:
            return self.address.is_loopback or self.address.is_unspecified
        return self.host.rstrip(".").rpartition(".")[2] == "localhost"

    @cached_property
    def _text(self) -> str:
        return f"{self.scheme}://{self.authority}"

    def __str__(self) -> str:
        return self._text

    def __hash__(self) -> int:
        # Hashing an address is slow, and an origin is looked up several times for each request.
        return hash(self._text)


def split_url(url: str) -> tuple[Origin, str]:
    """Return the origin and all that follows it, or raise ValueError without quoting the URL."""
    parts = _PARTS.fullmatch(url)
    if not parts:
        raise ValueError("must be a full URL that starts with http:// or https://.")
    return _parse_origin(parts[1]), parts[2]


def basic_token(username: str, password: str) -> str:
    """A login, as Basic authentication sends it."""
    return base64.b64encode(f"{username}:{password}".encode()).decode()


def check_origin_url(url: str) -> str:
    if split_url(url.strip())[1] not in ("", "/"):
        raise ValueError("must be an origin with no path, such as https://host.example:8443.")
    return url.strip()


@lru_cache(maxsize=256)
def origin_of(url: str) -> Origin:
    return split_url(url)[0]


@lru_cache(maxsize=256)
def _parse_origin(text: str) -> Origin:
    if "@" in text:
        raise ValueError("must not hold a user name or password. Use auth with a secret reference.")
    try:
        url = httpx.URL(text)
        host = url.raw_host.decode()
    except (httpx.InvalidURL, UnicodeError):
        raise ValueError("has an invalid host or port.") from None
    if url.scheme not in _DEFAULT_PORTS:
        raise ValueError("must start with http:// or https://.")
    port = _DEFAULT_PORTS[url.scheme] if url.port is None else url.port
    if not re.fullmatch(r"[\w.:-]+", host) or not 0 < port < 65536:
        raise ValueError("has an invalid host or port.")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        address = None
    return Origin(url.scheme, host, port, address)
