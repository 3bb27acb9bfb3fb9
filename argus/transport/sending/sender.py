"""The one place where a request is let out: credentials, stop triggers, budgets, pace, retries."""

import math
import os
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import trio

from argus.core.attempt import User
from argus.core.context import RunContext
from argus.core.errors import AttemptError, ConfigError, RunStopped
from argus.core.redaction import Redactor
from argus.core.schema import Place, blaming
from argus.net.access import Authenticator, Credentials, CredentialSource
from argus.net.http import HttpClient, Request, Response, Timeouts, Watching
from argus.net.policy import ExecutionPolicy
from argus.net.retry import Fault, pause
from argus.transport.plan import Plan
from argus.transport.sending.budget import Purpose, RequestBudget

MAX_ENV_BYTES = 1024
# A shorter credential also occurs inside words.
DISTINCT_BYTES = 8
if TYPE_CHECKING:
    from argus.net.oauth import Tokens


def open_client(plan: Plan, policy: ExecutionPolicy, **options: Any) -> HttpClient:
    timeout = plan.transport.timeout
    timeouts = Timeouts(timeout.connect_s, timeout.read_s or math.inf, timeout.write_s)
    return HttpClient(policy.confined_to(plan.origins), timeouts=timeouts, **options)


def read_environment(plan: Plan, policy: ExecutionPolicy) -> dict[str, str]:
    """The values of all `env` expressions. An empty variable counts as unset."""
    values = {}
    for place, expression in plan.expressions:
        if not (name := expression.env):
            continue
        with blaming(plan.source, "transport", *place):
            policy.check_env(name)
            raw = os.environb.get(name.encode(), b"")
            if len(raw) > MAX_ENV_BYTES:
                raise ConfigError(f"${name} is over {MAX_ENV_BYTES} bytes. Shorten it.")
            if raw:
                values[name] = raw.decode(errors="replace")
            elif expression.missing != "omit":
                raise ConfigError(
                    f'${name} is unset or empty. Export it, or add "missing": "omit".'
                )
    return values


def open_authenticators(
    plan: Plan, policy: ExecutionPolicy, redactor: Redactor
) -> dict[User, CredentialSource]:
    """One for each user, each tried once so that a missing secret is a usage error."""
    own = plan.hooks.credentials
    found: dict[User, CredentialSource] = {
        "first": own(policy, redactor)
        if own
        else Authenticator(plan.transport.auth, policy, redactor)
    }
    if plan.second_user:
        found["second"] = Authenticator(plan.second_user, policy, redactor)
    for user, authenticator in found.items():
        place = _place(plan, "auth") if user == "first" else ("second_user",)
        with blaming(plan.source, *(() if own else place)):
            authenticator.resolve()
    return found


def read_access(plan: Plan, policy: ExecutionPolicy, redactor: Redactor) -> dict[str, Any]:
    """The options of `HttpClient` that come from `tls` and `proxy`."""
    options = {}
    for name in ("tls", "proxy"):
        if spec := getattr(plan.transport, name):
            with blaming(plan.source, *_place(plan, name)):
                options[name] = spec.resolve(policy, redactor)
    return options


def _place(plan: Plan, field: str) -> Place:
    return (field,) if plan.preset else ("transport", field)


@dataclass(slots=True, eq=False, repr=False)
class Outgoing:
    """One request, and what is known of it even if sending fails."""

    purpose: Purpose
    request: Request
    credentials: Credentials
    # The deadline that it runs under, which stands still while it queues for the rate limit.
    limit: trio.CancelScope
    # Whether it may be sent again even if it has arrived.
    repeatable: bool = True
    # May raise, to refuse a response before its body is read.
    check_head: Callable[[Response], None] | None = None
    # Carries out the exchange, where that is more than reading a body whole.
    send: Callable[[HttpClient, Request, Watching], Awaitable[Response]] | None = None
    queued: bool = False
    # Whether any of it can have reached the target.
    left: bool = False
    response: Response | None = None
    tries: int = 0
    # Set once the latest try is known not to be the last.
    again_in_s: float | None = None

    @property
    def asked_wait_s(self) -> float | None:
        return self.response.asked_wait_s if self.response else None


class Sender:
    def __init__(
        self, plan: Plan, run: RunContext, client: HttpClient, budget: RequestBudget
    ) -> None:
        self.plan = plan
        self.run = run
        self.budget = budget
        self._client = client
        self._secrets: set[bytes] = set()
        self._pace = plan.transport.rate_limit and plan.transport.rate_limit.start()

    @property
    def silenced(self) -> bool:
        """Whether a stop trigger has forbidden every request, cleanup included."""
        return bool(self.run.stopped and self.run.stopped.by_target)

    def check_open(self, purpose: Purpose) -> None:
        if self.run.stopped and (purpose != "cleanup" or self.silenced):
            raise self.run.stopped.with_traceback(None)

    async def send(self, out: Outgoing) -> Response:
        while True:
            try:
                response = await self._send_once(out)
                if out.again_in_s is None:
                    return response
            except AttemptError as error:
                # Half an answer may hold proof, so only the gate above repeats such a turn.
                if out.again_in_s is None and not (out.response and out.purpose == "submission"):
                    self._plan_retry(out, error.code)
                if out.again_in_s is None:
                    raise
            await pause(out.again_in_s, self._early(out))
            out.left &= out.repeatable
            out.queued, out.response, out.again_in_s = False, None, None

    def _plan_retry(self, out: Outgoing, fault: Fault) -> None:
        retry = self.plan.retry
        wait_s = retry.wait_s(out.tries, fault, out.asked_wait_s, repeatable=out.repeatable)
        if wait_s is not None and trio.current_time() + wait_s >= out.limit.deadline:
            out.tries, wait_s = retry.attempts, None
        out.again_in_s = wait_s

    def _early(self, out: Outgoing) -> trio.Event | None:
        return None if out.purpose == "cleanup" else self.run.stopping

    async def _send_once(self, out: Outgoing) -> Response:
        def check_again() -> None:
            # Connecting takes time, in which another attempt may have met a stop trigger.
            self.check_open("cleanup")
            out.left = True

        def watch(response: Response, chunk: bytes) -> None:
            if chunk:
                return echo(chunk)
            out.response = response
            try:
                return self._check_head(out, response)
            except RunStopped as stop:
                # At once: closing this connection would let other attempts run first.
                raise self.run.stop(stop) from None

        if out.purpose in ("setup", "provision"):
            await self.run.synced()
        if self._pace:
            await self.queue(out)
        out.tries += 1
        echo = self.echo_check()
        request, credentials, token = out.request, out.credentials, ""
        try:
            self.check_open(out.purpose)
            added = credentials.headers
            if credentials.client:
                token = await self._tokens.live(credentials.client)
                added = {"Authorization": f"Bearer {token}"}
                self.check_open(out.purpose)
            if cookie := request.headers.get("cookie"):
                added = {
                    n: f"{v}; {cookie}" if n.lower() == "cookie" else v for n, v in added.items()
                }
            if added:
                headers = {**request.headers, **added}
                request = Request(request.method, request.url, headers, request.body)
                self._secrets.update(map(str.encode, credentials.secrets))
            again = out.tries > 1 and out.purpose != "cleanup"
            self.budget.spend("retry" if again else out.purpose)
            how: Watching = {
                "max_bytes": self.plan.transport.limits.response_bytes,
                "watch": watch,
                "before_write": check_again if self.plan.stop_on else None,
            }
            if out.send:
                response = await out.send(self._client, request, how)
            else:
                response = await self._client.send(request, **how)
        except RunStopped as stop:
            raise self.run.stop(stop).with_traceback(None) from None
        if credentials.client and response.status == 401:
            self._tokens.refused(credentials.client, token)
        self.run.log("request", purpose=out.purpose, method=request.method, status=response.status)
        return response

    async def queue(self, out: Outgoing) -> None:
        """Wait for a place under the rate limit, once. The next send must be this request."""
        if not self._pace or out.queued:
            return
        out.queued = True
        remaining = out.limit.deadline - trio.current_time()
        out.limit.deadline = math.inf
        try:
            async with self._pace.turn(self._early(out)):
                self.check_open(out.purpose)
                if out.credentials.client:
                    # Or all who waited for one slow refresh would leave together.
                    await self._tokens.live(out.credentials.client)
        finally:
            out.limit.deadline = trio.current_time() + remaining

    def echo_check(self) -> Callable[[bytes], None]:
        """Returns what looks for a credential in one text, however that is cut into pieces."""
        tail, stop_on = b" ", self.plan.stop_on

        def check(piece: bytes) -> None:
            nonlocal tail
            if self._secrets and stop_on and stop_on.credential_echo:
                window = tail + piece
                if any(_echoes(window, secret) for secret in self._secrets):
                    echo = _trigger("credential_echo", "A reply held the credential. Rotate it.")
                    raise self.run.stop(echo)
                tail = window[-1 - max(map(len, self._secrets)) :]

        return check

    def _check_head(self, out: Outgoing, response: Response) -> None:
        if response.status in self.plan.retry.passing:
            self._plan_retry(out, response.status)
        if stop_on := self.plan.stop_on:
            if response.status in stop_on.http_status and out.again_in_s is None:
                raise _trigger("stop_on_status", f"The target answered HTTP {response.status}.")
            for name in stop_on.alert_names:
                if name.lower() in response.headers:
                    raise _trigger("alert", f"The target sent the alert header {name}.")
        if out.check_head:
            out.check_head(response)

    async def pause(self, seconds: float, deadline: float) -> None:
        """Wait between two requests, unless the second could never be sent."""
        if trio.current_time() + seconds >= deadline:
            raise AttemptError(
                "timeout", f"A wait of {seconds:g} s would pass timeout.total_deadline_s."
            )
        if seconds:
            await pause(seconds, self.run.stopping)

    @cached_property
    def _tokens(self) -> "Tokens":
        from argus.net.oauth import Tokens

        def learn(token: str) -> None:
            self.run.redactor.add(token)
            self._secrets.add(token.encode())

        return Tokens(self._client, learn, lambda: self.check_open("cleanup"))


def _echoes(window: bytes, secret: bytes) -> bool:
    """The window's first byte only shows what came before."""
    if len(secret) >= DISTINCT_BYTES:
        return secret in window
    return bool(re.compile(rb"(?<!\w)%s(?!\w)" % re.escape(secret)).search(window, 1))


def _trigger(reason: str, message: str) -> RunStopped:
    return RunStopped(reason, message, by_target=True)
