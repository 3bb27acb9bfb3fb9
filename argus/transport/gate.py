"""The one place where a request is let out: stop triggers, budgets and address policy."""

from collections.abc import Callable
from dataclasses import dataclass

import trio

from argus.core.context import RunContext
from argus.core.errors import AttemptError, RunStopped
from argus.net.auth import Credentials
from argus.net.http import HttpClient, Request, Response
from argus.transport.budget import Budget, Purpose
from argus.transport.plan import Plan
from argus.transport.schema.transport import StopOn


@dataclass(slots=True)
class Call:
    """One request, and what is known of it even if sending fails."""

    purpose: Purpose
    request: Request
    credentials: Credentials
    # May raise, to refuse a response before its body is read.
    check_head: Callable[[Response], None] | None = None
    # Statuses that the caller will handle, so that they do not stop the run.
    tolerated: tuple[int, ...] = ()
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

        request = call.request
        if call.credentials.headers:
            headers = {**request.headers, **call.credentials.headers}
            request = Request(request.method, request.url, headers, request.body)
            self._secrets.update(secret.encode() for secret in call.credentials.secrets)
        try:
            self.check_open(call.purpose)
            self.budget.spend(call.purpose)
            response = await self._client.send(
                request,
                max_bytes=self.plan.transport.limits.response_bytes,
                watch=_Watch(call, self.plan.stop_on, self._secrets, self.run),
                before_write=check_again if self.plan.stop_on else None,
            )
        except RunStopped as stop:
            raise self.run.stop(stop).with_traceback(None) from None
        self.run.log("request", purpose=call.purpose, method=request.method, status=response.status)
        return response

    async def pause(self, seconds: float, deadline: float) -> None:
        """Wait between two requests, unless the second could never be sent."""
        if trio.current_time() + seconds >= deadline:
            raise AttemptError(
                "timeout", f"A wait of {seconds:g} s would pass timeout.total_deadline_s."
            )
        if seconds:
            with trio.move_on_after(seconds):
                await self.run.stopping.wait()


class _Watch:
    """Applies the stop triggers to one response as it arrives."""

    def __init__(
        self, call: Call, stop_on: StopOn | None, secrets: set[bytes], run: RunContext
    ) -> None:
        self._call = call
        self._stop_on = stop_on
        self._secrets = secrets
        self._run = run
        self._tail = b""

    def __call__(self, response: Response, chunk: bytes) -> None:
        try:
            if chunk:
                self._check_body(chunk)
            else:
                self._call.response = response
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

    def _check_body(self, chunk: bytes) -> None:
        if self._secrets and self._stop_on and self._stop_on.credential_echo:
            window = self._tail + chunk
            if any(secret in window for secret in self._secrets):
                raise _trigger("credential_echo", "A reply held the credential. Rotate it.")
            self._tail = window[-max(map(len, self._secrets)) :]


def _trigger(reason: str, message: str) -> RunStopped:
    return RunStopped(reason, message, by_target=True)
