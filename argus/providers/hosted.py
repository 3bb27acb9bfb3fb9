"""The part of a built-in provider that is the same for every service."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from argus.core.callbacks import on_trio
from argus.core.jsondata import digest
from argus.dialects import chat
from argus.dialects.messages import Completion, Message, ProviderState, ToolSpec
from argus.dialects.wire import Dialect, Folding, Json, Prompt, Stretch
from argus.net.http import HttpClient
from argus.providers.base import ErrorCode, Provider
from argus.providers.history import HistoryEncoder, replay_start, saved_items
from argus.providers.replies import normalise
from argus.providers.service import Failure, OnPiece, OnRetry, Service, checked_url, setting
from argus.providers.stream import Stream

# What a 400 says when the reasoning that was sent back is no longer accepted.
_STALE_STATE = ("different conversation", "signature", "thinking", "encrypted", "reasoning")


class HostedProvider(Provider):
    """A provider behind HTTP. A subclass names its dialect, or is the only speaker of its own.

    It holds no connection, so any number of tasks and Trio runs can share one.
    """

    dialect: Dialect = chat
    default_model: str
    default_base_url: str
    # Only a cloud service is given ARGUS_API_KEY.
    cloud = True
    # Whether its reasoning is signed together with the conversation before it.
    binds_state = False
    # Whether it streams lines of JSON, in place of server-sent events.
    streams_lines = False

    def __init__(
        self,
        model: str | None = None,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        env: Mapping[str, str] | None = None,
        client: HttpClient | None = None,
        timeout_s: float = 600,
    ) -> None:
        prefix = self.name.upper()
        key_names = [f"{prefix}_API_KEY", *(["ARGUS_API_KEY"] if self.cloud else [])]
        url, url_name = setting(base_url, env, f"{prefix}_BASE_URL", "ARGUS_BASE_URL")
        self.model = setting(model, env, f"{prefix}_MODEL", "ARGUS_MODEL")[0] or self.default_model
        self.base_url = checked_url(url or self.default_base_url, url_name)
        self.api_key, key_name = setting(api_key, env, *key_names)
        self.configure(env)
        self._streams = True
        self._history = HistoryEncoder(self.turns)
        self._service = Service(
            name=self.name,
            model=self.model,
            url=self.api_root(self.base_url),
            key=self.api_key,
            key_setting=key_name or ("api_key" if self.api_key else key_names[0]),
            url_setting=url_name or "the base URL",
            timeout_s=timeout_s,
            client=client,
            advice=self.advice(),
        )

    @property
    def at_default_url(self) -> bool:
        return self._service.url == self.api_root(self.default_base_url)

    @property
    def needs_key(self) -> bool:
        return self.cloud

    def configure(self, env: Mapping[str, str] | None) -> None:
        """Read any settings of its own."""

    def advice(self) -> dict[ErrorCode, str]:
        """Mends that are better than the general ones."""
        return {}

    def api_root(self, base_url: str) -> str:
        """The URL that the paths from `write` follow."""
        return base_url

    def headers(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self.api_key}"} if self.api_key else {}

    def turns(self, stretch: Stretch) -> list[Json]:
        return self.dialect.turns(stretch)

    def tool(self, spec: ToolSpec) -> Json:
        return self.dialect.tool(spec)

    def read(self, data: Json) -> Json:
        return self.dialect.read(data)

    def write(self, prompt: Prompt) -> tuple[str, Json]:
        """Return the request's path and body."""
        return self.dialect.PATH, self.dialect.write(prompt)

    def as_stream(self, path: str, body: Json) -> tuple[str, Json]:
        """The same request, asking for a stream."""
        return path, body | self.dialect.STREAMING

    def fold(self) -> Folding:
        return self.dialect.fold()

    def check(self) -> None:
        self._service.check_key(required=self.needs_key)

    async def complete(
        self, system: str, messages: list[Message], tools: list[ToolSpec]
    ) -> Completion:
        return await on_trio(self.generate, system, messages, tools)

    async def generate(
        self,
        system: str,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec],
        *,
        final: bool = False,
        max_tokens: int | None = None,
        on_retry: OnRetry | None = None,
        on_piece: OnPiece | None = None,
    ) -> Completion:
        """`complete`, with the options of `ask`."""
        self.check()
        # Compaction replaces the first message, so that stands for the conversation.
        context = [system, tools, [m["text"] for m in messages[:1]]] if self.binds_state else []
        binding = digest([self.name, self.model, *context])[:16]
        declared, restart = list(map(self.tool, tools)), False

        async def attempt() -> Completion:
            nonlocal restart
            turns, encode = self._history.split(list(messages), "" if restart else binding)
            path, body = self.write(Prompt(self.model, system, turns, declared, final, max_tokens))
            try:
                result = self.read(await self._send(path, body, encode, on_piece))
            except Failure as failure:
                if not restart and _refuses_state(failure, messages, binding):
                    restart = True
                    failure.retry, failure.wait_s = True, 0
                raise
            completion = normalise(result)
            if result.get("saved") or restart:
                completion["provider_state"] = ProviderState(
                    binding=binding,
                    items=result.get("saved") or [],
                    calls=len(completion["tool_calls"]),
                    bound=self.binds_state,
                    restart=restart,
                )
            return completion

        return await self._service.retrying(attempt, on_retry)

    async def _send(
        self, path: str, body: Json, encode: Callable[[Json], bytes], on_piece: OnPiece | None
    ) -> Any:
        if on_piece is None or not self._streams:
            return await self._service.post(path, self.headers(), encode(body))
        path, body = self.as_stream(path, body)
        stream = Stream(self.fold(), lines=self.streams_lines)
        try:
            return await self._service.stream(path, self.headers(), encode(body), stream, on_piece)
        except Failure as failure:
            # Some servers stream no tool calls, and some accounts may not stream at all.
            if failure.code == "rejected" and re.search(r"\bstream", failure.detail, re.IGNORECASE):
                self._streams, failure.retry, failure.wait_s = False, True, 0
            raise


def _refuses_state(failure: Failure, messages: Sequence[Message], binding: str) -> bool:
    detail = failure.detail.lower()
    return (
        failure.status == 400
        and any(word in detail for word in _STALE_STATE)
        and any(map(saved_items, messages[replay_start(messages, binding) :]))
    )
