"""Post JSON to a model service, under the one retry policy, and word its failures."""

import random
from collections.abc import Awaitable, Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, TypeVar

import trio
from pydantic_core import to_json

from argus.core.errors import AttemptError
from argus.core.jsondata import decode_json, mend_surrogates
from argus.core.redaction import Redactor
from argus.core.terminal import one_line
from argus.net.http import HttpClient, Request, Response, Timeouts
from argus.net.urls import origin_of
from argus.providers.base import ProviderError
from argus.providers.failures import Failure, find_failure
from argus.providers.replies import Malformed

T = TypeVar("T")
# Told of each failure that will be retried, and of the seconds until then.
OnRetry = Callable[[ProviderError, float], object]

MAX_ATTEMPTS = 5
MAX_WAIT_S = 60
_FIRST_WAIT_S = 0.5
_TRANSIENT = {"dns_error", "connect_error", "connect_timeout", "network_error", "proxy_error"}


@dataclass(frozen=True)
class Service:
    name: str
    model: str
    url: str
    key: str = field(repr=False)
    # What a user sets to change the key, and the URL.
    key_setting: str
    url_setting: str
    timeout_s: float
    client: HttpClient | None

    def check_key(self, *, required: bool) -> None:
        if required and not self.key:
            raise ProviderError(
                f"No API key for {self.name}. Set {self.key_setting}.", code="missing_key"
            )
        if not (self.key.isascii() and self.key.isprintable()):
            raise ProviderError(
                f"The API key for {self.name} holds a line break or a character that no key has. "
                f"Set {self.key_setting} again.",
                code="bad_setting",
            )

    async def post(self, path: str, headers: Mapping[str, str], body: Any) -> Any:
        """Make one attempt: return the decoded reply, or raise `Failure` or `Malformed`."""
        headers = {"content-type": "application/json", "accept": "application/json", **headers}
        response = await self._send(Request("POST", self.url + path, headers, _encode(body)))
        try:
            data = decode_json(response.body)
        except ValueError:
            data = None
        if failure := find_failure(response, data, datetime.now(UTC)):
            raise failure
        if not isinstance(data, dict):
            raise Malformed("it is not a JSON object")
        return data

    async def retrying(
        self, attempt: Callable[[], Awaitable[T]], on_retry: OnRetry | None = None
    ) -> T:
        number = 0
        while True:
            number += 1
            try:
                return await attempt()
            except Malformed as error:
                failure = Failure("malformed", str(error))
            except Failure as error:
                failure = error
            if not failure.retry or number == MAX_ATTEMPTS:
                raise self._explain(failure, number)
            # Jitter, or a fleet that was refused together would come back together.
            backoff_s = _FIRST_WAIT_S * 2 ** (number - 1) * random.uniform(0.75, 1)
            wait_s = min(backoff_s if failure.wait_s is None else failure.wait_s, MAX_WAIT_S)
            if on_retry and wait_s:
                on_retry(self._explain(failure, 1), wait_s)
            await trio.sleep(wait_s)

    async def _send(self, request: Request) -> Response:
        # A connection that ends with its request cannot outlive the Trio run that opened it.
        timeouts = Timeouts(read_s=self.timeout_s + 1, write_s=self.timeout_s + 1)
        try:
            async with (
                nullcontext(self.client) if self.client else HttpClient(timeouts=timeouts) as client
            ):
                with trio.move_on_after(self.timeout_s):
                    return await client.send(request)
        except AttemptError as error:
            if error.code == "response_too_large":
                raise Malformed("it is too large") from None
            # A local server that is not running will not be in a few seconds either.
            absent = error.code == "connect_error" and origin_of(self.url).is_loopback
            retry = error.code in _TRANSIENT and not absent
            raise Failure("unavailable", str(error), retry=retry) from None
        raise Failure("unavailable", f"no answer within {self.timeout_s:g} s.")

    def _explain(self, failure: Failure, attempts: int) -> ProviderError:
        redactor = Redactor([self.key])
        # Masked before it is cut, or half a key could be left.
        detail = one_line(redactor.text(failure.detail), 300)
        who = f"{self.name} at {origin_of(self.url)}"
        notes = [f"HTTP {failure.status}"] if failure.status else []
        notes += [f"{attempts} attempts"] if attempts > 1 else []
        note = f" ({', '.join(notes)})" if notes else ""
        check_url = f"Check {self.url_setting}."
        match failure.code:
            # Services quote part of a wrong key, so their text is left out.
            case "auth" if self.key:
                line = f"{who} refused the API key{note}. Check {self.key_setting}."
            case "auth":
                line = f"{who} needs an API key{note}. Set {self.key_setting}."
            case "unknown_model":
                line = f'{who} has no model "{self.model}"{note}. Choose another. It said: {detail}'
            case "billing":
                line = f"{who} is out of credit{note}. Check the account. It said: {detail}"
            case "context_overflow":
                line = f'The conversation is too long for "{self.model}"{note}: {detail}'
            case "blocked":
                line = f"{who} blocked the prompt: {detail}. Reword it."
            case "malformed":
                line = f"{who} sent a reply that cannot be read: {detail}. {check_url}"
            case "rejected" if failure.status in (301, 302, 303, 307, 308, 404, 405):
                line = f"{who} has no API at that path{note}. {check_url}"
            case _ if not failure.status:
                line = f"{self.name} failed{note}: {detail}"
            case _:
                line = f"{who} failed{note}: {detail or 'it gave no reason.'}"
        line = one_line(redactor.text(line), 600)
        return ProviderError(line, code=failure.code, status=failure.status)


def _encode(body: Any) -> bytes:
    try:
        return to_json(body)
    except ValueError:
        return to_json(mend_surrogates(body))
