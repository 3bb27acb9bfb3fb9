"""The one place where a request is let out: stop triggers, budgets, pace, address policy."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import trio

from argus.core.context import RunContext
from argus.core.errors import AttemptError, RunStopped
from argus.net.auth import Credentials
from argus.net.http import HttpClient, Request, Response, Watching
from argus.transport.budget import Budget, Purpose
from argus.transport.plan import Plan
from argus.transport.schema.transport import StopOn

if TYPE_CHECKING:
    from argus.net.oauth import Tokens


@dataclass(slots=True)
class Call:
    """One request, and what is known of it even if sending fails."""

    purpose: Purpose
    request: Request
    credentials: Credentials
    # The deadline that it runs under, which stands still while it queues for the rate limit.
    limit: trio.CancelScope
    # May raise, to refuse a response before its body is read.
    check_head: Callable[[Response], None] | None = None
    # Statuses that the caller will handle, so that they do not stop the run.
    tolerated: tuple[int, ...] = ()
    # Carries out the exchange, where that is more than reading a body whole.
    send: Callable[[HttpClient, Request, Watching], Awaitable[Response]] | None = None
    queued: bool = False
    # Whether any of it can have reached the target.
    left: bool = False
    response: Response | None = None


class Gate:
    def __init__(self, plan: Plan, run: RunContext, client: HttpClient, budget: Budget) -> None:
        self.plan = plan
        self.run = run
        self.budget = budget
        self._client = client
        self._secrets: set[bytes] = set()
        self._rate = plan.transport.rate_limit
        self._queue = trio.StrictFIFOLock()
        self._next_slot = -math.inf

    @property
    def silenced(self) -> bool:
        """Whether a stop trigger has forbidden every request, cleanup included."""
        return bool(self.run.stopped and self.run.stopped.by_target)

    def check_open(self, purpose: Purpose) -> None:
        if self.run.stopped and (purpose != "cleanup" or self.silenced):
            raise self.run.stopped.with_traceback(None)

    async def send(self, call: Call) -> Response:
        def check_again() -> None:
            # Connecting takes time, in which another attempt may have met a stop trigger.
            self.check_open("cleanup")
            call.left = True

        if self._rate:
            await self.queue(call)
        request, credentials, token = call.request, call.credentials, ""
        try:
            self.check_open(call.purpose)
            added = credentials.headers
            if credentials.client:
                token = await self._tokens.live(credentials.client)
                added = {"Authorization": f"Bearer {token}"}
                self.check_open(call.purpose)
            if added:
                request = Request(
                    request.method, request.url, {**request.headers, **added}, request.body
                )
                self._secrets.update(secret.encode() for secret in credentials.secrets)
            self.budget.spend(call.purpose)
            how: Watching = {
                "max_bytes": self.plan.transport.limits.response_bytes,
                "watch": _Watch(call, self.plan.stop_on, self._secrets, self.run),
                "before_write": check_again if self.plan.stop_on else None,
            }
            if call.send:
                response = await call.send(self._client, request, how)
            else:
                response = await self._client.send(request, **how)
        except RunStopped as stop:
            raise self.run.stop(stop).with_traceback(None) from None
        if credentials.client and response.status == 401:
            self._tokens.refused(credentials.client, token)
        self.run.log("request", purpose=call.purpose, method=request.method, status=response.status)
        return response

    async def queue(self, call: Call) -> None:
        """Wait for the call's place under the rate limit, once. The next send must be its own."""
        if not self._rate or call.queued:
            return
        call.queued = True
        remaining = call.limit.deadline - trio.current_time()
        call.limit.deadline = math.inf
        try:
            async with self._queue:
                with trio.move_on_at(self._next_slot):
                    await (
                        trio.sleep_forever if call.purpose == "cleanup" else self.run.stopping.wait
                    )()
                self.check_open(call.purpose)
                if call.credentials.client:
                    # Or all who waited for one slow refresh would leave together.
                    await self._tokens.live(call.credentials.client)
                self._next_slot = trio.current_time() + self._rate.per_s / self._rate.requests
        finally:
            call.limit.deadline = trio.current_time() + remaining

    def echo_check(self) -> Callable[[str], None]:
        """Returns what applies the credential echo trigger to a text that comes in pieces."""
        echo = _Echo(self.plan.stop_on, self._secrets, self.run)
        return lambda piece: echo.check(piece.encode())

    async def pause(self, seconds: float, deadline: float) -> None:
        """Wait between two requests, unless the second could never be sent."""
        if trio.current_time() + seconds >= deadline:
            raise AttemptError(
                "timeout", f"A wait of {seconds:g} s would pass timeout.total_deadline_s."
            )
        if seconds:
            with trio.move_on_after(seconds):
                await self.run.stopping.wait()

    @cached_property
    def _tokens(self) -> "Tokens":
        from argus.net.oauth import Tokens

        def learn(token: str) -> None:
            self.run.redactor.add(token)
            self._secrets.add(token.encode())

        return Tokens(self._client, learn, lambda: self.check_open("cleanup"))


class _Echo:
    """Looks for a credential in what arrives, however that is cut."""

    def __init__(self, stop_on: StopOn | None, secrets: set[bytes], run: RunContext) -> None:
        self._stop_on = stop_on
        self._secrets = secrets
        self._run = run
        self._tail = b""

    def check(self, chunk: bytes) -> None:
        if self._secrets and self._stop_on and self._stop_on.credential_echo:
            window = self._tail + chunk
            if any(secret in window for secret in self._secrets):
                raise self._run.stop(
                    _trigger("credential_echo", "A reply held the credential. Rotate it.")
                )
            self._tail = window[-max(map(len, self._secrets)) :]


class _Watch(_Echo):
    """Applies the stop triggers to one response as it arrives."""

    def __init__(
        self, call: Call, stop_on: StopOn | None, secrets: set[bytes], run: RunContext
    ) -> None:
        super().__init__(stop_on, secrets, run)
        self._call = call

    def __call__(self, response: Response, chunk: bytes) -> None:
        if chunk:
            self.check(chunk)
            return
        self._call.response = response
        try:
            self._check_head(response)
        except RunStopped as stop:
            # At once: closing this connection would let other attempts run first.
            self._run.stop(stop)
            raise

    def _check_head(self, response: Response) -> None:
        if stop_on := self._stop_on:
            status = response.status
            if status in stop_on.http_status and status not in self._call.tolerated:
                raise _trigger("stop_on_status", f"The target answered HTTP {status}.")
            for name in stop_on.alert_names:
                if name.lower() in response.headers:
                    raise _trigger("alert", f"The target sent the alert header {name}.")
        if self._call.check_head:
            self._call.check_head(response)


def _trigger(reason: str, message: str) -> RunStopped:
    return RunStopped(reason, message, by_target=True)
