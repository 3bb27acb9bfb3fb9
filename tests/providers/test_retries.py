"""The one retry policy, and how failures are worded."""

import base64

import httpx
import pytest
import trio

from argus.providers import Groq, ProviderError, ask
from tests.providers.fakes import KEY, Say
from tests.providers.talk import DIALECTS, Talk, user
from tests.support.server import Answer, Reset, closed_port

OK = {"choices": [{"message": {"content": "Hello."}}]}
GEMINI_OK = {"candidates": [{"content": {"parts": [{"text": "Hello."}]}}]}


def error(status, headers=None, **fields):
    return Answer(status, {"error": {"message": "Something broke", **fields}}, headers or {})


@pytest.fixture
def attempt(scripted):
    """Return the text or the error, and the waits between requests."""

    async def run(*script, dialect="openrouter", **options):
        service = scripted(*script)
        try:
            completion = await Talk(service.serve, dialect, client=service.client).turn(**options)
        except ProviderError as failure:
            return failure, service.waits
        return completion["text"], service.waits

    return run


@pytest.mark.parametrize(
    "first",
    [
        *(error(status) for status in (408, 409, 429, 500, 502, 503, 529)),
        Answer(502, b"<html>Bad Gateway</html>"),
        error(400, {"x-should-retry": "true"}),
        error(400, code="tool_use_failed"),
        error(402, {"Retry-After": "1"}),
        *(error(200, code=code) for code in (408, 429, 502, "503", "server_error")),
        {"choices": [{"message": {"content": "Hal"}, "error": {"code": 502, "message": "Lost"}}]},
        {"choices": [{"message": {"content": "Hal"}, "finish_reason": "error"}]},
        httpx.ConnectError(""),
        httpx.ConnectTimeout(""),
        httpx.RemoteProtocolError(""),
    ],
)
async def test_what_is_retried(attempt, autojump_clock, first):
    text, waits = await attempt(first, OK)
    assert (text, len(waits)) == ("Hello.", 1)


@pytest.mark.parametrize(
    ("first", "code"),
    [
        (error(400), "rejected"),
        (error(403), "rejected"),
        (error(200, code=403), "rejected"),
        (error(200, code="invalid_prompt"), "blocked"),
        (error(401), "auth"),
        (error(402), "billing"),
        (error(200, code=402), "billing"),
        (error(429, code="credit_balance_exhausted"), "billing"),
        (error(429, code="project_spend_limit_exceeded"), "billing"),
        (error(429, type="insufficient_quota"), "billing"),
        (error(429, details={"error_code": "workspace_spend_limit_reached"}), "billing"),
        (error(500, {"x-should-retry": "false"}), "unavailable"),
        (error(400, code="context_length_exceeded"), "context_overflow"),
        (error(400, message="prompt is too long: 1000001 tokens"), "context_overflow"),
        (error(400, message="The input token count (9) exceeds the maximum"), "context_overflow"),
        (error(400, message="request exceeds the available context size"), "context_overflow"),
        (error(413), "context_overflow"),
        (Answer(404, b"<html>/v1/models/x was not found</html>"), "rejected"),
        (Answer(307, b"", {"Location": "http://elsewhere.test"}), "rejected"),
        (Answer(200, b" " * (8 * 2**20 + 1)), "malformed"),
    ],
    ids=lambda value: value if isinstance(value, str) else value.status,
)
async def test_what_is_final(attempt, autojump_clock, first, code):
    failure, waits = await attempt(first, OK)
    assert (failure.code, waits) == (code, [])


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_five_attempts_with_growing_waits(attempt, autojump_clock, dialect):
    told = []
    failure, waits = await attempt(error(503), dialect=dialect, on_retry=lambda *a: told.append(a))
    assert "(HTTP 503, 5 attempts): Something broke." in str(failure)
    assert (failure.code, failure.status) == ("unavailable", 503)
    assert all(
        0.74 * top < wait < 1.01 * top for wait, top in zip(waits, [0.5, 1, 2, 4], strict=True)
    )
    assert [wait for _, wait in told] == pytest.approx(waits)


@pytest.mark.parametrize(
    ("first", "wait"),
    [
        (error(429, {"Retry-After": "7"}), 7),
        (error(429, {"Retry-After": "0"}), 0),
        (error(429, {"Retry-After": "3600"}), 60),
        (error(429, {"Retry-After": "9" * 400}), 60),
        (error(429, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}), 60),
        (error(429, {"Retry-After": "Sat, 01 Jan 2000 00:00:00 GMT"}), 0),
        (error(429, {"retry-after-ms": "1500", "Retry-After": "9"}), 1.5),
        (error(429, {"retry-after-ms": "nan", "Retry-After": "9"}), 9),
        (error(429, details=[{"violations": []}, {"retryDelay": "37s"}]), 37),
    ],
)
async def test_the_wait_that_the_service_asks_for(attempt, autojump_clock, first, wait):
    assert await attempt(first, OK) == ("Hello.", [wait])


async def test_gemini_samples_a_broken_call_again(attempt, autojump_clock):
    broken = {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}
    assert (await attempt(broken, GEMINI_OK, dialect="gemini"))[0] == "Hello."
    failure, _ = await attempt(broken, dialect="gemini")
    assert "(5 attempts): the model's answer was broken (MALFORMED_FUNCTION_CALL)" in str(failure)


async def test_a_silent_service_is_given_up_on_once(attempt, autojump_clock):
    failure, waits = await attempt(None)
    assert ("no answer within 600 s" in str(failure), waits) == (True, [])
    assert trio.current_time() == 600


async def test_a_wait_can_be_cancelled(attempt, autojump_clock):
    with trio.move_on_after(5) as scope:
        await attempt(error(429, {"Retry-After": "60"}))
    assert scope.cancelled_caught
    assert trio.current_time() == 5


@pytest.mark.parametrize("padding", [0, 285, 100_000])
async def test_a_services_own_words_are_made_safe(attempt, autojump_clock, padding):
    encoded = base64.b64encode(KEY.encode()).decode()
    words = f"{'x' * padding} {KEY} {encoded}\n::error::\x1b[2J"
    failure, _ = await attempt(error(400, message=words))
    assert str(failure).isprintable()
    assert len(str(failure)) < 400
    assert KEY[:6] not in str(failure)
    assert encoded[:6] not in str(failure)
    assert (failure.__cause__, failure.__context__) == (None, None)


async def test_openrouter_passes_on_what_the_model_host_said(attempt, autojump_clock):
    failure, _ = await attempt(error(400, metadata={"raw": "tools.0: bad name"}))
    assert str(failure) == (
        "openrouter at http://models.test refused the request (HTTP 400): "
        "Something broke: tools.0: bad name."
    )


async def test_over_http_a_reset_and_a_429_are_outlived(serve):
    def handler(seen):
        if len(talk.server.requests) == 1:
            raise Reset
        return talk.fake(seen)

    talk = Talk(serve, "anthropic", error(429, {"Retry-After": "0"}), Say("Hello."))
    talk.server.handler = handler
    assert (await talk.turn())["text"] == "Hello."
    assert len(talk.server.requests) == 3


async def test_a_dripping_reply_is_cut_at_the_deadline(serve, hold):
    def drip():
        while not hold.wait(0.01):
            yield b" "

    server = serve(lambda seen: Answer(200, drip()))
    with pytest.raises(ProviderError, match=r"no answer within 0\.1 s"):
        await ask(Groq(base_url=server.url, api_key=KEY, timeout_s=0.1), "", [user("Hi")])


async def test_a_local_server_that_is_not_running_is_reported_at_once():
    provider = Groq(base_url=f"http://127.0.0.1:{closed_port()}", api_key=KEY)
    with pytest.raises(ProviderError, match="Is it running") as caught:
        await ask(provider, "", [user("Hi")], on_retry=lambda *told: pytest.fail("retried"))
    assert str(caught.value).count("127.0.0.1") == 1
