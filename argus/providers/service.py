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
from argus.providers.base import ErrorCode, ProviderError
from argus.providers.failures import Failure, find_failure
from argus.providers.replies import Malformed

T = TypeVar("T")
# Told of each failure that will be retried, and of the seconds until then.
OnRetry = Callable[[ProviderError, float], object]

MAX_ATTEMPTS = 5
MAX_WAIT_S = 60
_FIRST_WAIT_S = 0.5
_WRONG_PATH = (301, 302, 303, 307, 308, 404, 405)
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
    advice: Mapping[ErrorCode, str] = field(default_factory=dict)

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

    async def post(self, path: str, headers: Mapping[str, str], body: bytes) -> Any:
        """Make one attempt: return the decoded reply, or raise `Failure` or `Malformed`."""
        headers = {"content-type": "application/json", "accept": "application/json", **headers}
        response = await self._send(Request("POST", self.url + path, headers, body))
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
            origin = origin_of(self.url)
            absent = error.code == "connect_error" and origin.is_loopback
            retry = error.code in _TRANSIENT and not absent
            detail = str(error).replace(f"{origin} ", "it ")
            raise Failure("unavailable", detail, retry=retry) from None
        raise Failure("unavailable", f"no answer within {self.timeout_s:g} s.")

    def _explain(self, failure: Failure, attempts: int) -> ProviderError:
        cause, mend = self._cause_and_mend(failure)
        notes = [f"HTTP {failure.status}"] if failure.status else []
        notes += [f"{attempts} attempts"] if attempts > 1 else []
        line = f"{self.name} at {origin_of(self.url)} {cause}"
        line += f" ({', '.join(notes)})" if notes else ""
        redactor = Redactor([self.key])
        # Services quote part of a wrong key, which no redactor would know.
        if failure.code != "auth" and failure.detail.strip():
            # Masked before it is cut, or half a key could be left.
            line += f": {one_line(redactor.text(failure.detail), 300)}"
        line += "" if line.endswith((".", "?", "!")) else "."
        line = redactor.text(f"{line} {self.advice.get(failure.code, mend)}")
        return ProviderError(one_line(line, 700), code=failure.code, status=failure.status)

    def _cause_and_mend(self, failure: Failure) -> tuple[str, str]:
        match failure.code:
            case "auth" if self.key:
                return "refused the API key", f"Check {self.key_setting}."
            case "auth":
                return "needs an API key", f"Set {self.key_setting}."
            case "unknown_model":
                return f'has no model "{self.model}"', "Choose another model."
            case "billing":
                return "refused for lack of credit", "Check the account's billing."
            case "rate_limit":
                return "is limiting requests", "Wait, or send fewer at once."
            case "context_overflow":
                return f'cannot fit the conversation into "{self.model}"', "Shorten it."
            case "blocked":
                return "blocked the prompt", "Reword it."
            case "malformed":
                return "sent a reply that cannot be read", f"Check {self.url_setting}."
            case "rejected" if failure.status in _WRONG_PATH:
                return "refused the request", f"Check the path in {self.url_setting}."
            case "rejected":
                return "refused the request", ""
        return "failed", ""


def json_bytes(body: Any) -> bytes:
    # Several times as fast as the standard library, on a transcript that is sent every turn.
    try:
        return to_json(body)
    except ValueError:
        return to_json(mend_surrogates(body))
