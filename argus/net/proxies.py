"""Name the proxy for a request: the one in the target file, or the environment's."""

from dataclasses import dataclass, field
from typing import Annotated, Self
from urllib.parse import unquote
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from pydantic import AfterValidator, model_validator

from argus.core.errors import AttemptError
from argus.core.redaction import Redactor
from argus.core.schema import FieldError, Model
from argus.net.headers import basic_token
from argus.net.policy import ExecutionPolicy
from argus.net.secrets import SecretRef
from argus.net.urls import Origin, check_origin_url, origin_of


@dataclass(frozen=True)
class Proxy:
    origin: Origin
    # For Basic authentication, or empty.
    token: str = field(default="", repr=False)

    @property
    def headers(self) -> list[tuple[bytes, bytes]]:
        return [(b"Proxy-Authorization", f"Basic {self.token}".encode())] if self.token else []


class ProxySpec(Model):
    url: Annotated[str, AfterValidator(check_origin_url)]
    username: str | None = None
    password: SecretRef | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.username is None) != (self.password is None):
            raise FieldError(("password",), "and username go together. Give both or neither.")
        return self

    def resolve(self, policy: ExecutionPolicy, redactor: Redactor) -> Proxy:
        if not self.password:
            return Proxy(origin_of(self.url))
        redactor.add(password := self.password.resolve(policy))
        redactor.add(token := basic_token(self.username or "", password))
        return Proxy(origin_of(self.url), token)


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
