"""Post JSON to a model service, try again where that may help, and word its failures."""

import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, TypeVar

import trio

from argus.core.callbacks import notify
from argus.core.errors import AttemptError
from argus.core.jsondata import as_array, at, decode_text, decoded_or, encode_json
from argus.core.redaction import Redactor
from argus.core.terminal import one_line
from argus.dialects.wire import Malformed, error_in, is_guardrail, status_of, text_of
from argus.net.http import HttpClient, Request, Response, Timeouts
from argus.net.retry import LOST, Retry, parse_retry_after
from argus.net.urls import check_base_url, origin_of
from argus.providers.base import ErrorCode, ProviderError
from argus.providers.stream import MAX_STREAM_BYTES, Stream

OPENAI_MODEL = re.compile(r"gpt|o[1345]|chatgpt", re.IGNORECASE)
_BILLING = re.compile(r"credit.balance|spend_limit|insufficient_quota", re.IGNORECASE)
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key not valid")
_UNKNOWN_MODEL = re.compile(
    r"model_not_found|model_decommissioned|not a valid model|invalid model|unknown model",
    re.IGNORECASE,
)
_OVERFLOW = re.compile(
    r"context.(length|window|size|limit)|prompt is too long|input token count", re.IGNORECASE
)
# An error can quote the whole request, and only its start is ever shown or searched.
_READ_CHARS = 20_000
T = TypeVar("T")
# Told of each failure that will be retried, and of the seconds until then.
OnRetry = Callable[[ProviderError, float], object]
# Told of each piece of "text" or "reasoning" as it arrives.
OnPiece = Callable[[str, str], Awaitable[None]]

_RETRY = Retry(attempts=5)
# How long a stream may go on after its reply has ended, to give the usage.
_AFTER_END_S = 2
_JSON_HEADERS = {"content-type": "application/json", "accept": "application/json"}
_WRONG_PATH = (301, 302, 303, 307, 308, 404, 405)


def setting(given: str | None, env: Mapping[str, str] | None, *names: str) -> tuple[str, str]:
    """Return the first value that is not blank, and its variable ("" for the argument)."""
    variables = os.environ if env is None else env
    for name, value in (("", given), *((name, variables.get(name)) for name in names)):
        if value and value.strip():
            return value.strip(), name
    return "", ""


def choose_provider(
    provider: str | None, model: str | None, base_url: str | None, env: Mapping[str, str] | None
) -> str:
    if name := setting(provider, env, "ARGUS_PROVIDER")[0]:
        return name.lower()
    if setting(base_url, env, "ARGUS_BASE_URL")[0]:
        return "openai"
    model = setting(model, env, "ARGUS_MODEL")[0].lower()
    if model.startswith("claude"):
        return "anthropic"
    if OPENAI_MODEL.match(model):
        return "openai"
    return "openrouter" if "/" in model else "gemini"


def checked_url(url: str, variable: str) -> str:
    """`variable` is where the URL came from. The URL is never quoted: it may hold a secret."""
    try:
        return check_base_url(url)
    except ValueError as error:
        cause = "must not hold a user name or password." if "@" in url else error
        raise ProviderError(f"{variable or 'The base URL'} {cause}", code="bad_setting") from None


@dataclass(eq=False)
class Failure(Exception):
    """One attempt went wrong. `detail` is the service's own text, not yet safe to show."""

    code: ErrorCode
    detail: str
    status: int | None = None
    retry: bool = False
    # None where the service did not say.
    wait_s: float | None = None


def find_failure(response: Response, data: Any, now: datetime) -> Failure | None:
    """`data` is the decoded body, or None. An error counts even inside a 200."""
    status = response.status
    error = error_in(data)
    if 200 <= status < 300:
        if not error:
            return None
        status = status_of(error)
    detail = decode_text(response.body) if data is None else text_of(error or data)
    if detail.lstrip().startswith("<"):  # A web server's page says no more than its status.
        detail = ""
    whole = (encode_json(error) if error else detail)[:_READ_CHARS]
    code = "blocked" if is_guardrail(error) else _classify(status, whole)
    wait_s = _wait_s(response.headers, error, now)
    retry = (
        code in ("rate_limit", "unavailable")
        # Credit that is only held by requests in flight comes back.
        or (status == 402 and wait_s is not None)
        # The model wrote a broken call, and the next sample may be whole.
        or (status == 400 and "tool_use_failed" in whole)
    )
    if response.status >= 400:
        retry = {"true": True, "false": False}.get(
            response.headers.get("x-should-retry", ""), retry
        )
    return Failure(code, detail, status, retry, wait_s)


def _checked(response: Response, data: Any) -> Any:
    if failure := find_failure(response, data, datetime.now(UTC)):
        raise failure
    if not isinstance(data, dict):
        raise Malformed("it is not a JSON object")
    return data


def _is_start_of_stream(body: bytes) -> bool:
    """As against a whole reply, or a web page at a wrong address."""
    return decoded_or(body) is None and body.lstrip()[:1] in (b"", b":", b"d", b"e", b"{")


def _classify(status: int, text: str) -> ErrorCode:
    if status == 402 or (status < 500 and _BILLING.search(text)):
        return "billing"
    if status == 401 or (status == 400 and _BAD_KEY.search(text)):
        return "auth"
    if status == 429:
        return "rate_limit"
    if status == 413 or _OVERFLOW.search(text):
        return "context_overflow"
    if status in (408, 409) or status >= 500:
        return "unavailable"
    if _UNKNOWN_MODEL.search(text) or (status == 404 and "model" in text.lower()):
        return "unknown_model"
    return "rejected"


def _wait_s(headers: dict[str, str], error: Any, now: datetime) -> float | None:
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", milliseconds := headers.get("retry-after-ms", "")):
        return float(milliseconds) / 1000
    if (seconds := parse_retry_after(headers.get("retry-after"), now)) is not None:
        return seconds
    for detail in as_array(at(error, ["details"])):
        match detail:
            case {"retryDelay": str(delay)}:
                return parse_retry_after(delay.removesuffix("s"), now)
    return None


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
        request = Request("POST", self.url + path, _JSON_HEADERS | dict(headers), body)
        async with self._connection() as (client, _):
            response = await client.send(request)
        return _checked(response, decoded_or(response.body))

    async def stream(
        self, path: str, headers: Mapping[str, str], body: bytes, stream: Stream, on_piece: OnPiece
    ) -> Any:
        """Like `post`. The time limit starts again with each piece."""
        request = Request(
            "POST", self.url + path, _JSON_HEADERS | {"accept": "*/*", **headers}, body
        )

        async def tell(pieces: list[tuple[str, str]]) -> None:
            for kind, text in pieces:
                if kind != "arguments":
                    await on_piece(kind, text)

        try:
            async with (
                self._connection() as (client, limit),
                client.stream(request, max_bytes=MAX_STREAM_BYTES) as (response, chunks),
            ):
                async for chunk in chunks:
                    await tell(pieces := stream.feed(chunk))
                    if stream.ended:
                        limit.deadline = min(limit.deadline, trio.current_time() + _AFTER_END_S)
                    elif pieces:
                        limit.relative_deadline = self.timeout_s
        except Failure:
            if not stream.ended:
                raise
        await tell(stream.finish())
        if stream.unframed is not None:
            response.body = bytes(stream.unframed)
            if response.status >= 300 or not _is_start_of_stream(response.body):
                return _checked(response, decoded_or(response.body))
        if not stream.ended:
            raise Failure("unavailable", "the stream ended before the reply did.", retry=True)
        return _checked(response, stream.reply())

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
            # An agent's session is worth an early try, where a run would give up.
            asked_s = failure.wait_s and min(failure.wait_s, _RETRY.max_wait_s)
            if not failure.retry or (wait_s := _RETRY.wait_after(number, asked_s)) is None:
                raise self._explain(failure, number)
            if on_retry and wait_s:
                await notify(on_retry, self._explain(failure, 1), wait_s)
            await trio.sleep(wait_s)

    @asynccontextmanager
    async def _connection(self) -> AsyncIterator[tuple[HttpClient, trio.CancelScope]]:
        """A client, and the time limit of one attempt."""
        # A connection that ends with its request cannot outlive the Trio run that opened it.
        timeouts = Timeouts(read_s=self.timeout_s + 1, write_s=self.timeout_s + 1)
        try:
            async with (
                nullcontext(self.client) if self.client else HttpClient(timeouts=timeouts) as client
            ):
                with trio.move_on_after(self.timeout_s) as limit:
                    yield client, limit
                    return
        except AttemptError as error:
            if error.code in ("response_too_large", "event_too_large"):
                raise Malformed("it is too large") from None
            # A local server that is not running will not be in a few seconds either.
            origin = origin_of(self.url)
            absent = error.code == "connect_error" and origin.is_loopback
            retry = error.code in LOST and not absent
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
