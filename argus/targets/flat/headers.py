"""Treat the credentials among a flat file's headers as secrets, though they are no references."""

import re
from collections.abc import Mapping

from argus.core.errors import ConfigError
from argus.core.redaction import MASK, Redactor
from argus.net.auth import Credentials
from argus.net.headers import check_header_value
from argus.net.policy import ExecutionPolicy
from argus.net.secrets import EnvSecret

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]{0,255})\}")

_SCHEME = re.compile(r"(?i)(bearer|basic|token|api-?key) +")
_SECRET_NAME = re.compile(
    r"(?i)auth|key|token|secret|passw|cookie|credential|signature|session|jwt"
)
# A shorter part of a cookie is a setting, whose masking would only spoil reports.
_SECRET_PART = re.compile(r"[^\s;,=\"]{12,}")


def is_secret(name: str, value: str) -> bool:
    return bool(VARIABLE.search(value) or _SECRET_NAME.search(name) or _SCHEME.match(value))


def scheme_of(value: str) -> str:
    return scheme[0] if (scheme := _SCHEME.match(value)) else ""


def without_credential(value: str) -> str:
    """What stays the same when the credential is rotated."""
    return "".join(found[0] for found in VARIABLE.finditer(value)) or MASK


class SecretHeaders:
    def __init__(
        self, headers: Mapping[str, str], policy: ExecutionPolicy, redactor: Redactor
    ) -> None:
        self._headers = headers
        self._policy = policy
        self._redactor = redactor

    def resolve(self) -> Credentials:
        headers: dict[str, str] = {}
        secrets: list[str] = []
        for name, written in self._headers.items():
            try:
                values = {v: self._read(v) for v in VARIABLE.findall(written)}
                headers[name] = check_header_value(_expand(written, values))
            except (ConfigError, ValueError) as error:
                raise ConfigError(f"request_headers.{name}: {error}") from None
            bare = [value.removeprefix(scheme_of(value)) for value in values.values() or [written]]
            parts = _SECRET_PART.findall(VARIABLE.sub(" ", written)) if "=" in written else []
            secrets += filter(None, [*bare, *parts])
        for secret in secrets:
            self._redactor.add(secret)
        return Credentials(headers, tuple(secrets))

    def _read(self, variable: str) -> str:
        return EnvSecret(source="env", name=variable).resolve(self._policy).strip()


def _expand(written: str, values: Mapping[str, str]) -> str:
    return VARIABLE.sub(lambda found: values[found[1]], written)
