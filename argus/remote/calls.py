"""Call a server's API, and read the events of a run."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import trio

from argus.core.errors import ArgusError, AttemptError, ConfigError
from argus.core.jsondata import decode_json, encode_json
from argus.core.terminal import one_line
from argus.net.framing import SseFramer
from argus.net.http import HttpClient, Request, Timeouts
from argus.remote.access import Endpoint

# Three heartbeats may go missing before a stream counts as dropped.
_TIMEOUTS = Timeouts(read_s=100)
_CALL_S = 120
_MAX_EVENT_BYTES = 64 * 2**20
_MAX_ANSWER_BYTES = 2**30
_MAX_REFUSAL_BYTES = 64 * 1024
_NOT_ARGUS = "Check that --server names an Argus server."


@contextmanager
def expecting_argus(server: Endpoint) -> Iterator[None]:
    """Around a call, and the use of its answer."""
    try:
        yield
    except (AttemptError, trio.TooSlowError) as error:
        raise ArgusError(f"The server gave no answer. {error}".strip()) from None
    except (ValueError, LookupError, TypeError, AttributeError):
        cause = f"{server.url} gave an answer that Argus cannot read. {_NOT_ARGUS}"
        raise ConfigError(cause) from None


async def fetch(server: Endpoint, path: str, body: Any = None) -> bytes:
    """Without a body, it is a GET."""
    with expecting_argus(server), trio.fail_after(_CALL_S):
        async with HttpClient(timeouts=_TIMEOUTS) as client:
            response = await client.send(_request(server, path, body), max_bytes=_MAX_ANSWER_BYTES)
    if response.status != 200:
        raise _refusal(server, response.status, response.body)
    return response.body


async def follow(server: Endpoint, path: str, body: Any, take: Callable[[Any], None]) -> None:
    """Pass each event to `take`, until the stream ends. Raises ValueError for a broken one."""
    async with (
        HttpClient(timeouts=_TIMEOUTS) as client,
        client.stream(_request(server, path, body), max_bytes=sys.maxsize) as (response, chunks),
    ):
        if response.status != 200:
            said = b""
            while len(said) < _MAX_REFUSAL_BYTES and (chunk := await anext(chunks, b"")):
                said += chunk
            raise _refusal(server, response.status, said)
        framer = SseFramer(_MAX_EVENT_BYTES)
        async for chunk in chunks:
            for event in framer.feed(chunk):
                take(decode_json(event.data))


def _request(server: Endpoint, path: str, body: Any) -> Request:
    if body is None:
        return Request("GET", server.url + path, server.headers, b"")
    headers = {**server.headers, "content-type": "application/json"}
    return Request("POST", server.url + path, headers, encode_json(body).encode())


def _refusal(server: Endpoint, status: int, body: bytes) -> ArgusError:
    detail = _NOT_ARGUS
    with suppress(ValueError, KeyError, TypeError):
        # The router's own words, which mean that there is no such route.
        if (said := one_line(decode_json(body)["detail"], 2000)) != "Not Found":
            detail = said
    passing = status == 429 or status >= 500
    return (ArgusError if passing else ConfigError)(f"{server.url} answered {status}: {detail}")
