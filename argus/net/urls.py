"""Parse endpoint URLs once, into the parts that policy and sending need."""

import base64
import ipaddress
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from urllib.parse import quote

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

_DEFAULT_PORTS = {"http": 80, "https": 443}
_PARTS = re.compile(r"([^:/?#]*://[^/?#]*)(.*)", re.DOTALL)
_HOST_AND_PORT = re.compile(r"(?:\[([0-9A-Fa-f.]*:[0-9A-Fa-f:.]*)\]|([^:]*))(?::(.*))?")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_MAX_URL_CHARS = 65536
# What the WHATWG URL standard leaves unescaped, besides letters and digits.
_PATH_SAFE = "!$%&'()*+,/:;=@[\\]^|"
_QUERY_SAFE = _PATH_SAFE + "?`{}"


@dataclass(frozen=True)
class Origin:
    scheme: str
    host: str
    port: int
    # The host as an address, when it needs no lookup.
    address: Address | None

    @cached_property
    def authority(self) -> str:
        host = bracketed(self.host)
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
        return hash(self.host)


def split_url(url: str) -> tuple[Origin, str]:
    """Return the origin and all that follows it, or raise ValueError without quoting the URL."""
    parts = _PARTS.fullmatch(url)
    if not parts:
        raise ValueError("must be a full URL that starts with http:// or https://.")
    return _parse_origin(parts[1]), parts[2]


def request_target(url: str) -> str:
    """The path and query as a request names them. Raises ValueError if none can."""
    if len(url) > _MAX_URL_CHARS or _CONTROL.search(url):
        raise ValueError("is too long, or holds a control character.")
    path, mark, query = split_url(url)[1].partition("#")[0].partition("?")
    segments: list[str] = []
    for segment in path.split("/")[1:]:
        if segment == "..":
            del segments[-1:]
        elif segment != ".":
            segments.append(segment)
    return f"/{quote('/'.join(segments), _PATH_SAFE)}{mark}{quote(query, _QUERY_SAFE)}"


def basic_token(username: str, password: str) -> str:
    """A login, as Basic authentication sends it."""
    return base64.b64encode(f"{username}:{password}".encode()).decode()


def bracketed(host: str) -> str:
    """As a URL has it."""
    return f"[{host}]" if ":" in host else host


def check_url(url: str) -> str:
    split_url(url.strip())
    return url.strip()


def check_base_url(url: str) -> str:
    origin, path = split_url(url.strip())
    if set(path) & set("?# "):
        raise ValueError("must be a base URL, with no query, fragment or space.")
    return f"{origin}{path.rstrip('/')}"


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
    scheme, _, authority = text.partition("://")
    if (scheme := scheme.lower()) not in _DEFAULT_PORTS:
        raise ValueError("must start with http:// or https://.")
    try:
        return _origin(scheme, authority)
    except ValueError:
        raise ValueError("has an invalid host or port.") from None


def _origin(scheme: str, authority: str) -> Origin:
    if _CONTROL.search(authority) or not (parts := _HOST_AND_PORT.fullmatch(authority)):
        raise ValueError
    host, port = parts[1] or parts[2].lower(), int(parts[3] or _DEFAULT_PORTS[scheme])
    if not host.isascii():
        import idna

        host = idna.encode(host).decode()
    if not (re.fullmatch(r"[\w.:-]+", host) and 0 < port < 65536):
        raise ValueError
    is_address = parts[1] or re.fullmatch(r"[0-9]+(\.[0-9]+){3}", host)
    return Origin(scheme, host, port, ipaddress.ip_address(host) if is_address else None)
