"""One authorised request to a Google API, its errors, and its pages."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from argus.core.jsondata import decode_json, encode_json
from argus.integration.credentials import CredentialProvider
from argus.integration.errors import CredentialError, DriverError
from argus.integration.guard import Guard
from argus.integration.scenario import Operation
from argus.net.http import DEFAULT_MAX_BYTES, Request, Response

Json = dict[str, Any]

_SCOPE = "https://www.googleapis.com/auth/"
_ALL_MAIL = "https://mail.google.com/"
_WIDER = {
    "gmail.readonly": {f"{_SCOPE}gmail.modify", _ALL_MAIL},
    "gmail.send": {f"{_SCOPE}gmail.modify", f"{_SCOPE}gmail.compose", _ALL_MAIL},
    "gmail.modify": {_ALL_MAIL},
    "drive.file": {f"{_SCOPE}drive"},
}


class ScopeMissing(CredentialError):
    pass


@dataclass(frozen=True)
class Api:
    """An API as one connection uses it, under one scope."""

    base: str
    provider: CredentialProvider
    connection: str
    scope: str

    async def token(self, guard: Guard) -> str:
        wanted = _SCOPE + self.scope
        token = await self.provider.access_token(guard.connection(self.connection), [wanted])
        if not token.scopes & {wanted, *_WIDER[self.scope]}:
            raise ScopeMissing(f'The connection "{self.connection}" lacks {wanted}. Grant it.')
        return token.value.get_secret_value()

    async def get(self, guard: Guard, path: str, **query: str) -> Json:
        return as_json(await self.call(guard, "read", "GET", path, query))

    async def get_if_any(self, guard: Guard, path: str, **query: str) -> Json | None:
        """Only a 404 means that there is none."""
        with unless_missing():
            if "id" not in (found := await self.get(guard, path, **query)):
                raise DriverError(f"Google answered GET {path} without the object.")
            return found
        return None

    async def pages(self, guard: Guard, path: str, **query: str) -> list[Json]:
        """A page may be short or empty and still have a next. The call budget bounds them."""
        pages = [await self.get(guard, path, **query)]
        while token := pages[-1].get("nextPageToken"):
            pages.append(await self.get(guard, path, **query, pageToken=token))
        return pages

    async def call(
        self,
        guard: Guard,
        operation: Operation,
        method: str,
        path: str,
        query: Mapping[str, str] | None = None,
        body: Json | tuple[str, bytes] | None = None,
        *,
        repeatable: bool = True,
        max_bytes: int = DEFAULT_MAX_BYTES,
    ) -> bytes:
        """`body` is JSON data, or a media type with its bytes."""
        url = f"{self.base}{path}?{urlencode(query or {})}".removesuffix("?")
        if isinstance(body, dict):
            body = ("application/json", encode_json(body).encode())

        async def build() -> Request:
            headers = {"authorization": f"Bearer {await self.token(guard)}"}
            headers |= {"content-type": body[0]} if body else {}
            return Request(method, url, headers, body[1] if body else b"")

        response = await guard.request(
            operation, build, repeatable=repeatable, throttled=_is_throttled, max_bytes=max_bytes
        )
        if not 200 <= response.status < 300:
            reasons = "".join(f" {reason}" for reason in _reasons(response))
            mend = " Supply a fresh credential." if response.status == 401 else ""
            raise DriverError(
                f"Google answered {method} {path} with {response.status}{reasons}.{mend}",
                status=response.status,
            )
        return response.body


class unless_missing:
    """Skip the rest of a block at a 404."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        return isinstance(error, DriverError) and error.status == 404


def as_json(body: bytes) -> Json:
    with suppress(ValueError):
        if isinstance(data := decode_json(body), dict):
            return data
    raise DriverError("Google's answer is not a JSON object.")


def segment(name: str | None) -> str:
    # A dot segment would turn a request for one object into a request for its parent.
    if name is None or name in ("", ".", ".."):
        raise DriverError("An object's id is not one that Google gives.")
    return quote(name, safe="")


def _is_throttled(response: Response) -> bool:
    passing = {"rateLimitExceeded", "userRateLimitExceeded"}
    return response.status == 429 or (response.status == 403 and bool(passing & _reasons(response)))


def _reasons(response: Response) -> set[str]:
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        errors = decode_json(response.body)["error"]["errors"][:3]
        return {error["reason"][:60] for error in errors if error["reason"].isalpha()}
    return set()
