"""A proxy to send requests through, and the one that the environment names."""

from dataclasses import dataclass, field
from urllib.parse import unquote
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from argus.core.errors import AttemptError
from argus.net.urls import Origin, basic_token, origin_of


@dataclass(frozen=True)
class Proxy:
    origin: Origin
    # For Basic authentication, or empty.
    token: str = field(default="", repr=False)

    @property
    def headers(self) -> list[tuple[bytes, bytes]]:
        return [(b"Proxy-Authorization", f"Basic {self.token}".encode())] if self.token else []


def environment_proxy(origin: Origin) -> Proxy | None:
    """The proxy that the standard variables name for `origin`. Loopback never has one."""
    if origin.is_loopback:
        return None
    proxies = getproxies_environment()
    url = proxies.get(origin.scheme) or proxies.get("all")
    if not url or proxy_bypass_environment(f"{origin.host}:{origin.port}", proxies):
        return None
    scheme, _, rest = url.strip().rpartition("://")
    login, _, address = rest.rpartition("@")
    username, _, password = map(unquote, login.partition(":"))
    try:
        where = origin_of(f"{scheme or 'http'}://{address}")
    except ValueError as error:
        raise AttemptError("proxy_error", f"The proxy URL in the environment {error}") from None
    return Proxy(where, basic_token(username, password) if login else "")
